package classic_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/check"
	"github.com/coordd/coordd/classic/explore"
	"github.com/coordd/coordd/classic/sim"
	"github.com/coordd/coordd/classic/snapshot"
	"github.com/coordd/coordd/classic/snapshot/bank"
	"github.com/coordd/coordd/classic/snapshot/garbage"
	"github.com/coordd/coordd/classic/workload"
)

type (
	banking  = snapshot.Message[bank.Transfer, bank.Cents]
	mutating = snapshot.Message[garbage.Ref, garbage.Heap]
)

// branches makes a bank in which each branch begins snapshots at its given times.
func branches(
	graph snapshot.Graph, transfers int, gap time.Duration, seed uint64, begins func(classic.ID) []time.Duration,
) func(classic.Place) classic.Machine[banking] {
	return func(p classic.Place) classic.Machine[banking] {
		peer := snapshot.New(p.Self, graph, bank.NewBranch(p.Self, graph, transfers, gap, seed))
		var cues []workload.Cue[banking]
		for _, at := range begins(p.Self) {
			cues = append(cues, workload.Cue[banking]{At: at, Do: peer.Begin})
		}
		return workload.Script(peer, cues...)
	}
}

// balancesAt works out from the trace what each branch held at a cut.
func balancesAt(trace classic.Trace[banking], cut check.Cut) []bank.Cents {
	balances := slices.Repeat([]bank.Cents{bank.OpeningBalance}, len(cut))
	for i, e := range trace {
		if i < cut[e.Node] && e.Kind == classic.Sent {
			balances[e.Node] -= e.Message.Body.Amount
		} else if i < cut[e.Node] && e.Kind == classic.Received {
			balances[e.Node] += e.Message.Body.Amount
		}
	}
	return balances
}

// snapshotsAreTrue checks every snapshot that was begun against the trace.
func snapshotsAreTrue(full classic.Trace[banking], graph snapshot.Graph) error {
	trace, nodes := full.Without(snapshot.MarkerKind), len(graph)
	snapshots := max(1, (trace.Count(classic.Recorded)+nodes-1)/nodes)
	for number := uint64(1); number <= uint64(snapshots); number++ {
		cut, whole := check.RecordedCut(trace, nodes, number)
		parts := snapshot.Gather(trace, number)
		if !whole || len(parts) < nodes {
			return fmt.Errorf("snapshot %d is unfinished", number)
		}
		crossings := check.Cross(trace, cut)
		if crossings.Consistency() == check.Inconsistent {
			return fmt.Errorf("snapshot %d is inconsistent: %v", number, crossings.Orphans)
		}
		for id, balance := range balancesAt(trace, cut) {
			inTransit := map[classic.ID][]bank.Transfer{}
			for _, e := range crossings.InTransit {
				if int(e.Peer) == id {
					inTransit[e.Node] = append(inTransit[e.Node], e.Message.Body)
				}
			}
			if part := parts[classic.ID(id)]; part.State != balance || !maps.EqualFunc(part.InTransit, inTransit, slices.Equal) {
				return fmt.Errorf("for snapshot %d, %d recorded %v, not %v and %v", number, id, part, balance, inTransit)
			}
		}
		if err := wantEqual("total", bank.Total(parts), bank.Cents(nodes)*bank.OpeningBalance); err != nil {
			return err
		}
	}
	markers := map[[2]classic.ID]int{}
	for _, e := range full {
		if e.Kind == classic.Sent && !slices.Contains(graph[e.Node], e.Peer) {
			return fmt.Errorf("there is no channel for: %v", e)
		}
		if e.Kind == classic.Sent && e.Message.Kind() == snapshot.MarkerKind {
			markers[[2]classic.ID{e.Node, e.Peer}]++
		}
	}
	for channel, count := range markers {
		if count != snapshots {
			return fmt.Errorf("channel %v carried %d markers for %d snapshots", channel, count, snapshots)
		}
	}
	return wantEqual("marked channels", len(markers), graph.Channels())
}

func (s scenario) bank() (snapshot.Graph, func(classic.Place) classic.Machine[banking]) {
	graph, initiator := snapshot.RandomGraph(s.Nodes, s.Float64(), s.Seed), s.anyNode()
	return graph, branches(graph, 6, 2*ms, s.Seed, func(id classic.ID) []time.Duration {
		if id == initiator || s.IntN(4) == 0 {
			return []time.Duration{s.upTo(15 * ms)}
		}
		return nil
	})
}

func TestSnapshot(t *testing.T) {
	t.Parallel()
	t.Run("records a consistent cut and its channels", func(t *testing.T) {
		forSeeds(t, func(s scenario) error {
			graph, machines := s.bank()
			world := sim.New(s.Config, machines)
			world.Run(time.Second)
			return snapshotsAreTrue(world.Trace(), graph)
		})
	})
	t.Run("needs its channels to keep order", func(t *testing.T) {
		wantCaught(t, falsify(func(s scenario) error {
			s.Reorder = true
			_, machines := s.bank()
			world := sim.New(s.Config, machines)
			world.Run(time.Second)
			return wantEqual("total", bank.Total(snapshot.Gather(world.Trace(), 1)), bank.Cents(s.Nodes)*bank.OpeningBalance)
		}), "total")
	})
	t.Run("every interleaving", func(t *testing.T) {
		for _, tc := range []struct {
			graph      snapshot.Graph
			initiators classic.ID
		}{{snapshot.Graph{{1}, {2}, {0}}, 2}, {snapshot.Graph{{1, 2}, {0, 2}, {0, 1}}, 1}} {
			exhaust(t, explore.Config[banking]{
				Nodes: 3,
				New: branches(tc.graph, 1, 0, 1, func(id classic.ID) []time.Duration {
					if id < tc.initiators {
						return []time.Duration{0}
					}
					return nil
				}),
				Finally: func(trace classic.Trace[banking]) error { return snapshotsAreTrue(trace, tc.graph) },
			})
		}
	})
	t.Run("over TCP", func(t *testing.T) {
		graph := snapshot.RandomGraph(5, 0.3, 1)
		trace := overTCP(t, 5, branches(graph, 500, 0, 1, func(id classic.ID) []time.Duration {
			if id == 2 {
				return []time.Duration{0, ms, 2 * ms}
			}
			return nil
		}), classic.Delivered, 15)
		if err := snapshotsAreTrue(trace, graph); err != nil {
			t.Error(err)
		}
	})
}

// The money shows what the class of a cut means: an orphan is counted twice,
// and a transfer in transit is not counted at all.
func TestAnyCutIsClassedByWhatCrossesIt(t *testing.T) {
	t.Parallel()
	classes := map[check.Consistency]int{}
	forSeeds(t, func(s scenario) error {
		graph := snapshot.RandomGraph(s.Nodes, s.Float64(), s.Seed)
		world := sim.New(s.Config, branches(graph, 3, 4*ms, s.Seed, func(classic.ID) []time.Duration { return nil }))
		world.Run(time.Second)
		trace, cut, instant := world.Trace(), make(check.Cut, s.Nodes), s.IntN(2) == 0
		for id := range cut {
			if cut[id] = s.IntN(len(trace) + 1); instant {
				cut[id] = cut[0]
			}
		}
		crossings := check.Cross(trace, cut)
		excess := -bank.Cents(s.Nodes) * bank.OpeningBalance
		for _, balance := range balancesAt(trace, cut) {
			excess += balance
		}
		var twice, never bank.Cents
		for _, e := range crossings.Orphans {
			twice += e.Message.Body.Amount
		}
		for _, e := range crossings.InTransit {
			never += e.Message.Body.Amount
		}
		class := crossings.Consistency()
		classes[class]++
		if instant && class == check.Inconsistent || class != check.Inconsistent && excess > 0 || class == check.StronglyConsistent && excess != 0 {
			return fmt.Errorf("%v is %v with an excess of %d", cut, class, excess)
		}
		return wantEqual("excess", excess, twice-never)
	})
	if len(classes) != 3 && *seeds >= 100 {
		t.Errorf("met only %v", classes)
	}
}

// reachable follows references through whole heaps, and fails at a freed object.
func reachable(mutators []*garbage.Mutator, flying []garbage.Ref) (live map[garbage.Ref]bool, err error) {
	live = map[garbage.Ref]bool{}
	var heaps []garbage.Heap
	for _, m := range mutators {
		heaps = append(heaps, m.State())
	}
	var mark func(refs []garbage.Ref)
	mark = func(refs []garbage.Ref) {
		for _, ref := range refs {
			if inside, exists := heaps[ref.Owner].Objects[ref]; !exists {
				err = fmt.Errorf("%v was freed while in use", ref)
			} else if !live[ref] {
				live[ref] = true
				mark(inside)
			}
		}
	}
	mark(flying)
	for _, heap := range heaps {
		mark(heap.Roots)
	}
	return live, err
}

// collects frees what a snapshot finds while the mutators go on. It checks that
// this was all the garbage at the snapshot's start, and nothing still in use.
func collects(s scenario, find func(map[classic.ID]snapshot.Part[garbage.Ref, garbage.Heap]) []garbage.Ref) error {
	graph := snapshot.RandomGraph(s.Nodes, s.Float64(), s.Seed)
	var mutators []*garbage.Mutator
	world := sim.New(s.Config, func(p classic.Place) *snapshot.Peer[garbage.Ref, garbage.Heap] {
		mutators = append(mutators, garbage.NewMutator(p.Self, graph, 25, ms, s.Seed))
		return snapshot.New(p.Self, graph, mutators[p.Self])
	})
	liveNow := func() (map[garbage.Ref]bool, error) {
		trace := world.Trace().Without(snapshot.MarkerKind)
		var flying []garbage.Ref
		for _, e := range check.Cross(trace, slices.Repeat(check.Cut{len(trace)}, s.Nodes)).InTransit {
			flying = append(flying, e.Message.Body)
		}
		return reachable(mutators, flying)
	}

	world.Run(s.upTo(20 * ms))
	live, err := liveNow()
	var dead []garbage.Ref
	for _, m := range mutators {
		for ref := range m.State().Objects {
			if !live[ref] {
				dead = append(dead, ref)
			}
		}
	}
	world.Do(s.anyNode(), (*snapshot.Peer[garbage.Ref, garbage.Heap]).Begin)
	if s.Nodes > 1 {
		world.RunUntil(time.Second, countdown[mutating](classic.Delivered, s.Nodes))
	}
	found := find(snapshot.Gather(world.Trace(), 1))
	for _, m := range mutators {
		m.Free(found)
	}
	for _, ref := range dead {
		if _, kept := mutators[ref.Owner].State().Objects[ref]; kept {
			return fmt.Errorf("%v was garbage, and was kept", ref)
		}
	}
	_, dangling := liveNow()
	return errors.Join(err, dangling)
}

func TestGarbageCollection(t *testing.T) {
	t.Parallel()
	t.Run("frees the garbage and nothing else", func(t *testing.T) {
		forSeeds(t, func(s scenario) error { return collects(s, garbage.Find) })
	})
	t.Run("would free live objects without the channels", func(t *testing.T) {
		wantCaught(t, falsify(func(s scenario) error {
			return collects(s, func(parts map[classic.ID]snapshot.Part[garbage.Ref, garbage.Heap]) []garbage.Ref {
				for _, part := range parts {
					clear(part.InTransit)
				}
				return garbage.Find(parts)
			})
		}), "freed while in use")
	})
	t.Run("keeps an object in transit, and frees a cycle across peers", func(t *testing.T) {
		sent, inner, here, there := garbage.Ref{Serial: 1}, garbage.Ref{Serial: 2}, garbage.Ref{Serial: 3}, garbage.Ref{Owner: 1}
		found := garbage.Find(map[classic.ID]snapshot.Part[garbage.Ref, garbage.Heap]{
			0: {State: garbage.Heap{Objects: map[garbage.Ref][]garbage.Ref{sent: {inner}, inner: nil, here: {there}}}},
			1: {State: garbage.Heap{Objects: map[garbage.Ref][]garbage.Ref{there: {here}}}, InTransit: map[classic.ID][]garbage.Ref{0: {sent}}},
		})
		if len(found) != 2 || !slices.Contains(found, here) || !slices.Contains(found, there) {
			t.Errorf("found %v", found)
		}
	})
}
