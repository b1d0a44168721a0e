// Package history records what clients sent and saw, frame by frame, and checks
// it against the promises of docs/guarantees.md.
//
// Every write outside the registers also appends its own name to a journal of
// sequential nodes, in the same transaction. The final tree therefore says which
// writes were applied and at which zxids, even those that were never answered.
// From that a model rebuilds every state that the tree has been in, so each reply
// and each watch event has exactly one right value. The registers get plain
// writes, and are judged without zxids, by a search for a linearization.
//
// A time is taken before a request is sent and after a reply has arrived. A
// delay in the recording process can thus hide a violation, but not feign one.
package history

import (
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// A Time is a reading of the recording process's monotonic clock. Zero is never.
type Time = time.Duration

// A History is one run. Each Session is recorded by one goroutine, and all of
// them must have finished before Check.
type History struct {
	// Initial is the tree before the first Session.
	Initial Tree
	// Final is each member's tree after every Session has ended.
	Final []Tree

	began time.Time

	mu       sync.Mutex
	Sessions []*Session
	Grants   []Grant
}

// A Session is one session, or the attempts to open one.
type Session struct {
	ID      session.ID
	Timeout time.Duration
	Conns   []*Conn
	// Refused is when a handshake was answered with "expired".
	Refused Time

	recorder
}

// A Conn is one attempt to connect, and what followed.
type Conn struct {
	Member int
	// Opened is zero unless the handshake was accepted.
	Dialled, Opened, Closed Time
	Ops                     []*Op
	// LastEvents arrived after the last reply.
	LastEvents []wire.Event
	Ending     Ending
	// Cause is the error that ended it, if any.
	Cause string
	// Disturbed is set if the member, or the way to it, met with something
	// that may close connections.
	Disturbed bool
}

// An Ending says why a connection ended.
type Ending int

const (
	// Left is a connection that the client closed.
	Left Ending = iota
	// Dropped is one that the other side closed or refused.
	Dropped
	// Hung is one that was neither answered nor closed for 30 seconds.
	Hung
	// Garbled is one on which a frame was not the answer to the oldest request.
	Garbled
)

// An Op is a request and its outcome.
type Op struct {
	Request        wire.Request
	Sent, Answered Time
	// Reply is nil if the outcome is unknown.
	Reply *wire.Reply
	// Events arrived between the previous reply and this one.
	Events []wire.Event
}

// Now reads the history's clock.
func (h *History) Now() Time { return time.Since(h.began) }

// Ops yields every request with its session, each session's in the order sent.
func (h *History) Ops() iter.Seq2[*Session, *Op] {
	return func(yield func(*Session, *Op) bool) {
		for _, s := range h.Sessions {
			for op := range s.ops() {
				if !yield(s, op) {
					return
				}
			}
		}
	}
}

func (s *Session) ops() iter.Seq[*Op] {
	return func(yield func(*Op) bool) {
		for _, c := range s.Conns {
			for _, op := range c.Ops {
				if !yield(op) {
					return
				}
			}
		}
	}
}

// shown returns the zxid of the state that the op's reply shows, if it shows one.
func (op *Op) shown() (_ znode.Zxid, ok bool) {
	if op.Reply == nil || op.Request.Opcode == wire.OpPing {
		return 0, false
	}
	return op.Reply.Zxid, true
}

// Writes reports whether the request can change the tree.
func (op *Op) Writes() bool {
	opcode := op.Request.Opcode
	return opcode == wire.OpMulti || opcode == wire.OpCreate2 || opcode == wire.OpSetData
}

// Succeeded reports whether the request was answered, and without an error.
func (op *Op) Succeeded() bool {
	return op.Reply != nil && op.Reply.Code == wire.OK &&
		(len(op.Reply.Results) == 0 || op.Reply.Results[0].Opcode != wire.OpError)
}

func (op *Op) String() string {
	what := fmt.Sprintf("opcode %d on %q", op.Request.Opcode, op.Request.Path)
	if name := op.journalName(); name != "" {
		what = "write " + name
	}
	if op.Reply == nil {
		return fmt.Sprintf("%s (sent at %v, unanswered)", what, op.Sent)
	}
	return fmt.Sprintf("%s (sent at %v, answered at %v with zxid %v)", what, op.Sent, op.Answered, op.Reply.Zxid)
}
