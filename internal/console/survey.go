package console

import (
	"cmp"
	"slices"
	"time"

	"github.com/coordd/coordd/recipes"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// A survey is kept for restFactor times as long as it took, so that surveys
// take a tenth of one core at most, however large the tree and many the pages.
const (
	restFactor = 9
	leastRest  = 100 * time.Millisecond
)

// A survey is what can be learnt only by going through the whole state. It has
// only what the asker could find.
type survey struct {
	zxid  znode.Zxid
	taken time.Time
	// sessions is in order of id, locks of path, and busiest of the number waiting.
	sessions       []session.ID
	locks, busiest []lock
	ephemerals     map[session.ID][]string
}

// An age says how old a survey is.
type age struct {
	Zxid   string `json:"zxid"`
	Millis int64  `json:"millis"`
}

func (s *survey) age() age { return age{s.zxid.String(), time.Since(s.taken).Milliseconds()} }

func (c *console) takeSurvey() (*survey, time.Duration) {
	s := &survey{taken: time.Now(), sessions: c.source.SessionIDs(), ephemerals: map[session.ID][]string{}}
	slices.Sort(s.sessions)
	s.sessions = slices.Compact(s.sessions)
	var view znode.View
	if view, s.zxid = c.source.Freeze(); c.mayRead(view.Root()) {
		w := walk{console: c, survey: s}
		w.below(view.Root())
	}
	slices.SortFunc(s.locks, func(a, b lock) int { return cmp.Compare(a.Path, b.Path) })
	s.busiest = slices.Clone(s.locks)
	slices.SortStableFunc(s.busiest, func(a, b lock) int { return cmp.Compare(b.Waiting, a.Waiting) })
	s.busiest = slices.Clone(s.busiest[:min(len(s.busiest), frontSize)])
	return s, max(leastRest, restFactor*time.Since(s.taken))
}

type walk struct {
	*console
	survey *survey
	// path is that of the node at hand, and empty for the root. It becomes a
	// string only where one is kept, or a deep tree would take quadratic time.
	path []byte
}

func (w *walk) below(parent *znode.Node) {
	contest, end := recipes.NoContest, len(w.path)
	for name, n := range parent.ChildrenAfter("") {
		ephemeral := n.Kind() == znode.Ephemeral
		if ephemeral && contest == recipes.NoContest {
			contest = recipes.ContestOf(name)
		}
		if !ephemeral && n.Descendants() == 0 || !w.mayRead(n) {
			continue
		}
		if w.path = append(append(w.path[:end], '/'), name...); !ephemeral {
			w.below(n)
			continue
		}
		path, owner := clip(w.path, maxPathBytes), n.Stat().EphemeralOwner
		w.survey.ephemerals[owner] = append(w.survey.ephemerals[owner], path)
		if parent.Child(recipes.ReceiptsOf(name)) != nil {
			w.survey.locks = append(w.survey.locks, simpleLock(path, n))
		}
	}
	if contest != recipes.NoContest {
		w.survey.locks = append(w.survey.locks, w.queuedLock(cmp.Or(clip(w.path[:end], maxPathBytes), "/"), contest, parent))
	}
}
