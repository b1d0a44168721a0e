package classic_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/bully"
	"github.com/coordd/coordd/classic/changroberts"
	"github.com/coordd/coordd/classic/check"
	"github.com/coordd/coordd/classic/explore"
	"github.com/coordd/coordd/classic/sim"
	"github.com/coordd/coordd/classic/workload"
)

// electing makes every machine start an election as soon as it starts.
func electing[M classic.Message, P classic.Elector[M]](algorithm func(classic.Place) P) func(classic.Place) classic.Machine[M] {
	return func(p classic.Place) classic.Machine[M] {
		elector := algorithm(p)
		return workload.Script(elector, workload.Cue[M]{Do: elector.Elect})
	}
}

// highestLiveWon checks that all live nodes end up following the highest of them.
func highestLiveWon[M classic.Message](nodes int) func(classic.Trace[M]) error {
	return func(trace classic.Trace[M]) error {
		live := everyone(nodes)
		for _, e := range trace {
			switch e.Kind {
			case classic.Crashed:
				live = slices.DeleteFunc(live, func(id classic.ID) bool { return id == e.Node })
			case classic.Restarted:
				live = append(live, e.Node)
			}
		}
		if len(live) == 0 {
			return nil
		}
		return wantEqual("leader", check.Agreement(trace, live), slices.Max(live))
	}
}

// shuffledRing returns peers in a random order round the ring.
func shuffledRing(s scenario) func(classic.Place) classic.Elector[changroberts.Message] {
	ring := s.Perm(s.Nodes)
	return func(p classic.Place) classic.Elector[changroberts.Message] {
		next := ring[(slices.Index(ring, int(p.Self))+1)%p.Size]
		return changroberts.NewBefore(p.Self, classic.ID(next))
	}
}

func ringElects(s scenario, algorithm func(classic.Place) classic.Elector[changroberts.Message]) error {
	world := sim.New(s.Config, algorithm)
	bound, initiators := 3*s.Nodes-1, 1+s.IntN(2)*s.IntN(2*s.Nodes)
	for range initiators {
		world.Do(s.anyNode(), classic.Elector[changroberts.Message].Elect)
	}
	if initiators > 1 {
		bound = s.Nodes * (s.Nodes + 3) / 2
	}
	world.Run(time.Second)
	return errors.Join(
		check.OneLeader(world.Trace()),
		highestLiveWon[changroberts.Message](s.Nodes)(world.Trace()),
		wantAtMost("messages", world.Trace().Count(classic.Sent), bound),
	)
}

func TestChangRoberts(t *testing.T) {
	t.Parallel()
	type message = changroberts.Message
	t.Run("elects the highest within its bounds", func(t *testing.T) {
		forSeeds(t, func(s scenario) error { return ringElects(s, shuffledRing(s)) })
	})
	t.Run("ends however elections overlap", func(t *testing.T) {
		forSeeds(t, func(s scenario) error {
			world := sim.New(s.Config, shuffledRing(s))
			for range 6 {
				world.Do(s.anyNode(), classic.Elector[message].Elect)
				world.Run(s.upTo(15 * ms))
			}
			world.Run(time.Second)
			trace := world.Trace()
			return errors.Join(check.OneLeader(trace), highestLiveWon[message](s.Nodes)(trace),
				wantEqual("messages received", trace.Count(classic.Received), trace.Count(classic.Sent)))
		})
	})
	t.Run("elects again", func(t *testing.T) {
		forSeeds(t, func(s scenario) error {
			world := sim.New(s.Config, shuffledRing(s))
			for range 2 {
				world.Do(s.anyNode(), classic.Elector[message].Elect)
				world.Run(time.Second)
			}
			return wantEqual("results", world.Trace().Count(classic.Followed), 2*s.Nodes)
		})
	})
	t.Run("a peer that has passed on a larger ID does not stand", func(t *testing.T) {
		world := sim.New(sim.Config{Nodes: 3, MinDelay: ms, MaxDelay: ms}, changroberts.New)
		world.Do(2, (*changroberts.Peer).Elect)
		world.Run(ms)
		world.Do(0, (*changroberts.Peer).Elect)
		world.Run(time.Second)
		if got := world.Trace().Messages()["election"]; got != 3 {
			t.Errorf("%d election messages, in:\n%v", got, world.Trace())
		}
	})
	t.Run("reaches both bounds", func(t *testing.T) {
		config := sim.Config{Nodes: 1000, MinDelay: ms, MaxDelay: maxDelay}
		rising := sim.New(config, changroberts.New)
		rising.Do(0, (*changroberts.Peer).Elect)
		rising.Run(time.Minute)
		config.Nodes = 100
		falling := sim.New(config, electing(func(p classic.Place) *changroberts.Peer { return changroberts.NewBefore(p.Self, (p.Self+99)%100) }))
		falling.Run(time.Minute)
		if err := errors.Join(
			highestLiveWon[message](1000)(rising.Trace()), wantEqual("one initiator", rising.Trace().Count(classic.Sent), 2999),
			highestLiveWon[message](100)(falling.Trace()), wantEqual("all initiators", falling.Trace().Count(classic.Sent), 5150),
		); err != nil {
			t.Error(err)
		}
	})
	t.Run("stalls on a crash", func(t *testing.T) {
		forSeeds(t, func(s scenario) error {
			world := sim.New(s.Config, electing(shuffledRing(s)))
			world.Crash(s.anyNode())
			world.Run(time.Second)
			return wantEqual("results", world.Trace().Count(classic.Followed), 0)
		})
	})
	t.Run("every interleaving", func(t *testing.T) {
		for _, step := range []classic.ID{1, 2} {
			exhaust(t, explore.Config[message]{
				Nodes:  3,
				New:    electing(func(p classic.Place) *changroberts.Peer { return changroberts.NewBefore(p.Self, (p.Self+step)%3) }),
				Always: check.OneLeader[message], Finally: highestLiveWon[message](3),
			})
		}
	})
	t.Run("over TCP", func(t *testing.T) {
		trace := overTCP(t, 5, func(p classic.Place) classic.Machine[message] {
			if p.Self == 0 {
				return electing(changroberts.New)(p)
			}
			return changroberts.New(p)
		}, classic.Followed, 5)
		if err := errors.Join(highestLiveWon[message](5)(trace), wantEqual("messages", trace.Count(classic.Sent), 14)); err != nil {
			t.Error(err)
		}
	})
}

var bullyConfig = bully.Config{AnswerTimeout: 2*maxDelay + 1, Heartbeat: 20 * ms}

// bullySettles is long enough to miss the heartbeats and elect, twice over.
const bullySettles = 200 * ms

func bullyRecovers(s scenario, algorithm func(classic.Place) classic.Elector[bully.Message]) error {
	s.Reorder = s.IntN(2) == 0
	world := sim.New(s.Config, electing(algorithm))
	for range s.IntN(8) {
		world.Run(s.upTo(10*ms) * time.Duration(1+9*s.IntN(2)))
		switch s.IntN(5) {
		case 0:
			world.Crash(classic.ID(s.Nodes - 1))
		case 1:
			world.Crash(s.anyNode())
		case 2:
			world.Partition(s.anyNode(), s.anyNode())
		default:
			world.Restart(s.anyNode())
		}
	}
	world.Heal()
	world.Run(bullySettles)
	// The result must also last.
	settled := world.Trace().Count(classic.Followed)
	world.Run(bullySettles / 2)
	return errors.Join(highestLiveWon[bully.Message](s.Nodes)(world.Trace()), wantEqual("changes", world.Trace().Count(classic.Followed), settled))
}

func TestBully(t *testing.T) {
	t.Parallel()
	type message = bully.Message
	cost := func(trace classic.Trace[message]) int {
		return trace.Count(classic.Sent) - trace.Messages()["heartbeat"]
	}
	t.Run("elects one leader in fewer than N² messages", func(t *testing.T) {
		forSeeds(t, func(s scenario) error {
			s.Reorder = s.IntN(2) == 0
			world := sim.New(s.Config, bullyConfig.New)
			for range s.IntN(s.Nodes) {
				world.Crash(classic.ID(1 + s.IntN(s.Nodes-1)))
			}
			for _, id := range s.Perm(s.Nodes) {
				if id == 0 || s.IntN(3) == 0 {
					world.Do(classic.ID(id), (*bully.Peer).Elect)
				}
			}
			world.Run(bullySettles)
			trace := world.Trace()
			return errors.Join(check.OneLeader(trace), highestLiveWon[message](s.Nodes)(trace), wantAtMost("messages", cost(trace), s.Nodes*s.Nodes-1))
		})
	})
	t.Run("the highest announces at once", func(t *testing.T) {
		world := sim.New(sim.Config{Nodes: 5, MinDelay: ms, MaxDelay: ms}, bully.New)
		world.Do(4, (*bully.Peer).Elect)
		world.Run(ms)
		if err := errors.Join(highestLiveWon[message](5)(world.Trace()), wantEqual("messages", cost(world.Trace()), 4)); err != nil {
			t.Error(err)
		}
	})
	t.Run("starts again when the peer that answered crashes", func(t *testing.T) {
		world := sim.New(sim.Config{Nodes: 3, MinDelay: ms, MaxDelay: ms}, bully.Config{Heartbeat: time.Hour}.New)
		world.Crash(2)
		world.Do(0, (*bully.Peer).Elect)
		world.Run(5 * ms)
		world.Crash(1)
		world.Run(time.Second)
		if err := errors.Join(highestLiveWon[message](3)(world.Trace()), wantEqual("answers", world.Trace().Messages()["answer"], 1)); err != nil {
			t.Error(err)
		}
	})
	t.Run("the highest live peer wins after any faults", func(t *testing.T) {
		forSeeds(t, func(s scenario) error {
			return bullyRecovers(s, func(p classic.Place) classic.Elector[message] { return bullyConfig.New(p) })
		})
	})
	t.Run("may miss two heartbeats, and has no leader once it misses more", func(t *testing.T) {
		for missed, want := range map[int]string{2: "[1]", 4: "[1 -1 0 1]"} {
			world := sim.New(sim.Config{Nodes: 2, MinDelay: ms, MaxDelay: ms}, bullyConfig.New)
			world.Do(1, (*bully.Peer).Elect)
			world.Run(bullyConfig.Heartbeat / 2)
			world.Partition(0)
			world.Run(time.Duration(missed) * bullyConfig.Heartbeat)
			world.Heal()
			world.Run(bullySettles)
			var followed []classic.ID
			for _, e := range world.Trace() {
				if e.Kind == classic.Followed && e.Node == 0 {
					followed = append(followed, e.Peer)
				}
			}
			if got := fmt.Sprint(followed); got != want {
				t.Errorf("after missing %d it followed %s, not %s", missed, got, want)
			}
		}
	})
	t.Run("a partition has two leaders", func(t *testing.T) {
		world := sim.New(sim.Config{Nodes: 5, MinDelay: ms, MaxDelay: maxDelay}, electing(bullyConfig.New))
		world.Run(bullySettles)
		world.Partition(3, 4)
		world.Run(bullySettles)
		wantCaught(t, check.OneLeader(world.Trace()), "4 and 2 both led")
	})
	t.Run("every interleaving", func(t *testing.T) {
		config := explore.Config[message]{
			Nodes: 3, New: electing(bully.Config{AnswerTimeout: ms, Heartbeat: 2 * ms}.New), Reorder: true, Horizon: 15 * ms,
			Crashes: 2, LastFault: 2 * ms,
			Always: check.OneLeader[message], Finally: highestLiveWon[message](3),
		}
		exhaust(t, config)
		config.Crashes, config.Restarts, config.LastFault, config.Reorder, config.Always = 1, true, ms, false, nil
		exhaust(t, config)
	})
	t.Run("over TCP", func(t *testing.T) {
		// No timeout is needed to elect the highest, so none may fire on a slow machine.
		trace := overTCP(t, 5, electing(bully.Config{AnswerTimeout: time.Hour}.New), classic.Followed, 5)
		if err := errors.Join(check.OneLeader(trace), highestLiveWon[message](5)(trace)); err != nil {
			t.Error(err)
		}
	})
}

func BenchmarkBullyAmong1000(b *testing.B) {
	for b.Loop() {
		world := sim.New(sim.Config{Nodes: 1000, MinDelay: ms, MaxDelay: maxDelay}, bully.New)
		world.Crash(999)
		world.Do(0, (*bully.Peer).Elect)
		world.Run(time.Second)
		if err := highestLiveWon[bully.Message](1000)(world.Trace()); err != nil {
			b.Fatal(err)
		}
	}
}
