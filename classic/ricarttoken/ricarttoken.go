// Package ricarttoken is the token form of Ricart and Agrawala's mutex (1983),
// which Suzuki and Kasami also found. A peer tells everyone that it wants the
// token, and the holder passes it to the next waiter in order of ID after its
// own. Peer 0 starts with it.
//
// It assumes links that lose nothing, in any order. The crash of a peer that
// neither has nor wants the token does no harm; any other loses the token. An
// entry costs N messages, or none if the peer already has the token.
package ricarttoken

import (
	"slices"

	"github.com/coordd/coordd/classic"
)

// A Message is a request or the token.
type Message struct {
	// Stamp, in a request, counts its sender's requests.
	Stamp uint64
	// Token holds, for each peer, the stamp of its last request to be served.
	Token []uint64
}

// Kind is "request" or "token".
func (m Message) Kind() string {
	if m.Token != nil {
		return "token"
	}
	return "request"
}

type output = classic.Output[Message]

// A Peer is a [classic.Mutex].
type Peer struct {
	classic.Passive[Message]
	place classic.Place
	// requested holds the stamp of each peer's latest request.
	requested []uint64
	// token is nil while another peer has it.
	token []uint64
	// busy lasts from Acquire to Release.
	busy bool
}

// New returns a peer.
func New(place classic.Place) *Peer {
	p := &Peer{place: place, requested: make([]uint64, place.Size)}
	if place.Self == 0 {
		p.token = make([]uint64, place.Size)
	}
	return p
}

// Acquire implements [classic.Mutex].
func (p *Peer) Acquire(out *output) {
	p.busy = true
	if p.token != nil {
		out.Enter()
		return
	}
	p.requested[p.place.Self]++
	out.SendEach(p.place.Others(), Message{Stamp: p.requested[p.place.Self]})
}

// Release implements [classic.Mutex].
func (p *Peer) Release(out *output) {
	p.busy = false
	p.passOn(out)
}

// Receive implements [classic.Machine].
func (p *Peer) Receive(from classic.ID, message Message, out *output) {
	switch {
	case message.Token == nil:
		p.requested[from] = max(p.requested[from], message.Stamp)
	case p.token == nil:
		p.token = slices.Clone(message.Token)
		p.token[p.place.Self] = max(p.token[p.place.Self], p.requested[p.place.Self])
		if p.busy {
			out.Enter()
		}
	}
	if p.token != nil && !p.busy {
		p.passOn(out)
	}
}

func (p *Peer) passOn(out *output) {
	for id := range p.place.Others() {
		if p.requested[id] > p.token[id] {
			out.Send(id, Message{Token: p.token})
			p.token = nil
			return
		}
	}
}
