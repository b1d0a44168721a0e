package servertest

import (
	"fmt"
	"slices"

	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/session"
)

// ExpireSession ends a session as if its timeout had passed, and waits until
// its ephemeral nodes are gone from every member that runs and is not isolated.
// Unlike a real expiry it comes without warning, so for a moment the client
// still believes that it holds its locks.
func (e *Ensemble) ExpireSession(id session.ID) error {
	knows := func(s *server.Server) bool { return s.HasSession(id) }
	var through []*server.Server
	return await(fmt.Sprintf("session %v to expire", id), func() bool {
		reachable := e.reachable()
		i := slices.IndexFunc(reachable, knows)
		if i >= 0 && !slices.Contains(through, reachable[i]) {
			through = append(through, reachable[i])
			reachable[i].ExpireSession(id)
		}
		return i < 0 && len(reachable) > 0
	})
}

// DropConnection closes a session's connection, and reports whether it had one.
// The session lives on, and its client will reconnect.
func (e *Ensemble) DropConnection(id session.ID) (dropped bool) {
	for _, m := range e.members {
		if s := m.running(); s != nil && s.DropConnection(id) {
			dropped = true
		}
	}
	return dropped
}

func (e *Ensemble) reachable() (servers []*server.Server) {
	for i, m := range e.members {
		if s := m.running(); s != nil && !e.network.isolated(i) {
			servers = append(servers, s)
		}
	}
	return servers
}

func (m *member) running() *server.Server {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.server
}
