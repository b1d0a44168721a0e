package check

import (
	"slices"

	"github.com/coordd/coordd/classic"
)

// A Cut divides a trace into a past and a future. It holds, for each node, an
// index into the trace: that node's events before it are the past.
type Cut []int

// RecordedCut returns the cut at which the nodes recorded a snapshot, and
// whether all of them did.
func RecordedCut[M classic.Message](trace classic.Trace[M], nodes int, snapshot uint64) (Cut, bool) {
	cut := slices.Repeat(Cut{-1}, nodes)
	for i, e := range trace {
		if e.Kind == classic.Recorded && e.Number == snapshot {
			cut[e.Node] = i
		}
	}
	return cut, !slices.Contains(cut, -1)
}

// Consistency classes a cut.
type Consistency uint8

const (
	// Inconsistent cuts have a message that is received but not sent.
	Inconsistent Consistency = iota
	// Consistent cuts have none such, but have some in transit.
	Consistent
	// StronglyConsistent cuts have none in transit either.
	StronglyConsistent
)

// String returns the class's name in lower case.
func (c Consistency) String() string {
	return [...]string{"inconsistent", "consistent", "strongly consistent"}[c]
}

// Crossings are the messages that cross a cut, as their Sent events, in order.
type Crossings[M classic.Message] struct {
	// Orphans are received in the past and sent in the future.
	Orphans classic.Trace[M]
	// InTransit are sent in the past, and received in the future or never.
	InTransit classic.Trace[M]
}

// Cross returns the messages that cross a cut. To judge a snapshot, first
// leave its markers out of the trace.
func Cross[M classic.Message](trace classic.Trace[M], cut Cut) (c Crossings[M]) {
	received := map[messageID]bool{}
	for i, e := range trace {
		if e.Kind == classic.Received && i < cut[e.Node] {
			received[messageID{e.Peer, e.Number}] = true
		}
	}
	for i, e := range trace {
		if e.Kind != classic.Sent {
			continue
		}
		switch sent, arrived := i < cut[e.Node], received[messageID{e.Node, e.Number}]; {
		case arrived && !sent:
			c.Orphans = append(c.Orphans, e)
		case sent && !arrived:
			c.InTransit = append(c.InTransit, e)
		}
	}
	return c
}

// Consistency classes the cut that has these crossings.
func (c Crossings[M]) Consistency() Consistency {
	switch {
	case len(c.Orphans) > 0:
		return Inconsistent
	case len(c.InTransit) > 0:
		return Consistent
	default:
		return StronglyConsistent
	}
}
