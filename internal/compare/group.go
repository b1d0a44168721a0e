package compare

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/server/servertest"
)

const members = 3

// A group is to real clients of a real ensemble what a simulation is to
// machines. Its trace has no messages, which the meter counts instead. One
// goroutine drives it, and after an error nothing is waited for.
type group struct {
	meter
	ensemble       *servertest.Ensemble
	sessionTimeout time.Duration
	// patience is how long nothing may happen before a run has stalled.
	patience time.Duration
	// role returns what a peer does, each time that it starts.
	role func(classic.ID) role

	// The cause of ctx is the first error.
	ctx     context.Context
	fail    context.CancelCauseFunc
	running sync.WaitGroup
	began   time.Time
	// followed is how much of the trace reach has shown to goals.
	followed int
	grew     chan struct{}
	split    split

	mu    sync.Mutex
	peers []*peer
	trace classic.Trace[label]
}

func startGroup(ctx context.Context, nodes int, sessionTimeout, patience time.Duration) (g *group, err error) {
	g = &group{sessionTimeout: sessionTimeout, patience: patience, peers: make([]*peer, nodes), grew: make(chan struct{}, 1)}
	g.ensemble, err = servertest.Start(servertest.Options{Voters: members, Configure: func(_ int, cfg *server.Config) {
		dial := cfg.DialPeer
		cfg.MinSessionTimeout = sessionTimeout
		cfg.DialPeer = func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := dial(ctx, address)
			if err != nil {
				return nil, err
			}
			return g.memberLink(conn), nil
		}
	}})
	if err != nil {
		return nil, err
	}
	g.ctx, g.fail = context.WithCancelCause(ctx)
	g.began = time.Now()
	return g, nil
}

// close ends the run, and returns its trace up to now and its first error.
func (g *group) close() (classic.Trace[label], error) {
	trace, err := g.Trace(), context.Cause(g.ctx)
	g.fail(nil)
	g.running.Wait()
	return trace, cmp.Or(err, g.ensemble.Close())
}

func (g *group) check(err error) {
	if err != nil {
		g.fail(err)
	}
}

func (g *group) Trace() classic.Trace[label] {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clip(g.trace)
}

// record needs mu.
func (g *group) record(node classic.ID, kind classic.EventKind, other classic.ID) {
	if g.trace = append(g.trace, classic.Event[label]{At: time.Since(g.began), Node: node, Kind: kind, Peer: other}); len(g.trace) > maxEvents {
		g.fail(errTooLong)
	}
	select {
	case g.grew <- struct{}{}:
	default:
	}
}

// reach waits until the goal is met, or the run stalls. Peers that only ask, as
// they do again in each new session, make no progress.
func (g *group) reach(met goal[label]) bool { return g.reachWith(g.patience, met) }

func (g *group) reachWith(patience time.Duration, met goal[label]) bool {
	stalled := time.NewTimer(patience)
	defer stalled.Stop()
	for {
		for _, e := range g.Trace()[g.followed:] {
			if g.followed++; met(e) {
				return true
			}
			if e.Kind != classic.Requested {
				stalled.Reset(patience)
			}
		}
		select {
		case <-g.grew:
		case <-stalled.C:
			return false
		case <-g.ctx.Done():
			return false
		}
	}
}

// require is reach for the steps that prepare a run.
func (g *group) require(met goal[label]) {
	if !g.reachWith(servicePatience, met) {
		g.fail(errors.New("the peers stalled before the run could begin"))
	}
}

// Crash leaves the peer's session to expire.
func (g *group) Crash(id classic.ID) {
	p := g.peers[id]
	if p.ctx.Err() != nil {
		return
	}
	g.mu.Lock()
	g.record(id, classic.Crashed, 0)
	p.crashed, p.holding = true, nil
	g.mu.Unlock()
	p.confine(nil)
	p.stop()
}

// Restart gives the peer a new session, which knows nothing of its last.
func (g *group) Restart(id classic.ID) {
	g.Crash(id)
	g.peers[id].report(classic.Restarted, 0)
	g.start(id)
}

// Partition cuts off the given peers, and the ensemble's leader with them.
func (g *group) Partition(side ...classic.ID) {
	leader, addresses := g.leader(), g.ensemble.Addrs()
	g.split = split{time.Since(g.began), side}
	g.ensemble.Isolate(leader)
	for id, p := range g.peers {
		if slices.Contains(side, classic.ID(id)) {
			p.confine(addresses[leader : leader+1])
		} else {
			p.confine(slices.Concat(addresses[:leader], addresses[leader+1:]))
		}
	}
}

func (g *group) leader() int {
	leader, err := g.ensemble.Leader()
	g.check(err)
	return leader
}

// crashMembers stops so many, the leader first, and returns what restarts them
// from their disks. They are cut off beforehand, so that none can hand over.
func (g *group) crashMembers(count int) (restart func()) {
	leader := g.leader()
	var stopping sync.WaitGroup
	for i := range count {
		g.ensemble.Isolate((leader + i) % members)
	}
	for i := range count {
		stopping.Go(func() { g.check(g.ensemble.Stop((leader + i) % members)) })
	}
	g.running.Go(stopping.Wait)
	return func() {
		stopping.Wait()
		g.ensemble.Heal()
		for i := range count {
			g.check(g.ensemble.Restart((leader + i) % members))
		}
	}
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
