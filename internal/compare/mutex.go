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
		{"idle", func(r Row) string { return fmt.Sprintf("%.0f/s", r.Mutex.IdleMessagesPerSecond) }},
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
	t := mutexTrial[M]{owed: slices.Repeat([]int{trialEntries}, o.Nodes)}
	if fault == idleCrash {
		t.owed[trial%o.Nodes] = 0
	}
	t.simulation = simulate(ctx, o, r.contending(o, func(id classic.ID) int { return t.owed[id] }))

	finished := t.reach(t.following(count[M](classic.Entered, 1+t.random.IntN(max(2, o.Nodes-1)))))
	if finished {
		t.run(time.Duration(t.random.Int64N(int64(o.Hold/2))), t.following(func(classic.Event[M]) bool { return false }))
		t.strike(fault, trial)
		allServed := func(classic.Event[M]) bool { return slices.Max(t.owed) <= 0 }
		finished = slices.Max(t.owed) <= 0 || t.reach(t.following(allServed))
	}
	return run{judge(check.Exclusion(t.Trace()) != nil, finished), draw(t.Trace(), o.Nodes)}, t.err
}

const trialEntries = 3

// A mutexTrial is one run through a fault.
type mutexTrial[M classic.Message] struct {
	*simulation[M, classic.Machine[M]]
	holder classic.ID
	// owed counts the entries that each peer must still make for the mutex to have carried on.
	owed []int
}

// following returns the same goal, which also keeps the trial up to date.
func (t *mutexTrial[M]) following(met goal[M]) goal[M] {
	return func(e classic.Event[M]) bool {
		switch e.Kind {
		case classic.Entered:
			t.holder = e.Node
		case classic.Exited:
			t.owed[e.Node]--
		}
		return met(e)
	}
}

func (t *mutexTrial[M]) strike(fault string, trial int) {
	nodes := len(t.owed)
	others := slices.DeleteFunc(peersFrom(trial, nodes), func(id classic.ID) bool { return id == t.holder })
	crash := func(id classic.ID) {
		t.owed[id] = 0
		t.Crash(id)
	}
	switch waiting := check.Waiting(t.Trace()); {
	case fault == holderCrash:
		crash(t.holder)
	case fault == waiterCrash && len(waiting) > 0:
		crash(waiting[trial%len(waiting)])
	case fault == restart, fault == massRestart:
		if fault == restart {
			others = others[:1]
		}
		for _, id := range others[:min(len(others), nodes/2+1)] {
			t.owed[id] = trialEntries
			t.Restart(id)
		}
	case fault == partition:
		side := others[:minoritySize(nodes)]
		for _, id := range side {
			t.owed[id] = 0
		}
		t.Partition(side...)
	default:
		crash(others[0])
	}
}
