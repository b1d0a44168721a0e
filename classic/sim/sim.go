// Package sim runs machines on a simulated network, in simulated time. A run
// depends only on its seed and on the calls made, so it can be repeated exactly.
package sim

import (
	"container/heap"
	"math/rand/v2"
	"time"

	"github.com/coordd/coordd/classic"
)

// Config describes a world.
type Config struct {
	Nodes int
	Seed  uint64
	// Each message takes a random time from MinDelay to MaxDelay.
	MinDelay, MaxDelay time.Duration
	// Reorder lets a message overtake an earlier one on the same link.
	Reorder bool
	// Loss is the probability that a message never arrives.
	Loss float64
}

// A World is a group of machines of type P and the network between them.
type World[M classic.Message, P classic.Machine[M]] struct {
	config     Config
	newMachine func(classic.Place) P
	random     *rand.Rand
	now        time.Duration
	nodes      []node[P]
	agenda     agenda[M]
	scheduled  uint64
	trace      classic.Trace[M]
	out        classic.Output[M]
}

type node[P any] struct {
	machine P
	crashed bool
	cutOff  bool
	sent    uint64
	// timers holds the serial of the one item in the agenda that each timer still stands for.
	timers map[classic.Timer]uint64
	// lastArrival is, for each receiver, when the last message sent to it is due.
	lastArrival []time.Duration
}

// New makes a world and starts its machines.
func New[M classic.Message, P classic.Machine[M]](config Config, newMachine func(classic.Place) P) *World[M, P] {
	w := &World[M, P]{
		config: config, newMachine: newMachine,
		random: rand.New(rand.NewPCG(config.Seed, 1<<63)),
		nodes:  make([]node[P], config.Nodes),
	}
	for id := range w.nodes {
		w.nodes[id].lastArrival = make([]time.Duration, config.Nodes)
		w.start(classic.ID(id))
	}
	return w
}

// Now returns the simulated time.
func (w *World[M, P]) Now() time.Duration { return w.now }

// Trace returns all that has happened. The caller must not change it.
func (w *World[M, P]) Trace() classic.Trace[M] { return w.trace }

// Run lets so much time pass.
func (w *World[M, P]) Run(d time.Duration) {
	w.RunUntil(d, func(classic.Event[M]) bool { return false })
}

// RunUntil shows each new event to stop, and returns true after the first step
// in which stop was satisfied, or false once the time limit has passed.
func (w *World[M, P]) RunUntil(limit time.Duration, stop func(classic.Event[M]) bool) (stopped bool) {
	end := w.now + limit
	for len(w.agenda) > 0 && w.agenda[0].due <= end {
		seen := len(w.trace)
		w.happen(heap.Pop(&w.agenda).(*item[M]))
		for _, event := range w.trace[seen:] {
			stopped = stop(event) || stopped
		}
		if stopped {
			return true
		}
	}
	w.now = end
	return false
}

// Do takes one step of a node's machine, unless the node has crashed. The step
// can be a method expression, such as (*bully.Peer).Elect.
func (w *World[M, P]) Do(id classic.ID, step func(P, *classic.Output[M])) {
	n := &w.nodes[id]
	if n.crashed {
		return
	}
	w.out.Reset()
	step(n.machine, &w.out)
	for _, event := range w.out.Events {
		if event.Kind == classic.Sent {
			n.sent++
			event.Number = n.sent
			w.transmit(id, event)
		}
		w.record(id, event)
	}
	for _, alarm := range w.out.Alarms {
		n.timers[alarm.Timer] = w.schedule(&item[M]{due: w.now + alarm.After, to: id, from: classic.Nobody, timer: alarm.Timer})
	}
}

// Crash stops a node. What it has sent still arrives; what reaches it is lost.
func (w *World[M, P]) Crash(id classic.ID) {
	if !w.nodes[id].crashed {
		w.nodes[id].crashed = true
		w.record(id, classic.Event[M]{Kind: classic.Crashed})
	}
}

// Restart gives a node a new machine, crashing it first if it is running.
func (w *World[M, P]) Restart(id classic.ID) {
	w.Crash(id)
	w.record(id, classic.Event[M]{Kind: classic.Restarted})
	w.start(id)
}

// Partition divides the given nodes from the rest, in place of any earlier
// partition. A message is lost if it falls due while its link is cut.
func (w *World[M, P]) Partition(side ...classic.ID) {
	for id := range w.nodes {
		w.nodes[id].cutOff = false
	}
	for _, id := range side {
		w.nodes[id].cutOff = true
	}
}

// Heal ends the partition.
func (w *World[M, P]) Heal() { w.Partition() }

func (w *World[M, P]) start(id classic.ID) {
	n := &w.nodes[id]
	n.machine, n.crashed = w.newMachine(classic.Place{Self: id, Size: len(w.nodes)}), false
	n.timers = map[classic.Timer]uint64{}
	w.Do(id, P.Start)
}

func (w *World[M, P]) transmit(from classic.ID, sent classic.Event[M]) {
	due := w.now
	if sent.Peer != from {
		if w.random.Float64() < w.config.Loss {
			return
		}
		due += w.config.MinDelay + time.Duration(w.random.Int64N(int64(w.config.MaxDelay-w.config.MinDelay)+1))
	}
	if !w.config.Reorder {
		last := &w.nodes[from].lastArrival[sent.Peer]
		due = max(due, *last)
		*last = due
	}
	w.schedule(&item[M]{due: due, to: sent.Peer, from: from, number: sent.Number, message: sent.Message})
}

func (w *World[M, P]) schedule(it *item[M]) (serial uint64) {
	w.scheduled++
	it.serial = w.scheduled
	heap.Push(&w.agenda, it)
	return it.serial
}

func (w *World[M, P]) happen(it *item[M]) {
	w.now = it.due
	switch n := &w.nodes[it.to]; {
	case it.from == classic.Nobody:
		if n.timers[it.timer] == it.serial {
			w.Do(it.to, func(machine P, out *classic.Output[M]) { machine.Timeout(it.timer, out) })
		}
	case !n.crashed && n.cutOff == w.nodes[it.from].cutOff:
		w.record(it.to, classic.Event[M]{Kind: classic.Received, Peer: it.from, Number: it.number, Message: it.message})
		w.Do(it.to, func(machine P, out *classic.Output[M]) { machine.Receive(it.from, it.message, out) })
	}
}

func (w *World[M, P]) record(id classic.ID, event classic.Event[M]) {
	event.At, event.Node = w.now, id
	w.trace = append(w.trace, event)
}
