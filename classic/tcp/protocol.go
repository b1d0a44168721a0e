package tcp

import (
	"time"

	"github.com/coordd/coordd/classic"
)

// Each connection carries one peer's messages to another, in encoding/gob. The
// dialler sends a hello, an empty frame to show that both ends agree on its
// type, and then frames. The listener sends a welcome, and then now and again
// the sequence number up to which it has received.

const (
	protocolVersion = 1

	// acknowledgeEvery trades the sender's memory against system calls.
	acknowledgeEvery = 64
	// maxBacklog is how many messages may wait for one peer before it is taken to have crashed.
	maxBacklog = 1 << 20

	handshakeTimeout = 5 * time.Second
	firstRedial      = 5 * time.Millisecond
	longestRedial    = time.Second
	// flushTimeout is how long Close waits for peers to take the last messages.
	flushTimeout = time.Second
)

// A group is what all its peers must have in common.
type group struct {
	Protocol      int
	MessageType   string
	Size          int
	AllowRestarts bool
}

type hello struct {
	Group    group
	From, To classic.ID
	// Incarnation is random, and different each time a peer starts.
	Incarnation uint64
}

type welcome struct {
	// Refusal, unless empty, says why the connection is about to close.
	Refusal     string
	Incarnation uint64
	Received    uint64
}

type frame[M classic.Message] struct {
	// Sequence counts the messages on this link, and Number all of the sender's.
	Sequence, Number uint64
	Message          M
	// Last, with no message, asks the listener to acknowledge all, and close.
	Last bool
}
