package client

import (
	"errors"
	"fmt"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// The refusals. Each means that the operation changed nothing.
var (
	ErrNoNode                  = znode.ErrNoNode
	ErrNodeExists              = znode.ErrNodeExists
	ErrBadVersion              = znode.ErrBadVersion
	ErrNotEmpty                = znode.ErrNotEmpty
	ErrNoAuth                  = znode.ErrNoAuth
	ErrInvalidACL              = znode.ErrInvalidACL
	ErrBadArguments            = znode.ErrBadArguments
	ErrNoChildrenForEphemerals = znode.ErrNoChildrenForEphemerals
	ErrUnimplemented           = wire.ErrUnimplemented
	ErrQuotaExceeded           = znode.ErrQuotaExceeded
	ErrNoQuorum                = wire.ErrNoQuorum
	ErrReconfigDisabled        = wire.ErrReconfigDisabled
	ErrTooLarge                = errors.New("request is too large")
)

// ErrOutcomeUnknown marks a write that was sent and not answered: it may or may
// not have taken effect. The error also matches the reason, which is
// ErrConnectionLost or the context's error. Any other error from a write means
// that it did not take effect, and never will.
//
// Requests made afterwards are ordered behind the write, so a read settles it.
var ErrOutcomeUnknown = errors.New("outcome unknown")

// ErrConnectionLost is why a request went unanswered. The session may live on.
var ErrConnectionLost = errors.New("connection lost")

// ErrUnreachable means that no server would start or resume the session in time.
var ErrUnreachable = errors.New("no server could be reached")

// The ways in which a session ends. They come from Client.Err, and from every
// call afterwards.
var (
	ErrSessionExpired = errors.New("session expired")
	ErrAuthFailed     = errors.New("authentication failed")
	ErrClosed         = errors.New("client is closed")
)

// An Error is the failure of one operation.
type Error struct {
	Op   string
	Path string // empty if the operation has none
	Err  error
}

func (e *Error) Error() string {
	if e.Path == "" {
		return fmt.Sprintf("%s: %v", e.Op, e.Err)
	}
	return fmt.Sprintf("%s %q: %v", e.Op, e.Path, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// The codes with which ZooKeeper speaks of the session and not of the request.
const (
	codeConnectionLoss   wire.Code = -4
	codeOperationTimeout wire.Code = -7
	codeSessionExpired   wire.Code = -112
	codeSessionMoved     wire.Code = -118
	codeRequestTimeout   wire.Code = -122
)

// connectionFault returns an error if a reply means that the connection is of
// no more use. An expiry is left for the next handshake to confirm.
func connectionFault(reply *wire.Reply) error {
	_, code := failedPart(reply)
	switch code {
	case wire.AuthFailed:
		return ErrAuthFailed
	case wire.AuthRequired:
		return fmt.Errorf("%w: %w", ErrAuthFailed, wire.ErrAuthRequired)
	case codeConnectionLoss, codeOperationTimeout, codeSessionExpired, codeSessionMoved, codeRequestTimeout:
		return code.Err()
	default:
		return nil
	}
}

// failedPart returns the code of a reply, or of the part that failed a multi.
func failedPart(reply *wire.Reply) (index int, code wire.Code) {
	if reply.Opcode == wire.OpMulti {
		for i := range reply.Results {
			if code := reply.Results[i].Code; code != wire.OK {
				return i, code
			}
		}
	}
	return -1, reply.Code
}
