package compare

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/central"
	"github.com/coordd/coordd/classic/check"
	"github.com/coordd/coordd/classic/lamportmutex"
	"github.com/coordd/coordd/classic/ricart"
	"github.com/coordd/coordd/classic/ricarttoken"
	"github.com/coordd/coordd/classic/tokenring"
	"github.com/coordd/coordd/classic/voting"
	"github.com/coordd/coordd/classic/workload"
)

// Every fault strikes while one peer holds the mutex.
const (
	idleCrash   = "idle-crash"
	waiterCrash = "waiter-crash"
	holderCrash = "holder-crash"
	restart     = "restart"
	massRestart = "mass-restart"
	partition   = "partition"
)

// Mutex compares the algorithms for mutual exclusion.
var Mutex = Family{
	Name: "mutex", Summary: "Compare the algorithms for mutual exclusion", MaxNodes: 100, unit: "messages per entry",
	Faults: []string{idleCrash, waiterCrash, holderCrash, restart, massRestart, partition},
	algorithms: []algorithm{
		{"central", "3", func(Options) int { return 3 }, newMutex(untuned(central.New))},
		{"lamport", "3(N-1)", func(o Options) int { return 3 * (o.Nodes - 1) }, newMutex(untuned(lamportmutex.New))},
		{"ricart-agrawala", "2(N-1)", func(o Options) int { return 2 * (o.Nodes - 1) }, newMutex(untuned(ricart.New))},
		{"ricart-token", "0 or N", func(o Options) int { return o.Nodes }, newMutex(untuned(ricarttoken.New))},
		{"token-ring", "3 a hop", func(Options) int { return 3 }, newMutex(func(o Options, p classic.Place) *tokenring.Peer {
			return tokenring.Config{Rest: o.Delay, Timeout: o.timeout()}.New(p)
		})},
		{"voting", "3N alone", func(o Options) int { return 3 * o.Nodes }, newMutex(func(o Options, p classic.Place) *voting.Peer {
			return voting.Config{Timeout: o.timeout(), Backoff: o.Hold + 2*o.Delay, Seed: o.Seed}.New(p)
		})},
		// Alone: create, watch it, list and delete, with their replies, and the watch's
		// event. Waiting adds a watch on the node ahead, its event, and another listing.
		{"coordd-lock", "9 to 14", func(Options) int { return 14 }, fairLock},
		// Alone: the same without the listing. Each release can cost every
		// other peer an event, a create that fails and a new watch.
		{"coordd-simple", "7 to 5N+2", func(o Options) int { return 5*o.Nodes + 2 }, simpleLock},
	},
	setting: func(o Options) string {
		return fmt.Sprintf("%d entering %d times each, to hold for %v and think for about %v", o.contenders(), o.Entries, o.Hold, o.Think)
	},
	columns: []column{
		{"wait", func(r Row) string { return r.Mutex.MeanWait.String() }},
		{"hand-off", func(r Row) string {
			if r.Mutex.HandOffs == 0 {
				return "-"
			}
			return r.Mutex.MeanHandOff.String()
		}},
		{"overtaken", func(r Row) string { return fmt.Sprint(r.Mutex.MostOvertaken) }},
		{"idle", func(r Row) string {
			if r.Ensemble != nil {
				return fmt.Sprintf("%.0f+%.0f/s", r.Mutex.IdleMessagesPerSecond, r.Ensemble.IdleReplicationPerSecond)
			}
			return fmt.Sprintf("%.0f/s", r.Mutex.IdleMessagesPerSecond)
		}},
	},
}

// MutexFigures is what is measured of a mutex beside its messages.
type MutexFigures struct {
	Entries  int    `json:"entries"`
	MeanWait Millis `json:"meanWaitMillis"`
	// HandOffs counts the entries of peers that were waiting when the last holder left.
	HandOffs    int    `json:"handOffs"`
	MeanHandOff Millis `json:"meanHandOffMillis"`
	// MostOvertaken is the most later requests that any one had to watch go first.
	MostOvertaken         int     `json:"mostOvertaken"`
	IdleMessagesPerSecond float64 `json:"idleMessagesPerSecond"`
}

func (o Options) contenders() int { return cmp.Or(o.Contenders, o.Nodes) }

// timeout is just over the longest simulated round trip. TCP has no such
// bound, and zero there leaves each algorithm its own default.
func (o Options) timeout() time.Duration {
	if o.TCP {
		return 0
	}
	return 4 * o.Delay
}

func untuned[P any](algorithm func(classic.Place) P) func(Options, classic.Place) P {
	return func(_ Options, p classic.Place) P { return algorithm(p) }
}

type mutexRunner[M classic.Message] func(Options, classic.Place) classic.Mutex[M]

func newMutex[M classic.Message, P classic.Mutex[M]](algorithm func(Options, classic.Place) P) mutexRunner[M] {
	return func(o Options, p classic.Place) classic.Mutex[M] { return algorithm(o, p) }
}

func (r mutexRunner[M]) contending(o Options, entries func(classic.ID) int) func(classic.Place) classic.Machine[M] {
	return func(p classic.Place) classic.Machine[M] {
		return workload.Contend(r(o, p), p.Self, workload.Contention{Entries: entries(p.Self), Think: o.Think, Hold: o.Hold, Seed: o.Seed})
	}
}

func (r mutexRunner[M]) measure(ctx context.Context, o Options, row *Row) (run, error) {
	idleRate, err := r.idleRate(ctx, o)
	if err != nil {
		return run{}, err
	}
	// An entry's last messages can follow its exit by a round trip. Those of a
	// mutex that is never quiet belong to no entry.
	linger := 3 * o.Delay
	if idleRate > 0 {
		linger = 0
	}
	// The highest IDs contend, so that peer 0's special parts go to a bystander.
	wanted := o.contenders() * o.Entries
	trace, err := record(ctx, o, r.contending(o, func(id classic.ID) int {
		if int(id) < o.Nodes-o.contenders() {
			return 0
		}
		return o.Entries
	}), count[M](classic.Exited, wanted), linger)
	if err != nil {
		return run{}, err
	}
	entries := check.Entries(trace)
	row.countMessages(trace.Messages(), "", len(entries))
	row.Mutex = summarise(entries)
	row.Mutex.IdleMessagesPerSecond = idleRate
	return run{judge(check.Exclusion(trace) != nil, len(entries) == wanted), draw(trace, o.Nodes)}, nil
}

func summarise(entries []check.Entry) *MutexFigures {
	f := &MutexFigures{Entries: len(entries)}
	for _, e := range entries {
		f.MeanWait += millis(e.Wait)
		f.MeanHandOff += millis(e.HandOff)
		f.MostOvertaken = max(f.MostOvertaken, e.Overtaken)
		if e.Queued {
			f.HandOffs++
		}
	}
	f.MeanWait /= Millis(max(1, f.Entries))
	f.MeanHandOff /= Millis(max(1, f.HandOffs))
	return f
}

// idleRate counts the messages that are sent while nobody asks.
func (r mutexRunner[M]) idleRate(ctx context.Context, o Options) (perSecond float64, err error) {
	span := 100 * o.Delay
	trace, err := record(ctx, o, func(p classic.Place) classic.Machine[M] {
		return workload.Script(r(o, p), workload.Cue[M]{At: span, Do: func(out *classic.Output[M]) {
			out.Report(classic.Event[M]{Kind: classic.Requested})
		}})
	}, count[M](classic.Requested, 1), 0)
	if err != nil {
		return 0, err
	}
	end := slices.IndexFunc(trace, func(e classic.Event[M]) bool { return e.Kind == classic.Requested })
	return float64(trace[:end].Count(classic.Sent)) / trace[end].At.Seconds(), nil
}

// suffer keeps every peer asking, and holds for long enough that a second
// holder would overlap the first.
func (r mutexRunner[M]) suffer(ctx context.Context, o Options, fault string, trial int) (run, error) {
	o.Think, o.Hold = 0, 20*o.Delay
	t := newMutexTrial[M](o, fault, trial)
	s := simulate(ctx, o, r.contending(o, func(id classic.ID) int { return t.owed[id] }))

	finished := s.reach(t.following(count[M](classic.Entered, 1+s.random.IntN(max(2, o.Nodes-1)))))
	if finished {
		s.run(time.Duration(s.random.Int64N(int64(o.Hold/2))), t.following(func(classic.Event[M]) bool { return false }))
		t.strike(s, fault, trial)
		finished = t.allServed() || s.reach(t.following(func(classic.Event[M]) bool { return t.allServed() }))
	}
	return run{judge(check.Exclusion(s.Trace()) != nil, finished), draw(s.Trace(), o.Nodes)}.showing(s.split), s.err
}
