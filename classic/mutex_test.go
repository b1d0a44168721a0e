package classic_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/central"
	"github.com/coordd/coordd/classic/check"
	"github.com/coordd/coordd/classic/explore"
	"github.com/coordd/coordd/classic/lamportmutex"
	"github.com/coordd/coordd/classic/ricart"
	"github.com/coordd/coordd/classic/ricarttoken"
	"github.com/coordd/coordd/classic/sim"
	"github.com/coordd/coordd/classic/tokenring"
	"github.com/coordd/coordd/classic/voting"
	"github.com/coordd/coordd/classic/workload"
)

// A mutex is an algorithm with what is claimed for it.
type mutex[M classic.Message] struct {
	new func(classic.Place) classic.Mutex[M]
	// needsOrder is whether links must keep order.
	needsOrder bool
	// cost checks the messages of a run in which every request was served.
	cost func(trace classic.Trace[M], nodes int) error
}

var (
	lamportMutex = mutex[lamportmutex.Message]{
		new:        func(p classic.Place) classic.Mutex[lamportmutex.Message] { return lamportmutex.New(p) },
		needsOrder: true,
		cost:       perEntry[lamportmutex.Message](func(n int) int { return 3 * (n - 1) }),
	}
	centralMutex = mutex[central.Message]{
		new:  func(p classic.Place) classic.Mutex[central.Message] { return central.New(p) },
		cost: perEntry[central.Message](func(int) int { return 3 }),
	}
	ricartMutex = mutex[ricart.Message]{
		new:  func(p classic.Place) classic.Mutex[ricart.Message] { return ricart.New(p) },
		cost: perEntry[ricart.Message](func(n int) int { return 2 * (n - 1) }),
	}
	tokenMutex = mutex[ricarttoken.Message]{
		new:  func(p classic.Place) classic.Mutex[ricarttoken.Message] { return ricarttoken.New(p) },
		cost: tokenCost,
	}
	ringMutex = mutex[tokenring.Message]{
		new: func(p classic.Place) classic.Mutex[tokenring.Message] {
			return tokenring.Config{Timeout: 3 * maxDelay}.New(p)
		},
		cost: ringCost,
	}
	votingMutex = votingWith(voting.Config{Timeout: 3 * maxDelay, Backoff: 2 * maxDelay})
)

func votingWith(config voting.Config) mutex[voting.Message] {
	return mutex[voting.Message]{
		new:  func(p classic.Place) classic.Mutex[voting.Message] { return config.New(p) },
		cost: votingCost,
	}
}

func perEntry[M classic.Message](formula func(nodes int) int) func(classic.Trace[M], int) error {
	return func(trace classic.Trace[M], nodes int) error {
		return wantEqual("messages", trace.Count(classic.Sent), formula(nodes)*trace.Count(classic.Entered))
	}
}

// tokenCost wants N messages for each request made without the token, and no others.
func tokenCost(trace classic.Trace[ricarttoken.Message], nodes int) error {
	holder, want := classic.ID(0), 0
	for _, e := range trace {
		switch token := e.Message.Kind() == "token"; {
		case e.Kind == classic.Sent && token:
			holder = classic.Nobody
		case e.Kind == classic.Received && token:
			holder = e.Node
		case e.Kind == classic.Requested && e.Node != holder:
			want += nodes
		}
	}
	return wantEqual("messages", trace.Count(classic.Sent), want)
}

// ringCost wants the token to visit at most N-1 others while a peer waits.
func ringCost(trace classic.Trace[tokenring.Message], nodes int) error {
	visits, visitsAtRequest := 0, map[classic.ID]int{}
	for _, e := range trace {
		switch {
		case e.Kind == classic.Requested:
			visitsAtRequest[e.Node] = visits
		case e.Kind == classic.Received && e.Message == tokenring.Token:
			if since, waiting := visitsAtRequest[e.Node]; waiting {
				if err := wantAtMost("hops waited", visits-since, nodes-1); err != nil {
					return err
				}
			}
			visits++
		case e.Kind == classic.Entered:
			delete(visitsAtRequest, e.Node)
		}
	}
	return nil
}

// votingCost wants every attempt to ask all, every request answered, and every vote handed back.
func votingCost(trace classic.Trace[voting.Message], nodes int) error {
	sent := trace.Messages()
	return errors.Join(
		wantEqual("requests beyond whole attempts", sent["request"]%nodes, 0),
		wantEqual("answers", sent["grant"]+sent["deny"], sent["request"]),
		wantEqual("releases", sent["release"], sent["grant"]),
		wantAtMost("votes needed", trace.Count(classic.Entered)*(nodes/2+1), sent["grant"]),
	)
}

// contending makes every node but the idle ones use the mutex.
func (m mutex[M]) contending(c workload.Contention, idle ...classic.ID) func(classic.Place) classic.Machine[M] {
	return func(p classic.Place) classic.Machine[M] {
		if slices.Contains(idle, p.Self) {
			return m.new(p)
		}
		return workload.Contend(m.new(p), p.Self, c)
	}
}

func (s scenario) contention() workload.Contention {
	return workload.Contention{Entries: 1 + s.IntN(3), Think: time.Duration(s.IntN(3)) * s.upTo(10*ms), Hold: s.upTo(6 * ms), Seed: s.Seed}
}

// served checks a run that should have had so many entries.
func (m mutex[M]) served(trace classic.Trace[M], nodes, entries int) error {
	if err := check.Exclusion(trace); err != nil {
		return err
	}
	if waiting := check.Waiting(trace); len(waiting) > 0 {
		return fmt.Errorf("%v starved", waiting)
	}
	return errors.Join(wantEqual("entries", trace.Count(classic.Exited), entries), m.cost(trace, nodes))
}

func (m mutex[M]) works(s scenario) error {
	s.Reorder = !m.needsOrder && s.IntN(2) == 0
	c := s.contention()
	world := sim.New(s.Config, m.contending(c))
	world.RunUntil(20*time.Second, countdown[M](classic.Exited, s.Nodes*c.Entries))
	world.Run(4 * maxDelay)
	return m.served(world.Trace(), s.Nodes, s.Nodes*c.Entries)
}

// staysSafe allows stalls, which loss, crashes and partitions cause, but not two holders.
func (m mutex[M]) staysSafe(s scenario) error {
	// A lost message breaks a link's order as well.
	if !m.needsOrder {
		s.Reorder, s.Loss = s.IntN(2) == 0, s.Float64()/10
	}
	world := sim.New(s.Config, m.contending(s.contention()))
	for range 3 {
		world.Run(s.upTo(20 * ms))
		switch fault := s.IntN(3); {
		case fault == 0:
			world.Crash(s.anyNode())
		case fault == 1 && !m.needsOrder:
			world.Partition(s.anyNode(), s.anyNode())
		default:
			world.Heal()
		}
	}
	world.Run(50 * ms)
	return check.Exclusion(world.Trace())
}

func (m mutex[M]) exploration(c workload.Contention, idle ...classic.ID) explore.Config[M] {
	return explore.Config[M]{
		Nodes: 3, New: m.contending(c, idle...), Reorder: !m.needsOrder,
		Always:  check.Exclusion[M],
		Finally: func(trace classic.Trace[M]) error { return m.served(trace, 3, (3-len(idle))*c.Entries) },
	}
}

func (m mutex[M]) test(t *testing.T) {
	t.Run("is safe, live and costs what it should", func(t *testing.T) { forSeeds(t, m.works) })
	t.Run("stays safe under faults", func(t *testing.T) { forSeeds(t, m.staysSafe) })
	t.Run("over TCP", func(t *testing.T) {
		const nodes, entries = 4, 10
		trace := overTCP(t, nodes, m.contending(workload.Contention{Entries: entries, Think: ms / 2, Hold: ms / 10}), classic.Exited, nodes*entries)
		if err := errors.Join(check.Exclusion(trace), wantEqual("entries", trace.Count(classic.Entered), nodes*entries)); err != nil {
			t.Error(err)
		}
	})
}

// With no time to think or hold, each request and release can come at any point of a run.
var (
	once  = workload.Contention{Entries: 1}
	twice = workload.Contention{Entries: 2}
)

func TestLamportMutex(t *testing.T) {
	t.Parallel()
	lamportMutex.test(t)
	t.Run("every interleaving", func(t *testing.T) { exhaust(t, lamportMutex.exploration(once)) })
	t.Run("serves requests in the order of their stamps", func(t *testing.T) {
		forSeeds(t, inStampOrder(lamportMutex, func(m lamportmutex.Message) uint64 { return uint64(m.Time) }))
	})
	t.Run("needs its links to keep order", func(t *testing.T) {
		careless := lamportMutex
		careless.needsOrder = false
		config := careless.exploration(once, 2)
		config.Finally = nil
		_, err := explore.Run(config)
		wantCaught(t, err, "held the mutex")
	})
}

func TestCentral(t *testing.T) {
	t.Parallel()
	centralMutex.test(t)
	t.Run("every interleaving", func(t *testing.T) { exhaust(t, centralMutex.exploration(twice)) })
	t.Run("heeds only the holder's release", func(t *testing.T) {
		world := sim.New(sim.Config{Nodes: 3, MinDelay: ms, MaxDelay: ms}, central.New)
		for _, id := range []classic.ID{1, 0} {
			world.Do(id, (*central.Peer).Acquire)
			world.Run(5 * ms)
		}
		world.Do(2, (*central.Peer).Release)
		world.Run(5 * ms)
		if world.Trace().Count(classic.Entered) != 1 {
			t.Errorf("got:\n%v", world.Trace())
		}
	})
	t.Run("grants in the order of arrival", func(t *testing.T) {
		forSeeds(t, func(s scenario) error {
			world := sim.New(s.Config, centralMutex.contending(s.contention()))
			world.Run(time.Minute)
			var arrived, entered []classic.ID
			for _, e := range world.Trace() {
				if e.Kind == classic.Received && e.Message == central.Request {
					arrived = append(arrived, e.Peer)
				} else if e.Kind == classic.Entered {
					entered = append(entered, e.Node)
				}
			}
			return wantEqual("order", fmt.Sprint(entered), fmt.Sprint(arrived))
		})
	})
}

func TestRicart(t *testing.T) {
	t.Parallel()
	ricartMutex.test(t)
	t.Run("every interleaving", func(t *testing.T) {
		exhaust(t, ricartMutex.exploration(once))
		exhaust(t, ricartMutex.exploration(twice, 1))
	})
	t.Run("serves requests in the order of their stamps", func(t *testing.T) {
		forSeeds(t, inStampOrder(ricartMutex, func(m ricart.Message) uint64 { return uint64(m.Time) }))
	})
}

func inStampOrder[M classic.Message](m mutex[M], timeOf func(M) uint64) func(scenario) error {
	return func(s scenario) error {
		world := sim.New(s.Config, m.contending(s.contention()))
		world.Run(time.Minute)
		var last []uint64
		stamps := map[classic.ID][]uint64{}
		for _, e := range world.Trace() {
			if e.Kind == classic.Sent && e.Message.Kind() == "request" {
				stamps[e.Node] = []uint64{timeOf(e.Message), uint64(e.Node)}
			} else if e.Kind == classic.Entered {
				if slices.Compare(stamps[e.Node], last) < 0 {
					return fmt.Errorf("request %v was served after %v", stamps[e.Node], last)
				}
				last = stamps[e.Node]
			}
		}
		return nil
	}
}

func TestRicartToken(t *testing.T) {
	t.Parallel()
	tokenMutex.test(t)
	t.Run("every interleaving", func(t *testing.T) { exhaust(t, tokenMutex.exploration(twice)) })
	t.Run("passes to the next waiter after itself, wrapping round", func(t *testing.T) {
		world := sim.New(sim.Config{Nodes: 6, MinDelay: ms, MaxDelay: ms}, ricarttoken.New)
		for _, id := range []classic.ID{3, 1, 5, 2, 4} {
			world.Do(id, (*ricarttoken.Peer).Acquire)
			world.Run(5 * ms)
		}
		for _, id := range []classic.ID{3, 4, 5, 1, 2} {
			holder := classic.Nobody
			for _, e := range world.Trace() {
				if e.Kind == classic.Entered {
					holder = e.Node
				}
			}
			if holder != id {
				t.Fatalf("%d entered, not %d", holder, id)
			}
			world.Do(id, (*ricarttoken.Peer).Release)
			world.Run(5 * ms)
		}
	})
	t.Run("outlives an idle peer", func(t *testing.T) { forSeeds(t, outlivesIdle(tokenMutex, 1)) })
	t.Run("loses the token to a crashed waiter", func(t *testing.T) {
		world := sim.New(sim.Config{Nodes: 3, MinDelay: ms, MaxDelay: ms}, tokenMutex.contending(workload.Contention{Entries: 1, Hold: 10 * ms}))
		world.Run(5 * ms)
		world.Crash(1)
		world.Run(time.Minute)
		if waiting := check.Waiting(world.Trace()); !slices.Equal(waiting, []classic.ID{2}) || world.Trace().Messages()["token"] != 1 {
			t.Errorf("%v are waiting, after:\n%v", waiting, world.Trace())
		}
	})
}

// outlivesIdle crashes up to so many peers that never ask, other than peer 0,
// while another holds the mutex.
func outlivesIdle[M classic.Message](m mutex[M], most int) func(scenario) error {
	return func(s scenario) error {
		s.Nodes += 2 * most
		var idle []classic.ID
		for _, id := range s.Perm(s.Nodes - 1)[:1+s.IntN(most)] {
			idle = append(idle, classic.ID(1+id))
		}
		c := s.contention()
		entries := (s.Nodes - len(idle)) * c.Entries
		world := sim.New(s.Config, m.contending(c, idle...))
		world.RunUntil(time.Minute, countdown[M](classic.Entered, 1+s.IntN(entries)))
		for _, id := range idle {
			world.Crash(id)
		}
		world.RunUntil(time.Minute, countdown[M](classic.Exited, entries-world.Trace().Count(classic.Exited)))
		return errors.Join(check.Exclusion(world.Trace()), wantEqual("entries", world.Trace().Count(classic.Exited), entries))
	}
}

func TestTokenRing(t *testing.T) {
	t.Parallel()
	ringMutex.test(t)
	t.Run("every interleaving", func(t *testing.T) {
		config := ringMutex.exploration(twice)
		config.Horizon = 9 * ms
		exhaust(t, config)
	})
	t.Run("every interleaving with false alarms and a crash", func(t *testing.T) {
		hasty := ringMutex
		hasty.new = func(p classic.Place) classic.Mutex[tokenring.Message] { return tokenring.Config{Timeout: ms}.New(p) }
		config := hasty.exploration(workload.Contention{Entries: 1, Hold: ms})
		config.Slow, config.Horizon, config.Crashes, config.LastFault, config.Finally = true, 4*ms, 1, 4*ms, nil
		exhaust(t, config)
	})
	t.Run("passes the token only to the peer that it last probed", func(t *testing.T) {
		// Peer 1 answers just too late, when the crashed peer 2 is being probed.
		world := sim.New(sim.Config{Nodes: 3, MinDelay: ms, MaxDelay: ms}, tokenring.Config{Timeout: 2*ms - 1}.New)
		world.Crash(2)
		world.Run(20 * ms)
		if sent := world.Trace().Messages(); sent["alive"] == 0 || sent["token"] > 0 {
			t.Errorf("got:\n%v", world.Trace())
		}
	})
	t.Run("is mended around crashed peers", func(t *testing.T) { forSeeds(t, outlivesIdle(ringMutex, 2)) })
	t.Run("spends three messages a hop while idle", func(t *testing.T) {
		world := sim.New(sim.Config{Nodes: 5, MinDelay: ms, MaxDelay: ms}, tokenring.New)
		world.Run(time.Second) // A hop is one rest and three messages, of 1ms each.
		if got := fmt.Sprint(world.Trace().Messages()); got != "map[alive:250 probe:250 token:250]" {
			t.Error(got)
		}
	})
	t.Run("loses the token with its holder", func(t *testing.T) {
		world := sim.New(sim.Config{Nodes: 3, MinDelay: ms, MaxDelay: ms}, ringMutex.contending(once))
		world.RunUntil(time.Minute, countdown[tokenring.Message](classic.Entered, 1))
		world.Crash(0)
		world.Run(time.Minute)
		if waiting := check.Waiting(world.Trace()); !slices.Equal(waiting, []classic.ID{1, 2}) {
			t.Errorf("%v are waiting, after:\n%v", waiting, world.Trace())
		}
	})
}

func TestVoting(t *testing.T) {
	t.Parallel()
	votingMutex.test(t)
	t.Run("every interleaving", func(t *testing.T) {
		config := votingWith(voting.Config{Timeout: time.Hour}).exploration(once)
		config.Reorder, config.Horizon = false, time.Minute
		exhaust(t, config)
	})
	t.Run("every interleaving with false alarms", func(t *testing.T) {
		config := votingWith(voting.Config{Timeout: ms, Backoff: time.Hour}).exploration(workload.Contention{Entries: 1, Hold: ms}, 2)
		config.Slow, config.Horizon, config.Finally = true, 2*ms, nil
		exhaust(t, config)
	})
	t.Run("costs 3N alone", func(t *testing.T) {
		forSeeds(t, func(s scenario) error {
			world := sim.New(s.Config, votingMutex.contending(once, everyone(s.Nodes)[1:]...))
			world.Run(time.Minute)
			return wantEqual("messages", world.Trace().Count(classic.Sent), 3*s.Nodes)
		})
	})
	t.Run("asks less often the longer it is refused", func(t *testing.T) {
		const nodes, span = 4, 10 * time.Second
		world := sim.New(sim.Config{Nodes: nodes}, voting.Config{Backoff: ms}.New)
		for id := range classic.ID(2) {
			world.Do(id, (*voting.Peer).Acquire)
			world.Run(ms)
		}
		world.Run(span)
		// Pauses are then even from 0 to 8N ms.
		if pause := span / time.Duration(world.Trace().Messages()["request"]/nodes); pause < 14*ms || pause > 18*ms {
			t.Errorf("the mean pause is %v", pause)
		}
	})
	t.Run("outlives a minority", func(t *testing.T) { forSeeds(t, outlivesIdle(votingMutex, 2)) })
	t.Run("is unsafe once 2m-N coordinators forget", func(t *testing.T) {
		const nodes = 7
		for margin := range 3 {
			needed := nodes/2 + 1 + margin
			for forgetful := range needed {
				err := forgetVotes(votingWith(voting.Config{Margin: uint(margin)}), nodes, needed, forgetful)
				if unsafe := forgetful >= 2*needed-nodes; unsafe != (err != nil) {
					t.Errorf("with m = %d and %d restarts, got %v", needed, forgetful, err)
				}
			}
		}
	})
}

// forgetVotes lets peer 0 in with just enough votes, restarts some of its
// voters, and then has the last peer ask.
func forgetVotes(m mutex[voting.Message], nodes, needed, forgetful int) error {
	world := sim.New(sim.Config{Nodes: nodes, MinDelay: ms, MaxDelay: ms}, m.new)
	ask := func(peer classic.Mutex[voting.Message], out *classic.Output[voting.Message]) {
		out.Report(classic.Event[voting.Message]{Kind: classic.Requested})
		peer.Acquire(out)
	}
	world.Partition(everyone(needed)...)
	world.Do(0, ask)
	world.Run(5 * ms)
	world.Heal()
	for id := range classic.ID(forgetful) {
		world.Restart(1 + id)
	}
	world.Do(classic.ID(nodes-1), ask)
	world.Run(time.Second)
	return check.Exclusion(world.Trace())
}
