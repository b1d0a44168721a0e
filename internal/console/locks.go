package console

import (
	"net/http"
	"strings"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/recipes"
	"github.com/coordd/coordd/znode"
)

// frontSize is how much of each queue a list of locks shows, and how many locks the overview does.
const frontSize = 5

// A lock is a semaphore or an election too.
type lock struct {
	Path    string          `json:"path"`
	Contest recipes.Contest `json:"contest"`
	Holders int             `json:"holders"`
	Waiting int             `json:"waiting"`
	// Unordered is set if those who wait leave no trace in the tree.
	Unordered bool            `json:"unordered"`
	Page      page[contender] `json:"page"`

	line []contender
}

type contender struct {
	Holds  bool `json:"holds"`
	Shared bool `json:"shared"`
	// Of one whose node may not be read, only the place in line is known.
	Hidden  bool          `json:"hidden,omitempty"`
	Label   string        `json:"label,omitempty"`
	Token   recipes.Token `json:"token,string,omitempty"`
	Session string        `json:"session,omitempty"`
	// Millis is the time since it asked.
	Millis int64 `json:"millis,omitempty"`
}

type locks struct {
	Age  age        `json:"age"`
	Page page[lock] `json:"page"`
}

// locks lists those whose path has the text "match" in it, or else pages through
// the queue of the one at "path".
func (c *console) locks(r *http.Request) (shown locks, err error) {
	from, err := position(r)
	if err != nil {
		return shown, err
	} else if c.asker == nil {
		return shown, errNoAsker
	}
	s := c.survey.get()
	path, match := r.FormValue("path"), r.FormValue("match")
	var chosen []*lock
	for i := range s.locks {
		if l := &s.locks[i]; l.Path == path || path == "" && strings.Contains(l.Path, match) {
			chosen = append(chosen, l)
		}
	}
	return locks{s.age(), pageOf(from, len(chosen), func(i int) lock {
		l := chosen[i].front()
		if path != "" {
			l.Page = pageOf(from, len(l.line), func(i int) contender { return l.line[i] })
		}
		return l
	})}, nil
}

// busiest lists the few with the longest queues.
func (c *console) busiest(*http.Request) (shown locks, err error) {
	if c.asker == nil {
		return shown, errNoAsker
	}
	s := c.survey.get()
	shown = locks{s.age(), pageOf(0, len(s.busiest), func(i int) lock { return s.busiest[i].front() })}
	shown.Page.Total = len(s.locks)
	return shown, nil
}

func (l lock) front() lock {
	l.Page = page[contender]{Total: len(l.line), Items: l.line[:min(len(l.line), frontSize)]}
	return l
}

func (c *console) queuedLock(path string, contest recipes.Contest, parent *znode.Node) lock {
	var children []client.Node
	hidden := map[string]bool{}
	for name, n := range parent.ChildrenAfter("") {
		read := client.Node{Path: name}
		if c.mayRead(n) {
			read.Data, read.Stat = n.Data(), n.Stat()
		} else {
			hidden[name] = true
		}
		children = append(children, read)
	}
	l := lock{Path: path, Contest: contest}
	for _, one := range recipes.ContendersAmong(children) {
		l.add(one, hidden[one.Path])
	}
	return l
}

func simpleLock(path string, n *znode.Node) lock {
	l, stat := lock{Path: path, Contest: recipes.LockContest, Unordered: true}, n.Stat()
	l.add(recipes.Contender{
		Label: n.Data(), Token: recipes.Token(stat.Czxid), Session: stat.EphemeralOwner, Since: time.UnixMilli(stat.Ctime), Holds: true,
	}, false)
	return l
}

func (l *lock) add(c recipes.Contender, hidden bool) {
	shown := contender{Holds: c.Holds, Shared: c.Shared, Hidden: hidden}
	if !hidden {
		shown.Label, shown.Token, shown.Millis = clip(c.Label, maxLabelBytes), c.Token, max(0, time.Since(c.Since).Milliseconds())
	}
	if c.Session != 0 {
		shown.Session = c.Session.String()
	}
	if l.line = append(l.line, shown); c.Holds {
		l.Holders++
	} else {
		l.Waiting++
	}
}
