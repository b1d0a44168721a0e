// Package check judges a run from its trace alone, never from what the
// machines believe about themselves.
package check

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/coordd/coordd/classic"
)

// Exclusion returns an error if two nodes held the mutex at once, or if one
// entered without having asked.
func Exclusion[M classic.Message](trace classic.Trace[M]) error {
	holder, waiting := classic.Nobody, map[classic.ID]bool{}
	for _, e := range trace {
		switch e.Kind {
		case classic.Requested:
			waiting[e.Node] = true
		case classic.Entered:
			if holder != classic.Nobody {
				return fmt.Errorf("at %v, %d entered while %d held the mutex", e.At, e.Node, holder)
			}
			if !waiting[e.Node] {
				return fmt.Errorf("at %v, %d entered unasked", e.At, e.Node)
			}
			holder, waiting[e.Node] = e.Node, false
		case classic.Exited, classic.Crashed:
			if e.Node == holder {
				holder = classic.Nobody
			}
		}
	}
	return nil
}

// Waiting returns, in order of ID, the live nodes whose requests are unserved
// at the end of the trace.
func Waiting[M classic.Message](trace classic.Trace[M]) []classic.ID {
	waiting := map[classic.ID]bool{}
	for _, e := range trace {
		switch e.Kind {
		case classic.Requested:
			waiting[e.Node] = true
		case classic.Entered, classic.Crashed:
			delete(waiting, e.Node)
		}
	}
	return slices.Sorted(maps.Keys(waiting))
}

// An Entry is one served request.
type Entry struct {
	Node classic.ID
	// Wait is the time from the request to the entry.
	Wait time.Duration
	// Queued is whether the request was waiting when the last holder left. If
	// so, HandOff is how long the mutex then stood empty.
	Queued  bool
	HandOff time.Duration
	// Overtaken counts the later requests that were served sooner.
	Overtaken int
}

// Entries returns the served requests, in the order of their serving.
func Entries[M classic.Message](trace classic.Trace[M]) (entries []Entry) {
	type request struct {
		node             classic.ID
		index, overtaken int
	}
	var waiting []request
	lastExit := -1
	for i, e := range trace {
		switch e.Kind {
		case classic.Requested:
			waiting = append(waiting, request{node: e.Node, index: i})
		case classic.Exited:
			lastExit = i
		case classic.Entered, classic.Crashed:
			at := slices.IndexFunc(waiting, func(r request) bool { return r.node == e.Node })
			if at < 0 {
				continue
			}
			r := waiting[at]
			waiting = slices.Delete(waiting, at, at+1)
			if e.Kind == classic.Crashed {
				continue
			}
			for earlier := range at {
				waiting[earlier].overtaken++
			}
			entry := Entry{Node: e.Node, Wait: e.At - trace[r.index].At, Queued: r.index < lastExit, Overtaken: r.overtaken}
			if entry.Queued {
				entry.HandOff = e.At - trace[lastExit].At
			}
			entries = append(entries, entry)
		}
	}
	return entries
}
