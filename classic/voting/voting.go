// Package voting is the decentralised mutex of Lin, Lian, Chen and Zhang's "A
// Practical Distributed Mutual Exclusion Protocol in Dynamic Peer-to-Peer
// Systems" (2004), in its basic form. Every peer is a coordinator with one
// vote, and entry takes m > N/2 of them. A peer that cannot get so many hands
// back what it has, and tries again after a random pause.
//
// It assumes links that lose nothing. N-m coordinators may crash, but votes
// held by a peer that crashes are gone. It is unsafe if 2m-N coordinators
// restart, and so forget their votes, during one entry. An attempt costs 2N
// messages and one more for each vote won. Nothing bounds the attempts.
package voting

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/coordd/coordd/classic"
)

// A Type is a sort of message.
type Type uint8

// The types of message.
const (
	Request Type = iota
	Grant
	Deny
	Release
)

// A Message names the requester's attempt that it belongs to.
type Message struct {
	Type    Type
	Attempt uint64
}

// Kind names the message's type.
func (m Message) Kind() string { return [...]string{"request", "grant", "deny", "release"}[m.Type] }

type output = classic.Output[Message]

// Config tunes the algorithm. The zero value suits a local network.
type Config struct {
	// Margin is how many votes beyond a bare majority an entry takes, up to all.
	Margin uint
	// Timeout is how long an attempt waits for silent coordinators. The default is 1s.
	Timeout time.Duration
	// Backoff bounds the first pause. The default is 2ms. It doubles with each
	// failure, up to 8N times this, which leaves room for every peer's attempt.
	Backoff time.Duration
	// Seed, with the peer's ID, decides the pauses.
	Seed uint64
}

type phase uint8

const (
	idle phase = iota
	asking
	pausing
	holding
)

// phaseEnd ends the phases asking and pausing.
const phaseEnd classic.Timer = 0

// A Peer is a [classic.Mutex].
type Peer struct {
	config Config
	place  classic.Place
	needed int
	random rand.PCG

	// As a coordinator: who has our vote, and for which attempt.
	votedFor     classic.ID
	votedAttempt uint64

	// As a requester.
	phase           phase
	attempt         uint64
	granted         []bool
	grants, denials int
	backoff         time.Duration
}

// New returns a peer with the default configuration.
func New(place classic.Place) *Peer { return Config{}.New(place) }

// New returns a peer.
func (c Config) New(place classic.Place) *Peer {
	c.Timeout, c.Backoff = cmp.Or(c.Timeout, time.Second), cmp.Or(c.Backoff, 2*time.Millisecond)
	majority := place.Size/2 + 1
	return &Peer{
		config: c, place: place,
		needed:   majority + int(min(c.Margin, uint(place.Size-majority))),
		random:   *rand.NewPCG(c.Seed, uint64(place.Self)),
		votedFor: classic.Nobody, granted: make([]bool, place.Size),
	}
}

// Start implements [classic.Machine].
func (p *Peer) Start(*output) {}

// Acquire implements [classic.Mutex].
func (p *Peer) Acquire(out *output) {
	p.backoff = p.config.Backoff
	p.ask(out)
}

// Release implements [classic.Mutex].
func (p *Peer) Release(out *output) {
	p.phase = idle
	p.handBack(out)
}

// Receive implements [classic.Machine].
func (p *Peer) Receive(from classic.ID, message Message, out *output) {
	current := message.Attempt == p.attempt && (p.phase == asking || p.phase == holding)
	switch {
	case message.Type == Request && p.votedFor == classic.Nobody:
		p.votedFor, p.votedAttempt = from, message.Attempt
		out.Send(from, Message{Grant, message.Attempt})
	case message.Type == Request:
		out.Send(from, Message{Deny, message.Attempt})
	case message.Type == Release && from == p.votedFor && message.Attempt == p.votedAttempt:
		p.votedFor, p.votedAttempt = classic.Nobody, 0
	case message.Type == Grant && !current:
		out.Send(from, Message{Release, message.Attempt})
	case message.Type == Grant && !p.granted[from]:
		p.granted[from] = true
		if p.grants++; p.grants == p.needed {
			p.phase = holding
			out.Enter()
		}
	case message.Type == Deny && current && p.phase == asking:
		if p.denials++; p.place.Size-p.denials < p.needed {
			p.backOff(out)
		}
	}
}

// Timeout implements [classic.Machine].
func (p *Peer) Timeout(_ classic.Timer, out *output) {
	switch p.phase {
	case asking:
		p.backOff(out)
	case pausing:
		p.ask(out)
	}
}

func (p *Peer) ask(out *output) {
	p.phase = asking
	p.attempt++
	out.SendEach(p.place.All(), Message{Request, p.attempt})
	out.SetTimer(phaseEnd, p.config.Timeout)
}

func (p *Peer) backOff(out *output) {
	p.phase = pausing
	p.handBack(out)
	out.SetTimer(phaseEnd, time.Duration(p.random.Uint64()%uint64(p.backoff)))
	p.backoff = min(2*p.backoff, time.Duration(8*p.place.Size)*p.config.Backoff)
}

// handBack releases the votes that have come. Receive releases those that come later.
func (p *Peer) handBack(out *output) {
	for id := range p.place.All() {
		if p.granted[id] {
			out.Send(id, Message{Release, p.attempt})
		}
	}
	clear(p.granted)
	p.grants, p.denials = 0, 0
}
