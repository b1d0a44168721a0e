// Package lamportmutex is the mutex of Lamport's "Time, Clocks, and the
// Ordering of Events in a Distributed System" (1978). Every peer keeps the
// same queue of requests, in the order of their stamps.
//
// It assumes links that keep order and lose nothing, and stalls if any peer
// crashes. An entry costs 3(N-1) messages.
package lamportmutex

import (
	"slices"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/lamport"
)

// A Type is a sort of message.
type Type uint8

// The types of message.
const (
	Request Type = iota
	Ack
	Release
)

// A Message carries its sender's time.
type Message struct {
	Type Type
	Time lamport.Time
}

// Kind names the message's type.
func (m Message) Kind() string { return [...]string{"request", "ack", "release"}[m.Type] }

type output = classic.Output[Message]

// A Peer is a [classic.Mutex].
type Peer struct {
	classic.Passive[Message]
	place   classic.Place
	clock   lamport.Clock
	queue   []lamport.Stamp
	waiting bool
	// unacknowledged counts the peers from which an earlier request than ours
	// may still come.
	unacknowledged int
}

// New returns a peer.
func New(place classic.Place) *Peer { return &Peer{place: place} }

// Acquire implements [classic.Mutex].
func (p *Peer) Acquire(out *output) {
	now := p.clock.Tick()
	p.waiting, p.unacknowledged = true, p.place.Size-1
	p.enqueue(lamport.Stamp{Time: now, ID: p.place.Self})
	out.SendEach(p.place.Others(), Message{Request, now})
	p.enterIfFirst(out)
}

// Release implements [classic.Mutex].
func (p *Peer) Release(out *output) {
	p.dequeue(p.place.Self)
	out.SendEach(p.place.Others(), Message{Release, p.clock.Tick()})
}

// Receive implements [classic.Machine].
func (p *Peer) Receive(from classic.ID, message Message, out *output) {
	p.clock.Witness(message.Time)
	switch message.Type {
	case Request:
		p.enqueue(lamport.Stamp{Time: message.Time, ID: from})
		out.Send(from, Message{Ack, p.clock.Tick()})
	case Ack:
		p.unacknowledged--
	case Release:
		p.dequeue(from)
	}
	p.enterIfFirst(out)
}

func (p *Peer) enqueue(request lamport.Stamp) {
	at, _ := slices.BinarySearchFunc(p.queue, request, lamport.Stamp.Compare)
	p.queue = slices.Insert(p.queue, at, request)
}

func (p *Peer) dequeue(id classic.ID) {
	if at := slices.IndexFunc(p.queue, func(s lamport.Stamp) bool { return s.ID == id }); at >= 0 {
		p.queue = slices.Delete(p.queue, at, at+1)
	}
}

func (p *Peer) enterIfFirst(out *output) {
	if p.waiting && p.unacknowledged == 0 && p.queue[0].ID == p.place.Self {
		p.waiting = false
		out.Enter()
	}
}
