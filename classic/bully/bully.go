// Package bully is the election of Garcia-Molina's "Elections in a Distributed
// Computing System" (1982), in its usual three-message form. A peer asks all
// with higher IDs to take over, and leads if none answers. The leader sends
// heartbeats, and silence starts an election.
//
// The highest live ID wins, despite crashes and restarts at any moment. It
// assumes that a live peer answers in time: each side of a partition elects
// its own leader, and a returning peer leads before the old leader hears of
// it. An election costs N-1 messages at best and fewer than N² at worst.
//
// Over TCP, set AllowRestarts so that crashed peers can return.
package bully

import (
	"cmp"
	"time"

	"github.com/coordd/coordd/classic"
)

// A Message has no content beyond its kind.
type Message uint8

// The messages.
const (
	Election Message = iota
	Answer
	Coordinator
	Heartbeat
)

// Kind names the message.
func (m Message) Kind() string {
	return [...]string{"election", "answer", "coordinator", "heartbeat"}[m]
}

type output = classic.Output[Message]

// Config tunes the algorithm. The zero value suits a local network.
type Config struct {
	// AnswerTimeout must exceed the longest round trip. The default is 250ms.
	AnswerTimeout time.Duration
	// CoordinatorTimeout is how long a peer that was answered waits for a
	// leader before it starts again. The default is twice AnswerTimeout.
	CoordinatorTimeout time.Duration
	// Heartbeat is the time between heartbeats, of which a peer may miss two
	// in a row. The default is AnswerTimeout.
	Heartbeat time.Duration
}

type phase uint8

const (
	settled phase = iota
	awaitingAnswer
	awaitingCoordinator
)

const (
	answerTimer classic.Timer = iota
	coordinatorTimer
	// heartbeatTimer is when to send one, at the leader, and when to give up on one elsewhere.
	heartbeatTimer
)

// A Peer is a [classic.Elector].
type Peer struct {
	config Config
	place  classic.Place
	leader classic.ID
	phase  phase
	// justAsked lasts for one AnswerTimeout even if a leader is known sooner.
	// Without it each straggling message of one election would start another.
	justAsked bool
}

// New returns a peer with the default configuration.
func New(place classic.Place) *Peer { return Config{}.New(place) }

// New returns a peer.
func (c Config) New(place classic.Place) *Peer {
	c.AnswerTimeout = cmp.Or(c.AnswerTimeout, 250*time.Millisecond)
	c.CoordinatorTimeout = cmp.Or(c.CoordinatorTimeout, 2*c.AnswerTimeout)
	c.Heartbeat = cmp.Or(c.Heartbeat, c.AnswerTimeout)
	return &Peer{config: c, place: place, leader: classic.Nobody}
}

// Start implements [classic.Machine].
func (p *Peer) Start(out *output) { p.follow(classic.Nobody, out) }

// Elect implements [classic.Elector].
func (p *Peer) Elect(out *output) {
	if p.isHighest() {
		p.announce(out)
		return
	}
	p.phase, p.justAsked = awaitingAnswer, true
	for id := p.place.Self + 1; int(id) < p.place.Size; id++ {
		out.Send(id, Election)
	}
	out.SetTimer(answerTimer, p.config.AnswerTimeout)
}

// Receive implements [classic.Machine].
func (p *Peer) Receive(from classic.ID, message Message, out *output) {
	switch {
	case message == Answer:
		if p.phase == awaitingAnswer {
			p.phase = awaitingCoordinator
			out.SetTimer(coordinatorTimer, p.config.CoordinatorTimeout)
		}
	case from > p.place.Self:
		p.follow(from, out)

	// What remains is a lower peer's Election.
	case p.leader == p.place.Self:
		out.Send(from, Coordinator)
	case p.isHighest():
		p.announce(out)
	default:
		out.Send(from, Answer)
		if p.phase == settled && !p.justAsked {
			p.Elect(out)
		}
	}
}

// Timeout implements [classic.Machine].
func (p *Peer) Timeout(timer classic.Timer, out *output) {
	switch {
	case timer == answerTimer:
		p.justAsked = false
		if p.phase == awaitingAnswer {
			p.announce(out)
		}
	case timer == coordinatorTimer && p.phase == awaitingCoordinator:
		p.Elect(out)
	case timer == heartbeatTimer && p.leader == p.place.Self:
		p.tellLower(Heartbeat, out)
	case timer == heartbeatTimer:
		p.setLeader(classic.Nobody, out)
		if p.phase == settled {
			p.Elect(out)
		}
	}
}

func (p *Peer) isHighest() bool { return int(p.place.Self) == p.place.Size-1 }

func (p *Peer) announce(out *output) {
	p.phase = settled
	p.setLeader(p.place.Self, out)
	p.tellLower(Coordinator, out)
}

func (p *Peer) tellLower(message Message, out *output) {
	for id := range p.place.Self {
		out.Send(id, message)
	}
	out.SetTimer(heartbeatTimer, p.config.Heartbeat)
}

func (p *Peer) follow(leader classic.ID, out *output) {
	p.phase = settled
	p.setLeader(leader, out)
	out.SetTimer(heartbeatTimer, 3*p.config.Heartbeat+p.config.AnswerTimeout)
}

func (p *Peer) setLeader(leader classic.ID, out *output) {
	if leader != p.leader {
		p.leader = leader
		out.Follow(leader)
	}
}
