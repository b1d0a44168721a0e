package compare

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/check"
	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/recipes"
)

const lockPath = "/lock"

// A lockRunner has each peer use a lock on the service, through a client of its own.
type lockRunner struct{ recipe }

var (
	fairLock = lockRunner{recipe{func(ctx context.Context, c *client.Client, _ classic.ID) (grant, error) {
		return recipes.NewLock(c, lockPath).Lock(ctx)
	}, servicePatience}}
	simpleLock = lockRunner{recipe{func(ctx context.Context, c *client.Client, _ classic.ID) (grant, error) {
		return recipes.NewSimpleLock(c, lockPath).Lock(ctx)
	}, servicePatience}}
)

// contend makes so many entries, however many sessions that takes. It tells
// think and hold how many it has made.
func (r lockRunner) contend(entries int, think, hold func(ctx context.Context, made int)) role {
	made := 0
	return func(ctx context.Context, p *peer, c *client.Client) error {
		for made < entries {
			think(ctx, made)
			p.report(classic.Requested, 0)
			granted, err := r.acquire(ctx, c, p.id)
			if err != nil {
				return err
			}
			if p.use(ctx, granted, func(ctx context.Context) { hold(ctx, made) }) {
				made++
			}
		}
		<-ctx.Done()
		return nil
	}
}

func (r lockRunner) measure(ctx context.Context, o Options, row *Row) (run, error) {
	g, err := startGroup(ctx, o.Nodes, measuredSession, r.patience+2*o.Think+o.Hold)
	if err != nil {
		return run{}, err
	}
	// Each enters once beforehand, so that sessions and directories are not counted.
	begin := make(chan struct{})
	g.role = func(id classic.ID) role {
		entries, random := 1, rand.NewPCG(^o.Seed, uint64(id))
		if int(id) >= o.Nodes-o.contenders() {
			entries += o.Entries
		}
		return r.contend(entries, func(ctx context.Context, made int) {
			if made > 0 {
				await(ctx, begin)
				pause(ctx, time.Duration(random.Uint64()%uint64(2*o.Think+1)))
			}
		}, func(ctx context.Context, made int) {
			if made > 0 {
				pause(ctx, o.Hold)
			}
		})
	}
	for id := range classic.ID(o.Nodes) {
		g.start(id)
		g.require(count[label](classic.Exited, 1))
	}

	before, first, wanted := g.settle(g.ctx), g.followed, o.contenders()*o.Entries
	close(begin)
	finished := g.reach(count[label](classic.Exited, wanted))
	after := g.settle(g.ctx)
	spent := g.since(before)
	var idle traffic
	// Each client pings once in this time.
	const idleSpan = measuredSession / 4
	idleFrom := time.Now()
	if !o.skipIdle && pause(g.ctx, idleSpan) {
		idle = g.since(after)
	}
	idleSeconds := time.Since(idleFrom).Seconds()

	trace, err := g.close()
	if err != nil {
		return run{}, err
	}
	trace = fromZero(trace[first:])
	entries := check.Entries(trace)
	row.countTraffic(o, spent, len(entries))
	row.Mutex = summarise(entries)
	row.Mutex.MeanWait, row.Mutex.MeanHandOff = o.shown(row.Mutex.MeanWait), o.shown(row.Mutex.MeanHandOff)
	row.Mutex.IdleMessagesPerSecond = float64(idle.work()+idle.pings) / idleSeconds
	row.Ensemble.IdleReplicationPerSecond = float64(idle.replication) / idleSeconds
	return run{judge(check.Exclusion(trace) != nil, finished), drawClients(trace, o.Nodes)}, nil
}

// fromZero returns a copy whose time counts from its first event.
func fromZero(trace classic.Trace[label]) classic.Trace[label] {
	shifted := slices.Clone(trace)
	for i := range shifted {
		shifted[i].At -= trace[0].At
	}
	return shifted
}

// suffer keeps the holder in for a session's timeout after the fault, so that a
// second would overlap it. Where the fault could strike the peer 0 of a central
// mutex, it strikes the ensemble too.
func (r lockRunner) suffer(ctx context.Context, o Options, fault string, trial int) (run, error) {
	g, err := startGroup(ctx, o.Nodes, trialSession, r.patience)
	if err != nil {
		return run{}, err
	}
	t, leave := newMutexTrial[label](o, fault, trial), make(chan struct{})
	g.role = func(id classic.ID) role {
		return r.contend(t.owed[id], func(context.Context, int) {}, func(ctx context.Context, _ int) {
			await(ctx, leave)
			pause(ctx, 2*time.Millisecond)
		})
	}
	asking := 0
	for id := range classic.ID(o.Nodes) {
		g.start(id)
		asking += min(1, t.owed[id])
	}
	g.require(t.following(both(count[label](classic.Requested, asking), count[label](classic.Entered, 1))))
	g.settle(g.ctx)

	t.strike(g, fault, trial)
	defer time.AfterFunc(trialSession, func() { close(leave) }).Stop()
	switch fault {
	case idleCrash:
		g.crashMembers(1)
	case restart:
		g.crashMembers(1)()
	case massRestart:
		g.crashMembers(members/2 + 1)()
	}
	finished := t.allServed() || g.reach(t.following(func(classic.Event[label]) bool { return t.allServed() }))
	trace, err := g.close()
	return run{judge(check.Exclusion(trace) != nil, finished), drawClients(trace, o.Nodes)}.showing(g.split), err
}

// both is for goals that stay met.
func both[M classic.Message](a, b goal[M]) goal[M] {
	return func(e classic.Event[M]) bool {
		first, second := a(e), b(e)
		return first && second
	}
}
