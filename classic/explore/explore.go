// Package explore runs a few machines through every interleaving of their
// messages and timers, and checks each. Interleavings that lead to the same
// state are followed onwards only once, which makes three peers affordable.
package explore

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/coordd/coordd/classic"
)

// Config says what may happen in a run, and what must hold.
//
// Two runs are in the same state if the same messages and timers are pending,
// and each node has an equal machine, has sent as many messages, has reported
// the same events, and had sent and received as many on each link when it
// recorded a snapshot. The checks must not tell such runs apart.
type Config[M classic.Message] struct {
	Nodes int
	// New must return an equal machine each time it is given the same place.
	// The machine's fields must hold all its state: what a closure holds is unseen.
	New func(classic.Place) classic.Machine[M]
	// Reorder lets a message overtake an earlier one on the same link.
	Reorder bool
	// Slow lets time pass while messages are on their way. Without it they
	// arrive in every order, but before any timer that is not yet due. Either way,
	// time moves only from one timer to the next, and no message arrives between.
	Slow bool
	// Horizon is the time after which no timer fires.
	Horizon time.Duration
	// Crashes is how many crashes a run may have, at any moment up to
	// LastFault. With Restarts, a crashed node may also return by then.
	Crashes   int
	Restarts  bool
	LastFault time.Duration

	// Always, if set, checks the trace that first reaches each state.
	Always func(classic.Trace[M]) error
	// Finally, if set, checks those after which only a fault can happen.
	Finally func(classic.Trace[M]) error
}

// A Counterexample is a run that failed a check.
type Counterexample[M classic.Message] struct {
	Err   error
	Trace classic.Trace[M]
}

func (c *Counterexample[M]) Error() string { return fmt.Sprintf("%v, after:\n%v", c.Err, c.Trace) }
func (c *Counterexample[M]) Unwrap() error { return c.Err }

// Run returns the number of states that it visited, and the first
// [Counterexample] if there is one. Machines that can go on for ever without
// time passing make it run for ever too.
func Run[M classic.Message](config Config[M]) (states int, err error) {
	e := explorer[M]{Config: config, catalogue: newCatalogue(config), seen: map[string]struct{}{}}
	first := state[M]{nodes: make([]node[M], config.Nodes), crashes: config.Crashes}
	for id := range first.nodes {
		e.take(&first, classic.ID(id), e.catalogue.start(classic.ID(id)))
	}
	err = e.visit(first)
	return len(e.seen), err
}

type explorer[M classic.Message] struct {
	Config[M]
	catalogue *catalogue[M]
	seen      map[string]struct{}
	// trace leads to the state being visited.
	trace classic.Trace[M]
}

type state[M classic.Message] struct {
	now     time.Duration
	crashes int
	nodes   []node[M]
	// flying and timers are kept sorted, so that equal states look equal.
	flying []flight
	timers []timer
}

type node[M classic.Message] struct {
	// local is nil while the node is down.
	local *local[M]
	sent  uint64
	// past lists the records of the node's earlier lives.
	past string
}

type flight struct {
	from, to classic.ID
	message  messageIndex
	number   uint64
}

type timer struct {
	node classic.ID
	name classic.Timer
	due  time.Duration
}

// A move changes a copy of the state, and adds to the trace.
type move[M classic.Message] func(*state[M])

func (e *explorer[M]) visit(s state[M]) error {
	key := s.key()
	if _, seen := e.seen[key]; seen {
		return nil
	}
	e.seen[key] = struct{}{}
	moves := e.moves(s)
	if err := e.check(len(moves) == 0); err != nil {
		return &Counterexample[M]{err, e.trace}
	}
	depth := len(e.trace)
	for _, move := range append(moves, e.faults(s)...) {
		next := state[M]{s.now, s.crashes, slices.Clone(s.nodes), slices.Clone(s.flying), slices.Clone(s.timers)}
		move(&next)
		if err := e.visit(next); err != nil {
			return err
		}
		e.trace = e.trace[:depth]
	}
	return nil
}

func (e *explorer[M]) check(final bool) (err error) {
	if e.Always != nil {
		err = e.Always(e.trace)
	}
	if err == nil && final && e.Finally != nil {
		err = e.Finally(e.trace)
	}
	return err
}

func (e *explorer[M]) moves(s state[M]) (moves []move[M]) {
	for i, f := range s.flying {
		if e.Reorder || i == 0 || s.flying[i-1].from != f.from || s.flying[i-1].to != f.to {
			moves = append(moves, func(s *state[M]) { e.deliver(s, i) })
		}
	}
	next := e.Horizon + 1
	for i, t := range s.timers {
		if next = min(next, t.due); t.due == s.now {
			moves = append(moves, func(s *state[M]) {
				s.timers = slices.Delete(s.timers, i, i+1)
				e.take(s, t.node, e.catalogue.step(s.nodes[t.node].local, input{from: classic.Nobody, timer: t.name}))
			})
		}
	}
	if s.now < next && next <= e.Horizon && (e.Slow || len(s.flying) == 0) {
		moves = append(moves, func(s *state[M]) { s.now = next })
	}
	return moves
}

func (e *explorer[M]) faults(s state[M]) (moves []move[M]) {
	if s.now > e.LastFault {
		return nil
	}
	for id := range classic.ID(e.Nodes) {
		switch up := s.nodes[id].local != nil; {
		case up && s.crashes > 0:
			moves = append(moves, func(s *state[M]) {
				s.crashes--
				n := &s.nodes[id]
				n.local, n.past = nil, fmt.Sprint(n.past, n.local.record, " ")
				s.timers = slices.DeleteFunc(s.timers, func(t timer) bool { return t.node == id })
				e.record(s, id, classic.Event[M]{Kind: classic.Crashed})
			})
		case !up && e.Restarts:
			moves = append(moves, func(s *state[M]) {
				e.record(s, id, classic.Event[M]{Kind: classic.Restarted})
				e.take(s, id, e.catalogue.start(id))
			})
		}
	}
	return moves
}

func (e *explorer[M]) deliver(s *state[M], i int) {
	f := s.flying[i]
	s.flying = slices.Delete(s.flying, i, i+1)
	if receiver := s.nodes[f.to].local; receiver != nil {
		e.record(s, f.to, classic.Event[M]{Kind: classic.Received, Peer: f.from, Number: f.number, Message: e.catalogue.messages[f.message]})
		e.take(s, f.to, e.catalogue.step(receiver, input{from: f.from, message: f.message}))
	}
}

// take carries out a step of one node.
func (e *explorer[M]) take(s *state[M], id classic.ID, step *step[M]) {
	n := &s.nodes[id]
	n.local = step.next
	for i, event := range step.out.Events {
		if event.Kind == classic.Sent {
			n.sent++
			event.Number = n.sent
			s.flying = append(s.flying, flight{id, event.Peer, step.messages[i], n.sent})
		}
		e.record(s, id, event)
	}
	for _, alarm := range step.out.Alarms {
		s.timers = slices.DeleteFunc(s.timers, func(t timer) bool { return t.node == id && t.name == alarm.Timer })
		s.timers = append(s.timers, timer{id, alarm.Timer, s.now + alarm.After})
	}
	slices.SortFunc(s.timers, func(a, b timer) int { return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.name, b.name)) })
	slices.SortFunc(s.flying, func(a, b flight) int {
		order := cmp.Compare(a.number, b.number)
		if e.Reorder {
			order = cmp.Compare(a.message, b.message)
		}
		return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to), order)
	})
}

func (e *explorer[M]) record(s *state[M], id classic.ID, event classic.Event[M]) {
	event.At, event.Node = s.now, id
	e.trace = append(e.trace, event)
}

func (s *state[M]) key() string {
	key := make([]byte, 0, 128)
	add := func(values ...int64) {
		for _, v := range values {
			key = binary.AppendVarint(key, v)
		}
	}
	add(int64(s.now), int64(s.crashes), int64(len(s.flying)))
	for _, n := range s.nodes {
		key = append(append(key, n.past...), ';')
		if n.local == nil {
			add(-1)
		} else {
			add(int64(n.local.index))
		}
	}
	for _, f := range s.flying {
		add(int64(f.from), int64(f.to), int64(f.message))
	}
	for _, t := range s.timers {
		add(int64(t.node), int64(t.name), int64(t.due))
	}
	return string(key)
}
