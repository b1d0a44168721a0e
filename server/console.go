package server

import (
	"net/http"
	"time"

	"github.com/coordd/coordd/internal/console"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/watch"
	"github.com/coordd/coordd/znode"
)

// sessionsPerTurn is how many sessions are listed before writes get their turn.
const sessionsPerTurn = 1024

// A consoleSource is a Server as a console.Source. However large the state, it
// holds the replica's lock only for a bounded amount of work.
type consoleSource struct{ monitor }

func (s *Server) console(asker *znode.Caller) http.Handler {
	return console.New(consoleSource{monitor{s}}, asker)
}

func (s consoleSource) Freeze() (znode.View, znode.Zxid) {
	r := s.replica
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.machine.Tree.Freeze(), r.machine.Zxid()
}

func (s consoleSource) SessionIDs() (ids []session.ID) {
	r := s.replica
	r.mu.RLock()
	defer r.mu.RUnlock()
	for id := range r.machine.Sessions.IDs() {
		if ids = append(ids, id); len(ids)%sessionsPerTurn == 0 {
			r.mu.RUnlock()
			r.mu.RLock()
		}
	}
	return ids
}

func (s consoleSource) Session(id session.ID, asker *znode.Caller, room int) (found console.Session, ok bool) {
	r := s.replica
	r.mu.RLock()
	defer r.mu.RUnlock()
	lease := r.machine.Sessions.Get(id)
	if lease == nil {
		return found, false
	}
	found.Timeout, found.Left = lease.Timeout, time.Duration(lease.Deadline()-now())
	c := r.conns[lease.Owner]
	if c == nil {
		return found, true
	}
	r.watching.Lock()
	defer r.watching.Unlock()
	paths, count := r.watches.Paths(c)
	found.Client, found.WatchCount = addrPort(c.socket.RemoteAddr()), count
	for path := range paths {
		if room -= watch.Weight(path); room < 0 {
			break
		}
		if discoverable(r.machine.Tree, path, asker) {
			found.Watches = append(found.Watches, console.Watch{Path: path, Mode: r.watches.Modes(c, path)})
		}
	}
	return found, true
}
