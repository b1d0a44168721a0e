// Package central is the mutex in which one peer, number 0, queues the
// requests and grants them in turn.
//
// It assumes links that lose nothing. It stalls if the coordinator, the holder
// or a waiter crashes, and is unsafe if the coordinator restarts. An entry
// costs 3 messages.
package central

import "github.com/coordd/coordd/classic"

const coordinator classic.ID = 0

// A Message has no content beyond its kind.
type Message uint8

// The messages.
const (
	Request Message = iota
	Grant
	Release
)

// Kind names the message.
func (m Message) Kind() string { return [...]string{"request", "grant", "release"}[m] }

type output = classic.Output[Message]

// A Peer is a [classic.Mutex].
type Peer struct {
	classic.Passive[Message]
	waiting bool
	// queue, at the coordinator, is the holder followed by the waiters.
	queue []classic.ID
}

// New returns a peer.
func New(classic.Place) *Peer { return &Peer{} }

// Acquire implements [classic.Mutex].
func (p *Peer) Acquire(out *output) {
	p.waiting = true
	out.Send(coordinator, Request)
}

// Release implements [classic.Mutex].
func (p *Peer) Release(out *output) { out.Send(coordinator, Release) }

// Receive implements [classic.Machine].
func (p *Peer) Receive(from classic.ID, message Message, out *output) {
	switch {
	case message == Request:
		if p.queue = append(p.queue, from); len(p.queue) == 1 {
			out.Send(from, Grant)
		}
	case message == Grant && p.waiting:
		p.waiting = false
		out.Enter()
	case message == Release && len(p.queue) > 0 && p.queue[0] == from:
		if p.queue = p.queue[1:]; len(p.queue) > 0 {
			out.Send(p.queue[0], Grant)
		}
	}
}
