package compare

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/check"
	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/recipes"
	"github.com/coordd/coordd/server"
)

const electionPath = "/election"

// A campaignRunner has every peer stand in an election on the service, and follow its result.
type campaignRunner struct{ recipe }

var serviceElection = campaignRunner{recipe{func(ctx context.Context, c *client.Client, self classic.ID) (grant, error) {
	return recipes.NewElection(c, electionPath).Campaign(ctx, strconv.AppendInt(nil, int64(self), 10))
}, servicePatience}}

// A campaign is a group of candidates. In its trace a peer has entered while it
// leads, and follows whoever it last heard to lead.
type campaign struct {
	*group
	// Whoever leads takes a signal from resign, and does so.
	resign  chan struct{}
	leader  classic.ID
	follows []classic.ID
}

// begin returns once peer 0 leads, all know it, and peer 1 is next in line.
func (r campaignRunner) begin(ctx context.Context, nodes int, sessionTimeout time.Duration) (*campaign, error) {
	g, err := startGroup(ctx, nodes, sessionTimeout, r.patience)
	if err != nil {
		return nil, err
	}
	c := &campaign{g, make(chan struct{}, 1), classic.Nobody, slices.Repeat([]classic.ID{classic.Nobody}, nodes)}
	g.role = func(classic.ID) role { return r.stand(c.resign) }
	for id := range classic.ID(nodes) {
		if g.start(id); id < 2 || int(id) == nodes-1 {
			g.require(c.agreed(peersFrom(0, int(id)+1)))
			g.settle(g.ctx)
		}
	}
	return c, nil
}

// stand campaigns again whenever a term ends.
func (r campaignRunner) stand(resign <-chan struct{}) role {
	return func(ctx context.Context, p *peer, c *client.Client) error {
		var observing sync.WaitGroup
		defer observing.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		observing.Go(func() {
			defer cancel()
			for leader, err := range recipes.NewElection(c, electionPath).Observe(ctx) {
				if err != nil {
					return
				}
				// While nobody leads there is no value.
				if id, err := strconv.Atoi(string(leader.Value)); err == nil {
					p.report(classic.Followed, classic.ID(id))
				}
			}
		})
		for {
			p.report(classic.Requested, 0)
			granted, err := r.acquire(ctx, c, p.id)
			if err != nil {
				return err
			}
			p.use(ctx, granted, func(ctx context.Context) { await(ctx, resign) })
		}
	}
}

// agreed is the goal that one of the peers leads, and all of them follow it.
func (c *campaign) agreed(peers []classic.ID) goal[label] {
	return func(e classic.Event[label]) bool {
		switch e.Kind {
		case classic.Entered:
			c.leader = e.Node
		case classic.Followed:
			c.follows[e.Node] = e.Peer
		case classic.Exited, classic.Crashed:
			if e.Kind == classic.Crashed {
				c.follows[e.Node] = classic.Nobody
			}
			if e.Node == c.leader {
				c.leader = classic.Nobody
			}
		}
		return slices.Contains(peers, c.leader) && !slices.ContainsFunc(peers, func(id classic.ID) bool { return c.follows[id] != c.leader })
	}
}

// agree waits for that goal, unless it is met already.
func (c *campaign) agree(peers []classic.ID) bool {
	met := c.agreed(peers)
	return met(classic.Event[label]{}) || c.reach(met)
}

// replace has the leader resign, and waits until the peers agree on the next.
func (c *campaign) replace(peers []classic.ID) bool {
	c.leader = classic.Nobody
	c.resign <- struct{}{}
	return c.agree(peers)
}

// measure counts from a leader's resigning until all know its successor, and it stands again.
func (r campaignRunner) measure(ctx context.Context, o Options, row *Row) (run, error) {
	// A thousand clients that start together can keep each other waiting for seconds.
	c, err := r.begin(ctx, o.Nodes, server.DefaultMaxSessionTimeout)
	if err != nil {
		return run{}, err
	}
	before, from := c.settle(c.ctx), time.Since(c.began)
	row.Election = &ElectionFigures{Leader: classic.Nobody}
	finished := c.replace(peersFrom(0, o.Nodes))
	if finished {
		row.Election.Leader, row.Election.Time = c.leader, millis(c.Trace()[c.followed-1].At-from)
	}
	row.Election.Time = o.shown(row.Election.Time)
	c.settle(c.ctx)
	row.countTraffic(o, c.since(before), 1)
	return c.judge(finished)
}

// suffer has the ensemble's leader share each fault but the crash of the peers' own.
func (r campaignRunner) suffer(ctx context.Context, o Options, fault string, _ int) (run, error) {
	c, err := r.begin(ctx, o.Nodes, trialSession)
	if err != nil {
		return run{}, err
	}
	// On a busy machine, even peer 0's short session may have run out by now.
	all := peersFrom(int(max(0, c.leader)), o.Nodes)
	var finished bool
	switch fault {
	case electionCrash:
		c.Crash(all[1])
		c.crashMembers(1)
		finished = c.replace(slices.Delete(all, 1, 2))
	case leaderCrash:
		c.Crash(all[0])
		finished = c.agree(all[1:])
	case restart:
		c.Crash(all[0])
		restartMember := c.crashMembers(1)
		finished = c.agree(all[1:])
		restartMember()
		c.Restart(all[0])
		finished = finished && c.reach(c.agreed(all))
	case partition:
		c.Partition(all[:minoritySize(o.Nodes)]...)
		finished = c.agree(all[minoritySize(o.Nodes):])
	}
	return c.judge(finished)
}

// judge ends the run.
func (c *campaign) judge(finished bool) (run, error) {
	trace, err := c.close()
	// A diagram shows a peer as leading while it follows itself.
	var terms classic.Trace[label]
	for _, e := range trace {
		if e.Kind == classic.Entered {
			e.Kind, e.Peer = classic.Followed, e.Node
		} else if e.Kind == classic.Followed {
			continue
		}
		terms = append(terms, e)
	}
	return run{judge(check.Exclusion(trace) != nil, finished), drawClients(terms, len(c.peers))}.showing(c.split), err
}
