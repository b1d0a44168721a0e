package compare

import (
	"slices"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/check"
)

const trialEntries = 3

// A mutexTrial is one run through a fault.
type mutexTrial[M classic.Message] struct {
	holder classic.ID
	// owed counts the entries that each peer must still make for the mutex to have carried on.
	owed []int
}

func newMutexTrial[M classic.Message](o Options, fault string, trial int) *mutexTrial[M] {
	t := &mutexTrial[M]{owed: slices.Repeat([]int{trialEntries}, o.Nodes)}
	if fault == idleCrash {
		t.owed[trial%o.Nodes] = 0
	}
	return t
}

func (t *mutexTrial[M]) allServed() bool { return slices.Max(t.owed) <= 0 }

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

// A world is a simulation or a group.
type world[M classic.Message] interface {
	Trace() classic.Trace[M]
	Crash(classic.ID)
	Restart(classic.ID)
	Partition(side ...classic.ID)
}

func (t *mutexTrial[M]) strike(w world[M], fault string, trial int) {
	nodes := len(t.owed)
	others := slices.DeleteFunc(peersFrom(trial, nodes), func(id classic.ID) bool { return id == t.holder })
	crash := func(id classic.ID) {
		t.owed[id] = 0
		w.Crash(id)
	}
	switch waiting := check.Waiting(w.Trace()); {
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
			w.Restart(id)
		}
	case fault == partition:
		side := others[:minoritySize(nodes)]
		for _, id := range side {
			t.owed[id] = 0
		}
		w.Partition(side...)
	default:
		crash(others[0])
	}
}
