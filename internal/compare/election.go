package compare

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/bully"
	"github.com/coordd/coordd/classic/changroberts"
	"github.com/coordd/coordd/classic/check"
	"github.com/coordd/coordd/classic/workload"
)

const (
	electionCrash = "election-crash"
	leaderCrash   = "leader-crash"
)

// Election compares the algorithms that elect a leader.
var Election = Family{
	Name: "election", Summary: "Compare the algorithms that elect a leader", MaxNodes: 1000, unit: "messages per election",
	Faults: []string{electionCrash, leaderCrash, restart, partition},
	algorithms: []algorithm{
		// The ring runs in order of ID, where further initiators cost nothing.
		{"chang-roberts", "3N-1", func(o Options) int { return 3*o.Nodes - 1 }, newElection(untuned(changroberts.New))},
		{"bully", "under N²", func(o Options) int { return o.Nodes * o.Nodes }, newElection(func(o Options, p classic.Place) *bully.Peer {
			if o.TCP {
				return bully.New(p)
			}
			// A large group has rarer heartbeats, or they would be most of the run.
			return bully.Config{AnswerTimeout: o.timeout(), Heartbeat: time.Duration(o.Nodes) * o.Delay}.New(p)
		})},
		// Each peer gets an event, lists the line and watches its head. The old leader
		// deletes its node and spends 8 to stand again, and the new one lists the line.
		{"coordd-election", "5N+12", func(o Options) int { return 5*o.Nodes + 12 }, serviceElection},
	},
	setting: func(o Options) string { return fmt.Sprintf("begun by the lowest %d", o.Initiators) },
	columns: []column{
		{"leader", func(r Row) string {
			if r.Election.Leader == classic.Nobody {
				return "-"
			}
			return fmt.Sprint(r.Election.Leader)
		}},
		{"time", func(r Row) string { return r.Election.Time.String() }},
	},
}

// ElectionFigures is what is measured of an election beside its messages.
type ElectionFigures struct {
	// Leader is -1 if the peers did not agree.
	Leader classic.ID `json:"leader"`
	// Time is until the last peer knew the result.
	Time Millis `json:"timeMillis"`
}

type electionRunner[M classic.Message] func(Options, classic.Place) classic.Elector[M]

func newElection[M classic.Message, P classic.Elector[M]](algorithm func(Options, classic.Place) P) electionRunner[M] {
	return func(o Options, p classic.Place) classic.Elector[M] { return algorithm(o, p) }
}

// allFollowHighest is the goal of an election in which nobody crashes.
func allFollowHighest[M classic.Message](nodes int) goal[M] {
	following := map[classic.ID]bool{}
	return func(e classic.Event[M]) bool {
		if e.Kind == classic.Followed && int(e.Peer) == nodes-1 {
			following[e.Node] = true
		} else if e.Kind == classic.Followed {
			delete(following, e.Node)
		}
		return len(following) == nodes
	}
}

func (r electionRunner[M]) measure(ctx context.Context, o Options, row *Row) (run, error) {
	// Answers are still on their way when the result is known.
	linger := o.timeout()
	if o.TCP {
		linger = 50 * time.Millisecond
	}
	trace, err := record(ctx, o, func(p classic.Place) classic.Machine[M] {
		elector := r(o, p)
		if int(p.Self) < o.Initiators {
			return workload.Script(elector, workload.Cue[M]{Do: elector.Elect})
		}
		return elector
	}, allFollowHighest[M](o.Nodes), linger)

	all := peersFrom(0, o.Nodes)
	row.countMessages(trace.Messages(), bully.Heartbeat.Kind(), 1)
	row.Election = &ElectionFigures{Leader: check.Agreement(trace, all)}
	for _, e := range trace {
		if e.Kind == classic.Followed {
			row.Election.Time = millis(e.At)
		}
	}
	return judgeElection(trace, o, all), err
}

// suffer has peer 0 notice each fault, since the ring cannot by itself.
func (r electionRunner[M]) suffer(ctx context.Context, o Options, fault string, trial int) (run, error) {
	s := simulate(ctx, o, func(p classic.Place) classic.Elector[M] { return r(o, p) })
	elect := func(id classic.ID) { s.Do(id, classic.Elector[M].Elect) }
	// Long enough for three laps of the ring, or for the bully's heartbeats to be missed twice.
	settle := time.Duration(8*o.Nodes+30) * o.Delay
	highest := classic.ID(o.Nodes - 1)
	gone := []classic.ID{highest}

	if fault == electionCrash {
		for id := range classic.ID(o.Initiators) {
			elect(id)
		}
		gone[0] -= classic.ID(trial % o.Nodes)
		s.waitUpTo(2 * o.Delay)
		s.Crash(gone[0])
	} else {
		// The highest needs no timeout to win, only two laps of the ring at most.
		elect(highest)
		s.wait(time.Duration(3*o.Nodes) * o.Delay)
		if fault == partition {
			gone = peersFrom(0, o.Nodes)[o.Nodes-minoritySize(o.Nodes):]
			s.Partition(gone...)
		} else {
			s.Crash(highest)
		}
		elect(0)
	}
	s.wait(settle)
	if fault == restart {
		gone = nil
		s.Restart(highest)
		elect(highest)
		s.wait(settle)
	}
	rest := slices.DeleteFunc(peersFrom(0, o.Nodes), func(id classic.ID) bool { return slices.Contains(gone, id) })
	return judgeElection(s.Trace(), o, rest).showing(s.split), s.err
}

// judgeElection wants the given peers to follow the highest of them.
func judgeElection[M classic.Message](trace classic.Trace[M], o Options, peers []classic.ID) run {
	// Heartbeats go on for ever, and a diagram need not.
	end := len(trace)
	for end > 0 && trace[end-1].Message.Kind() == bully.Heartbeat.Kind() {
		end--
	}
	return run{judge(check.OneLeader(trace) != nil, check.Agreement(trace, peers) == slices.Max(peers)), draw(trace[:end], o.Nodes)}
}
