package classic

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// An EventKind says what happened, and so which fields of an [Event] count.
type EventKind uint8

const (
	// Sent: Message left for Peer. Number counts the messages that Node has sent.
	Sent EventKind = iota
	// Received: Message came from Peer, with the Number of its Sent event.
	Received
	// Requested: Node asked for the mutex.
	Requested
	// Entered: Node was given the mutex.
	Entered
	// Exited: Node gave the mutex up.
	Exited
	// Followed: Node now takes Peer for the leader.
	Followed
	// Delivered: Message is for Node's application. Peer and Number identify it.
	Delivered
	// Recorded: Node recorded its state for snapshot Number.
	Recorded
	// Crashed: Node stopped.
	Crashed
	// Restarted: Node started again, remembering nothing.
	Restarted
)

// String returns the kind's name in lower case.
func (k EventKind) String() string {
	return [...]string{
		"sent", "received", "requested", "entered", "exited", "followed", "delivered", "recorded", "crashed", "restarted",
	}[k]
}

// An Event is one thing that happened at one node.
type Event[M Message] struct {
	// At is the time since the run began.
	At      time.Duration
	Node    ID
	Peer    ID
	Number  uint64
	Kind    EventKind
	Message M
}

// String describes the event in one line.
func (e Event[M]) String() string {
	text := fmt.Sprintf("%v: %d %v", e.At, e.Node, e.Kind)
	switch e.Kind {
	case Sent:
		return fmt.Sprintf("%s %s to %d", text, e.Message.Kind(), e.Peer)
	case Received, Delivered:
		return fmt.Sprintf("%s %s from %d", text, e.Message.Kind(), e.Peer)
	case Followed:
		return fmt.Sprintf("%s %d", text, e.Peer)
	case Recorded:
		return fmt.Sprintf("%s snapshot %d", text, e.Number)
	default:
		return text
	}
}

// A Trace is the events of a run, in the order in which they happened.
type Trace[M Message] []Event[M]

// Count returns the number of events of a kind.
func (t Trace[M]) Count(kind EventKind) (n int) {
	for i := range t {
		if t[i].Kind == kind {
			n++
		}
	}
	return n
}

// Messages returns how many messages of each kind were sent.
func (t Trace[M]) Messages() map[string]int {
	counts := map[string]int{}
	for i := range t {
		if t[i].Kind == Sent {
			counts[t[i].Message.Kind()]++
		}
	}
	return counts
}

// Without returns a copy that lacks the sending and receiving of one kind of message.
func (t Trace[M]) Without(messageKind string) Trace[M] {
	return slices.DeleteFunc(slices.Clone(t), func(e Event[M]) bool {
		return (e.Kind == Sent || e.Kind == Received) && e.Message.Kind() == messageKind
	})
}

// String lists the events, one to a line.
func (t Trace[M]) String() string {
	var lines strings.Builder
	for _, e := range t {
		fmt.Fprintln(&lines, e)
	}
	return lines.String()
}
