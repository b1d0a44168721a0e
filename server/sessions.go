package server

import (
	"errors"

	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/session"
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
