// Package classic defines the state machines that its subpackages implement:
// the textbook algorithms by which peers lock, elect, order messages and take
// snapshots without a coordination service.
//
// A machine has no goroutines, sockets or clock. It is given a message or a
// timeout, and says in an [Output] what should happen next. So the same code
// runs in a simulator (package sim), through every interleaving (package
// explore) and among real processes (package tcp).
package classic

import (
	"iter"
	"slices"
	"time"
)

// An ID names a peer. The peers of a group of N are numbered 0 to N-1.
type ID int

// Nobody stands for the leader while there is none.
const Nobody ID = -1

// A Place tells a machine who it is, and among how many.
type Place struct {
	Self ID
	Size int
}

// All yields every peer in order.
func (p Place) All() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for id := ID(0); int(id) < p.Size && yield(id); id++ {
		}
	}
}

// Others yields every other peer, starting after Self and wrapping round.
func (p Place) Others() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for id := p.After(p.Self); id != p.Self && yield(id); id = p.After(id) {
		}
	}
}

// After returns the peer that follows id, wrapping round.
func (p Place) After(id ID) ID { return (id + 1) % ID(p.Size) }

// A Message is what peers send each other. Nobody may change one after it is
// sent, and package tcp needs encoding/gob to be able to encode it.
type Message interface {
	// Kind names the sort of message, for counts and diagrams.
	Kind() string
}

// A Timer names one of a machine's timers. Negative names are reserved for
// whatever wraps the machine, such as a workload.
type Timer int

// A Machine is one peer's part in an algorithm. Its methods are called one at
// a time, Start first, and must depend on nothing but the calls made so far.
type Machine[M Message] interface {
	Start(out *Output[M])
	Receive(from ID, message M, out *Output[M])
	Timeout(timer Timer, out *Output[M])
}

// A Mutex is a machine that admits one peer at a time.
type Mutex[M Message] interface {
	Machine[M]
	// Acquire asks to enter, which the machine allows by calling
	// [Output.Enter], now or later. It must not be called again until Release.
	Acquire(out *Output[M])
	// Release leaves. It may be called only once after each entry.
	Release(out *Output[M])
}

// An Elector is a machine that chooses a leader.
type Elector[M Message] interface {
	Machine[M]
	// Elect starts an election. Each peer reports the result with [Output.Follow].
	Elect(out *Output[M])
}

// Passive supplies Start and Timeout to a machine that has no use for them.
type Passive[M Message] struct{}

// Start does nothing.
func (Passive[M]) Start(*Output[M]) {}

// Timeout does nothing.
func (Passive[M]) Timeout(Timer, *Output[M]) {}

// An Output collects what a machine wants done after one step.
type Output[M Message] struct {
	// Events are in order. The runner adds their time and node.
	Events []Event[M]
	Alarms []Alarm
}

// An Alarm asks for a call of Timeout, in place of any that is pending for
// the same timer.
type Alarm struct {
	Timer Timer
	After time.Duration
}

// Send sends a message. One that a peer sends to itself is counted like any
// other, but takes no time and is never lost.
func (o *Output[M]) Send(to ID, message M) {
	o.Report(Event[M]{Kind: Sent, Peer: to, Message: message})
}

// SendEach sends a message to each of several peers.
func (o *Output[M]) SendEach(to iter.Seq[ID], message M) {
	for id := range to {
		o.Send(id, message)
	}
}

// SetTimer starts a timer, or restarts it.
func (o *Output[M]) SetTimer(timer Timer, after time.Duration) {
	o.Alarms = append(o.Alarms, Alarm{timer, after})
}

// Enter reports that this peer now holds the mutex.
func (o *Output[M]) Enter() { o.Report(Event[M]{Kind: Entered}) }

// Entered reports whether Enter was called in this step.
func (o *Output[M]) Entered() bool {
	return slices.ContainsFunc(o.Events, func(e Event[M]) bool { return e.Kind == Entered })
}

// Follow reports whom this peer now takes for the leader: itself, another, or [Nobody].
func (o *Output[M]) Follow(leader ID) { o.Report(Event[M]{Kind: Followed, Peer: leader}) }

// Report adds any event.
func (o *Output[M]) Report(event Event[M]) { o.Events = append(o.Events, event) }

// Reset empties the output for another step.
func (o *Output[M]) Reset() { o.Events, o.Alarms = o.Events[:0], o.Alarms[:0] }
