// Package changroberts is the ring election of Chang and Roberts's "An
// Improved Algorithm for Decentralized Extrema-Finding in Circular
// Configurations of Processes" (1979). IDs travel one way round the ring, the
// larger swallowing the smaller. The peer whose own ID comes back has the
// highest, and sends round the news.
//
// It assumes links that keep order and lose nothing, and stalls if any peer
// crashes. An election costs at most 3N-1 messages with one initiator, and
// N(N+3)/2 with any number.
package changroberts

import "github.com/coordd/coordd/classic"

// A Message carries a candidate, or the winner.
type Message struct {
	Elected bool
	ID      classic.ID
}

// Kind is "election" or "elected".
func (m Message) Kind() string {
	if m.Elected {
		return "elected"
	}
	return "election"
}

type output = classic.Output[Message]

// A Peer is a [classic.Elector].
type Peer struct {
	classic.Passive[Message]
	self, next classic.ID
	// active is set once this peer has sent an ID no smaller than its own.
	active bool
}

// New returns a peer of the ring that runs in order of ID.
func New(place classic.Place) *Peer { return NewBefore(place.Self, place.After(place.Self)) }

// NewBefore returns a peer of any ring, given its successor there.
func NewBefore(self, next classic.ID) *Peer { return &Peer{self: self, next: next} }

// Elect implements [classic.Elector].
func (p *Peer) Elect(out *output) {
	if !p.active {
		p.active = true
		out.Send(p.next, Message{ID: p.self})
	}
}

// Receive implements [classic.Machine].
func (p *Peer) Receive(_ classic.ID, message Message, out *output) {
	switch {
	case message.Elected && message.ID == p.self:
		// The news has been all the way round.
	case message.Elected, message.ID == p.self:
		p.active = false
		out.Follow(message.ID)
		out.Send(p.next, Message{Elected: true, ID: message.ID})
	case message.ID > p.self:
		p.active = true
		out.Send(p.next, message)
	default:
		p.Elect(out)
	}
}
