package console

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/watch"
)

// maxWatches bounds how many of a session's watches are looked at, since
// writes wait for that.
const maxWatches = 1000

type sessionRow struct {
	ID string `json:"id"`
	// Ended is set for one that has ended since the survey.
	Ended         bool  `json:"ended,omitempty"`
	TimeoutMillis int64 `json:"timeoutMillis"`
	LeftMillis    int64 `json:"leftMillis"`
	Ephemerals    int   `json:"ephemerals"`
	// Client is empty unless the session is connected to this member.
	Client  string `json:"client"`
	Watches int    `json:"watches"`
}

type sessions struct {
	Age  age              `json:"age"`
	Page page[sessionRow] `json:"page"`
}

type sessionDetail struct {
	sessionRow
	Age     age          `json:"age"`
	Page    page[string] `json:"page"`
	Watched []watched    `json:"watched"`
}

type watched struct {
	Path string     `json:"path"`
	Mode watch.Mode `json:"mode"`
}

func (c *console) sessions(r *http.Request) (shown sessions, err error) {
	from, err := position(r)
	if err != nil {
		return shown, err
	}
	s := c.survey.get()
	return sessions{s.age(), pageOf(from, len(s.sessions), func(i int) sessionRow {
		found, ok := c.source.Session(s.sessions[i], c.asker, 0)
		return s.row(s.sessions[i], found, ok)
	})}, nil
}

func (c *console) session(r *http.Request) (shown sessionDetail, err error) {
	from, err := position(r)
	if err != nil {
		return shown, err
	}
	number, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(r.FormValue("id"))), "0x"), 16, 64)
	if err != nil {
		return shown, refusal{http.StatusBadRequest, "A session's id is a hexadecimal number, such as 0x1f3a."}
	}
	id := session.ID(number)
	found, ok := c.source.Session(id, c.asker, maxWatches)
	if !ok {
		return shown, refusal{http.StatusNotFound, "There is no such session. It may have ended."}
	}
	s := c.survey.get()
	paths := s.ephemerals[id]
	shown = sessionDetail{s.row(id, found, ok), s.age(), pageOf(from, len(paths), func(i int) string { return paths[i] }), []watched{}}
	for _, w := range found.Watches {
		shown.Watched = append(shown.Watched, watched{clip(w.Path, maxPathBytes), w.Mode})
	}
	slices.SortFunc(shown.Watched, func(a, b watched) int { return cmp.Compare(a.Path, b.Path) })
	return shown, nil
}

func (s *survey) row(id session.ID, found Session, alive bool) sessionRow {
	row := sessionRow{
		ID: id.String(), Ended: !alive, TimeoutMillis: found.Timeout.Milliseconds(), LeftMillis: max(0, found.Left.Milliseconds()),
		Ephemerals: len(s.ephemerals[id]), Watches: found.WatchCount,
	}
	if found.Client.IsValid() {
		row.Client = found.Client.String()
	}
	return row
}
