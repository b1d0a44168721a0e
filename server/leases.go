package server

import (
	"errors"
	"iter"
	"math"
	"time"

	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/session"
)

const (
	// tick is how often connections and leases are looked at.
	tick = 50 * time.Millisecond
	// A read renews a session only at the next tick, so the leader waits this
	// much longer than a session's timeout for a renewal that is on its way.
	expiryGrace = 2 * tick
	// Time beyond this between two ticks is time in which the leader was not
	// running, and could not hear from anyone.
	longestTick = 500 * time.Millisecond
	// reapBytes bounds the commands of one tick; the rest wait for the next.
	reapBytes = 512 << 10
)

// ticks yields the time at every tick until the server stops.
func (s *Server) ticks() iter.Seq[session.Instant] {
	return func(yield func(session.Instant) bool) {
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		for {
			select {
			case <-s.ctx.Done():
				return
			case <-ticker.C:
			}
			if !yield(now()) {
				return
			}
		}
	}
}

var errHeldBack = errors.New("the connection could not be read for half its session's timeout")

// tendConnections renews the sessions that only read, and closes a connection
// whose session is in danger, so that a lock's holder hears of it in time. It
// does without the replica's lock, in case that is what is holding things up.
func (s *Server) tendConnections() {
	for now := range s.ticks() {
		unconfirmed, readOnly := s.node.Unconfirmed(), s.readOnly()
		for c := range s.replica.allConns() {
			switch {
			case c.readOnly:
				c.tendReadOnly(readOnly, now)
			case unconfirmed > c.patience():
				c.close(errNoLeader)
			case !c.established.Load():
			case c.blocksIntake(now):
				c.close(errSlowSender)
			case c.heldBack.Load() && now > session.Instant(c.lastActive.Load()).Add(c.timeout/2):
				c.close(errHeldBack)
			case now > session.Instant(c.lastRenewal.Load()).Add(c.timeout/10):
				c.renew()
			}
		}
	}
}

// reap has the leader propose the end of lapsed sessions, expired TTL nodes
// and emptied containers. The state machine checks each again.
func (s *Server) reap() {
	r := reaper{containerSweep: s.cfg.ContainerSweep}
	for range s.ticks() {
		term, leading := s.node.Leading()
		if !leading {
			continue
		}
		s.replica.mu.Lock()
		commands := r.decide(s.replica.machine, term, now())
		s.replica.mu.Unlock()
		if len(commands) > 0 && s.node.Propose(s.ctx, commands) != nil {
			return
		}
	}
}

type reaper struct {
	containerSweep time.Duration

	term                    uint64
	lastRun, nextContainers session.Instant
}

func (r *reaper) decide(machine *state.Machine, term uint64, now session.Instant) (commands []byte) {
	// Nobody is to blame for not renewing while there was no leader to renew with.
	if term != r.term {
		machine.Sessions.Postpone(math.MaxInt64, now)
	} else if lost := time.Duration(now-r.lastRun) - longestTick; lost > 0 {
		machine.Sessions.Postpone(lost, now)
	}
	if r.term == 0 {
		r.nextContainers = now.Add(r.containerSweep)
	}
	r.term, r.lastRun = term, now

	for lapsed := range machine.Sessions.Lapsed(now.Add(-expiryGrace), time.Second) {
		expire := state.Command{Kind: state.Expire, Session: lapsed.ID, Renewals: lapsed.Renewals, Term: term}
		if commands = expire.Append(commands); len(commands) >= reapBytes {
			return commands
		}
	}
	sweep := func(paths iter.Seq[string]) (finished bool) {
		for path := range paths {
			if len(commands) >= reapBytes {
				return false
			}
			commands = (&state.Command{Kind: state.Sweep, Path: path}).Append(commands)
		}
		return true
	}
	if now >= r.nextContainers && sweep(machine.Tree.EmptiedContainers()) {
		r.nextContainers = now.Add(r.containerSweep)
	}
	sweep(machine.Tree.ExpiredTTLs(time.Now().UnixMilli()))
	return commands
}
