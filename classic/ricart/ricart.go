// Package ricart is the mutex of Ricart and Agrawala's "An Optimal Algorithm
// for Mutual Exclusion in Computer Networks" (1981). A peer asks all the
// others, and each holds back its reply for as long as it has the better claim.
//
// It assumes links that lose nothing, in any order, and stalls if any peer
// crashes. An entry costs 2(N-1) messages.
package ricart

import (
	"slices"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/lamport"
)

// A Message is a request with its time, or a reply.
type Message struct {
	Reply bool
	Time  lamport.Time
}

// Kind is "request" or "reply".
func (m Message) Kind() string {
	if m.Reply {
		return "reply"
	}
	return "request"
}

type output = classic.Output[Message]

type state uint8

const (
	released state = iota
	wanted
	held
)

// A Peer is a [classic.Mutex].
type Peer struct {
	classic.Passive[Message]
	place    classic.Place
	clock    lamport.Clock
	state    state
	request  lamport.Stamp
	awaited  int
	deferred []classic.ID
}

// New returns a peer.
func New(place classic.Place) *Peer { return &Peer{place: place} }

// Acquire implements [classic.Mutex].
func (p *Peer) Acquire(out *output) {
	p.state, p.awaited = wanted, p.place.Size-1
	p.request = lamport.Stamp{Time: p.clock.Tick(), ID: p.place.Self}
	out.SendEach(p.place.Others(), Message{Time: p.request.Time})
	p.enterIfAllReplied(out)
}

// Release implements [classic.Mutex].
func (p *Peer) Release(out *output) {
	out.SendEach(slices.Values(p.deferred), Message{Reply: true})
	p.state, p.deferred = released, p.deferred[:0]
}

// Receive implements [classic.Machine].
func (p *Peer) Receive(from classic.ID, message Message, out *output) {
	p.clock.Witness(message.Time)
	switch {
	case message.Reply:
		p.awaited--
		p.enterIfAllReplied(out)
	case p.state == held, p.state == wanted && p.request.Compare(lamport.Stamp{Time: message.Time, ID: from}) < 0:
		p.deferred = append(p.deferred, from)
	default:
		out.Send(from, Message{Reply: true})
	}
}

func (p *Peer) enterIfAllReplied(out *output) {
	if p.state == wanted && p.awaited == 0 {
		p.state = held
		out.Enter()
	}
}
