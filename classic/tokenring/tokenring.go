// Package tokenring is the mutex of Le Lann's "Distributed Systems: Towards a
// Formal Approach" (1977): a token circles the peers in order of ID, and only
// its holder enters, once on each visit. Peer 0 starts with it.
//
// To mend the ring, the holder first probes its successor, and skips one that
// does not answer in time. Resending an unacknowledged token would save a
// message, but a slow peer could then make two tokens of one.
//
// It assumes that the token itself is not lost: a crash of the holder, or of a
// peer that has just answered a probe, stalls the ring. A hop costs 3 messages,
// even while nobody wants to enter, and a peer waits for at most N-1 others.
package tokenring

import (
	"cmp"
	"time"

	"github.com/coordd/coordd/classic"
)

// A Message has no content beyond its kind.
type Message uint8

// The messages.
const (
	Probe Message = iota
	Alive
	Token
)

// Kind names the message.
func (m Message) Kind() string { return [...]string{"probe", "alive", "token"}[m] }

type output = classic.Output[Message]

// Config tunes the algorithm. The zero value suits a local network.
type Config struct {
	// Rest is how long a peer keeps a token that it has no use for, so that an
	// idle ring does not take a whole processor. The default is 1ms.
	Rest time.Duration
	// Timeout is how long a successor has to answer. The default is 250ms.
	Timeout time.Duration
}

type phase uint8

const (
	tokenless phase = iota
	resting
	holding
	probing
)

// phaseEnd ends the phases resting and probing.
const phaseEnd classic.Timer = 0

// A Peer is a [classic.Mutex].
type Peer struct {
	config  Config
	place   classic.Place
	phase   phase
	waiting bool
	probed  classic.ID
}

// New returns a peer with the default configuration.
func New(place classic.Place) *Peer { return Config{}.New(place) }

// New returns a peer.
func (c Config) New(place classic.Place) *Peer {
	c.Rest, c.Timeout = cmp.Or(c.Rest, time.Millisecond), cmp.Or(c.Timeout, 250*time.Millisecond)
	return &Peer{config: c, place: place}
}

// Start implements [classic.Machine].
func (p *Peer) Start(out *output) {
	if p.place.Self == 0 {
		p.visit(out)
	}
}

// Acquire implements [classic.Mutex].
func (p *Peer) Acquire(out *output) {
	p.waiting = true
	if p.phase == resting {
		p.visit(out)
	}
}

// Release implements [classic.Mutex].
func (p *Peer) Release(out *output) { p.probeAfter(p.place.Self, out) }

// Receive implements [classic.Machine].
func (p *Peer) Receive(from classic.ID, message Message, out *output) {
	switch {
	case message == Probe:
		out.Send(from, Alive)
	case message == Alive && p.phase == probing && from == p.probed:
		p.phase = tokenless
		out.Send(from, Token)
	case message == Token && p.phase == tokenless:
		p.visit(out)
	}
}

// Timeout implements [classic.Machine].
func (p *Peer) Timeout(_ classic.Timer, out *output) {
	switch p.phase {
	case resting:
		p.probeAfter(p.place.Self, out)
	case probing:
		p.probeAfter(p.probed, out)
	}
}

func (p *Peer) visit(out *output) {
	if p.waiting {
		p.phase, p.waiting = holding, false
		out.Enter()
		return
	}
	p.phase = resting
	out.SetTimer(phaseEnd, p.config.Rest)
}

func (p *Peer) probeAfter(id classic.ID, out *output) {
	if p.probed = p.place.After(id); p.probed == p.place.Self {
		p.visit(out)
		return
	}
	p.phase = probing
	out.Send(p.probed, Probe)
	out.SetTimer(phaseEnd, p.config.Timeout)
}
