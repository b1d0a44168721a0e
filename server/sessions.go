package server

import (
	"errors"
	"log/slog"
	"time"

	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

var errDropped = errors.New("the connection was dropped on request")

// HasSession reports whether this member knows the session to be alive.
func (s *Server) HasSession(id session.ID) bool {
	s.replica.mu.RLock()
	defer s.replica.mu.RUnlock()
	return s.replica.machine.Sessions.Get(id) != nil
}

// ExpireSession proposes that a session end now, and does not wait for that.
// It breaks the session's lease: the client finds out only afterwards.
func (s *Server) ExpireSession(id session.ID) {
	s.node.ProposeNow((&state.Command{Kind: state.Expire, Session: id, Term: state.AnyTerm}).Append(nil))
}

// DropConnection closes a session's connection, if this member has it, and
// reports whether it did. The session lives on.
func (s *Server) DropConnection(id session.ID) (dropped bool) {
	for c := range s.replica.allConns() {
		if c.established.Load() && c.session == id {
			c.close(errDropped)
			dropped = true
		}
	}
	return dropped
}

// An expiry is what the log says of one, once the replica's lock is released.
type expiry struct {
	session    session.ID
	timeout    time.Duration
	requested  bool
	ephemerals int
	firstPath  string
}

func expiryOf(outcome *state.Outcome) expiry {
	e := expiry{session: outcome.Command.Session, timeout: outcome.Timeout, requested: outcome.Command.Term == state.AnyTerm}
	for _, change := range outcome.Changes {
		if change.Type == znode.Deleted {
			if e.ephemerals++; e.ephemerals == 1 {
				e.firstPath = change.Path
			}
		}
	}
	return e
}

func (e expiry) explain(log *slog.Logger) {
	reason := "no request or ping reached the leader within its timeout"
	if e.requested {
		reason = "ExpireSession was called"
	}
	details := []any{"session", e.session.String(), "reason", reason, "timeout", e.timeout.String(), "ephemerals", e.ephemerals}
	if e.ephemerals > 0 {
		details = append(details, "first", e.firstPath)
	}
	log.Info("session expired", details...)
}
