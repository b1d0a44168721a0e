// Package multicast is totally ordered multicast, after Lamport's "Time,
// Clocks, and the Ordering of Events in a Distributed System" (1978): every
// peer delivers the same messages in the order of their stamps.
//
// It assumes links that keep order and lose nothing, and stalls if any peer
// crashes. Every receiver acknowledges to all, so a multicast costs N(N-1) messages.
package multicast

import (
	"slices"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/lamport"
)

// A Message is a payload or an acknowledgement.
type Message[T any] struct {
	Time    lamport.Time
	Ack     bool
	Payload T
}

// Kind is "data" or "ack".
func (m Message[T]) Kind() string {
	if m.Ack {
		return "ack"
	}
	return "data"
}

// A Peer reports each payload, its own too, as a [classic.Delivered] event.
type Peer[T any] struct {
	classic.Passive[Message[T]]
	place classic.Place
	clock lamport.Clock
	// heard is the latest time from each peer. Links keep order, so nothing
	// with an earlier stamp can still come from it.
	heard []lamport.Time
	queue []queued[T]
}

type queued[T any] struct {
	stamp   lamport.Stamp
	message Message[T]
}

// New returns a peer that multicasts payloads of type T.
func New[T any](place classic.Place) *Peer[T] {
	return &Peer[T]{place: place, heard: make([]lamport.Time, place.Size)}
}

// Multicast sends a payload to the whole group.
func (p *Peer[T]) Multicast(payload T, out *classic.Output[Message[T]]) {
	message := Message[T]{Time: p.clock.Tick(), Payload: payload}
	out.SendEach(p.place.Others(), message)
	p.enqueue(p.place.Self, message)
	p.deliver(out)
}

// Receive implements [classic.Machine].
func (p *Peer[T]) Receive(from classic.ID, message Message[T], out *classic.Output[Message[T]]) {
	p.clock.Witness(message.Time)
	p.heard[from] = message.Time
	if !message.Ack {
		p.enqueue(from, message)
		out.SendEach(p.place.Others(), Message[T]{Time: p.clock.Tick(), Ack: true})
	}
	p.deliver(out)
}

func (p *Peer[T]) enqueue(from classic.ID, message Message[T]) {
	stamp := lamport.Stamp{Time: message.Time, ID: from}
	at, _ := slices.BinarySearchFunc(p.queue, stamp, func(q queued[T], s lamport.Stamp) int { return q.stamp.Compare(s) })
	p.queue = slices.Insert(p.queue, at, queued[T]{stamp, message})
}

func (p *Peer[T]) deliver(out *classic.Output[Message[T]]) {
	for len(p.queue) > 0 && p.nothingCanPrecede(p.queue[0].stamp) {
		first := p.queue[0]
		p.queue = p.queue[1:]
		out.Report(classic.Event[Message[T]]{
			Kind: classic.Delivered, Peer: first.stamp.ID, Number: uint64(first.stamp.Time), Message: first.message,
		})
	}
}

func (p *Peer[T]) nothingCanPrecede(stamp lamport.Stamp) bool {
	for id := range p.place.Others() {
		if p.heard[id] < stamp.Time {
			return false
		}
	}
	return true
}
