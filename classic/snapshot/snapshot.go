// Package snapshot is Chandy and Lamport's "Distributed Snapshots: Determining
// Global States of Distributed Systems" (1985). A peer records its state and
// sends a marker down each of its channels. What then arrives on a channel
// ahead of that channel's marker was in transit.
//
// It assumes channels that keep order and lose nothing, and stalls if any peer
// crashes. A snapshot costs one marker for each channel.
package snapshot

import (
	"slices"

	"github.com/coordd/coordd/classic"
)

// MarkerKind is the kind of a marker, for [classic.Trace.Without].
const MarkerKind = "marker"

// An Application is the machine to be recorded. It must send only along the
// channels of the graph.
type Application[M classic.Message, S any] interface {
	classic.Machine[M]
	// State returns a copy that later steps do not change.
	State() S
}

// A Part is one peer's share of a snapshot.
type Part[M classic.Message, S any] struct {
	State S
	// InTransit holds what was on its way to this peer, by sender and in order.
	InTransit map[classic.ID][]M
}

// A Message is a marker or one of the application's own.
type Message[M classic.Message, S any] struct {
	// Marker, unless zero, is the number of the snapshot that this marks.
	Marker uint64
	Body   M
	// Part is never sent. A peer reports its finished part in a
	// [classic.Delivered] event, whose Number is the snapshot's.
	Part *Part[M, S]
}

// Kind is "marker", "part", or the kind of the body.
func (m Message[M, S]) Kind() string {
	switch {
	case m.Marker != 0:
		return MarkerKind
	case m.Part != nil:
		return "part"
	default:
		return m.Body.Kind()
	}
}

// A Peer runs an application, and takes snapshots without holding it up.
type Peer[M classic.Message, S any] struct {
	self        classic.ID
	to          []classic.ID
	incoming    int
	application Application[M, S]
	// latest is the last snapshot recorded here. Every channel carries markers
	// in the order of their numbers, so all earlier ones have been too.
	latest     uint64
	unfinished []recording[M, S]
}

type recording[M classic.Message, S any] struct {
	number uint64
	part   Part[M, S]
	marked map[classic.ID]bool
}

// New returns a peer that runs the application.
func New[M classic.Message, S any](self classic.ID, graph Graph, application Application[M, S]) *Peer[M, S] {
	return &Peer[M, S]{self: self, to: graph[self], incoming: graph.channelsInto(self), application: application}
}

// Begin starts the next snapshot. They are numbered from 1, and may overlap.
// Peers that begin before hearing of each other share one.
func (p *Peer[M, S]) Begin(out *classic.Output[Message[M, S]]) {
	p.latest++
	p.unfinished = append(p.unfinished, recording[M, S]{
		number: p.latest,
		part:   Part[M, S]{State: p.application.State(), InTransit: map[classic.ID][]M{}},
		marked: map[classic.ID]bool{},
	})
	out.Report(classic.Event[Message[M, S]]{Kind: classic.Recorded, Number: p.latest})
	out.SendEach(slices.Values(p.to), Message[M, S]{Marker: p.latest})
	p.reportFinished(out)
}

// Latest returns the number of the last snapshot that this peer has recorded, or zero.
func (p *Peer[M, S]) Latest() uint64 { return p.latest }

// Do calls a method of the application that may send messages or set timers.
func (p *Peer[M, S]) Do(step func(*classic.Output[M]), out *classic.Output[Message[M, S]]) {
	var inner classic.Output[M]
	step(&inner)
	for _, e := range inner.Events {
		out.Report(classic.Event[Message[M, S]]{Kind: e.Kind, Peer: e.Peer, Number: e.Number, Message: Message[M, S]{Body: e.Message}})
	}
	out.Alarms = append(out.Alarms, inner.Alarms...)
}

// Start implements [classic.Machine].
func (p *Peer[M, S]) Start(out *classic.Output[Message[M, S]]) { p.Do(p.application.Start, out) }

// Timeout implements [classic.Machine].
func (p *Peer[M, S]) Timeout(timer classic.Timer, out *classic.Output[Message[M, S]]) {
	p.Do(func(inner *classic.Output[M]) { p.application.Timeout(timer, inner) }, out)
}

// Receive implements [classic.Machine].
func (p *Peer[M, S]) Receive(from classic.ID, message Message[M, S], out *classic.Output[Message[M, S]]) {
	if message.Marker == 0 {
		for _, r := range p.unfinished {
			if !r.marked[from] {
				r.part.InTransit[from] = append(r.part.InTransit[from], message.Body)
			}
		}
		p.Do(func(inner *classic.Output[M]) { p.application.Receive(from, message.Body, inner) }, out)
		return
	}
	if message.Marker > p.latest {
		p.Begin(out)
	}
	for _, r := range p.unfinished {
		if r.number == message.Marker {
			r.marked[from] = true
		}
	}
	p.reportFinished(out)
}

func (p *Peer[M, S]) reportFinished(out *classic.Output[Message[M, S]]) {
	for len(p.unfinished) > 0 && len(p.unfinished[0].marked) == p.incoming {
		r := p.unfinished[0]
		p.unfinished = p.unfinished[1:]
		out.Report(classic.Event[Message[M, S]]{
			Kind: classic.Delivered, Peer: p.self, Number: r.number, Message: Message[M, S]{Part: &r.part},
		})
	}
}

// Gather returns the finished parts of one snapshot in a trace, by peer.
func Gather[M classic.Message, S any](trace classic.Trace[Message[M, S]], number uint64) map[classic.ID]Part[M, S] {
	parts := map[classic.ID]Part[M, S]{}
	for _, e := range trace {
		if e.Kind == classic.Delivered && e.Number == number && e.Message.Part != nil {
			parts[e.Node] = *e.Message.Part
		}
	}
	return parts
}
