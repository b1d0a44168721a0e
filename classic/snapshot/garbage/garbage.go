// Package garbage uses a snapshot to collect garbage across peers, cycles
// included. What is unreachable stays so, and may therefore be freed however
// old the snapshot is. The channels count: an object is alive if its only
// reference is in transit.
package garbage

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/snapshot"
)

// A Ref names an object. As a message, it hands the receiver a root.
type Ref struct {
	Owner  classic.ID
	Serial int
}

// Kind is "reference".
func (Ref) Kind() string { return "reference" }

// A Heap is one peer's memory.
type Heap struct {
	// Roots are the references that the peer's program holds, to any peer's objects.
	Roots []Ref
	// Objects holds the references inside each of the peer's own objects.
	Objects map[Ref][]Ref
}

// A Mutator is a [snapshot.Application] that allocates, links, sends and drops
// references at random.
type Mutator struct {
	self   classic.ID
	heap   Heap
	to     []classic.ID
	steps  int
	gap    time.Duration
	random rand.PCG
}

// NewMutator returns a mutator that takes so many steps, with the given gap
// between them on average.
func NewMutator(self classic.ID, graph snapshot.Graph, steps int, gap time.Duration, seed uint64) *Mutator {
	return &Mutator{
		self: self, heap: Heap{Objects: map[Ref][]Ref{}}, to: graph[self],
		steps: steps, gap: gap, random: *rand.NewPCG(seed, uint64(self)),
	}
}

// State returns a copy of the heap. Objects only gain references, so the copy
// can share their slices.
func (m *Mutator) State() Heap { return Heap{slices.Clone(m.heap.Roots), maps.Clone(m.heap.Objects)} }

// Free removes those of the objects that are this peer's.
func (m *Mutator) Free(objects []Ref) {
	for _, ref := range objects {
		delete(m.heap.Objects, ref)
	}
}

// Start implements [classic.Machine].
func (m *Mutator) Start(out *classic.Output[Ref]) {
	if m.steps > 0 && len(m.to) > 0 {
		out.SetTimer(0, time.Duration(rand.New(&m.random).Int64N(int64(2*m.gap)+1)))
	}
}

// Timeout implements [classic.Machine].
func (m *Mutator) Timeout(_ classic.Timer, out *classic.Output[Ref]) {
	m.mutate(rand.New(&m.random), out)
	m.steps--
	m.Start(out)
}

// Receive implements [classic.Machine].
func (m *Mutator) Receive(_ classic.ID, ref Ref, _ *classic.Output[Ref]) {
	m.heap.Roots = append(m.heap.Roots, ref)
}

func (m *Mutator) mutate(random *rand.Rand, out *classic.Output[Ref]) {
	roots := m.heap.Roots
	if len(roots) == 0 || random.IntN(3) == 0 {
		ref := Ref{m.self, m.steps}
		m.heap.Roots, m.heap.Objects[ref] = append(roots, ref), nil
		return
	}
	at := random.IntN(len(roots))
	ref, holder := roots[at], roots[random.IntN(len(roots))]
	if holder.Owner == m.self && random.IntN(2) == 0 {
		m.heap.Objects[holder] = append(m.heap.Objects[holder], ref)
		return
	}
	if random.IntN(4) > 0 {
		out.Send(m.to[random.IntN(len(m.to))], ref)
	}
	m.heap.Roots = slices.Delete(roots, at, at+1)
}

// Find returns, in no order, the objects of a whole snapshot that nothing can reach.
func Find(parts map[classic.ID]snapshot.Part[Ref, Heap]) []Ref {
	unreached := map[Ref][]Ref{}
	var frontier []Ref
	for _, part := range parts {
		maps.Copy(unreached, part.State.Objects)
		frontier = append(frontier, part.State.Roots...)
		for _, refs := range part.InTransit {
			frontier = append(frontier, refs...)
		}
	}
	for len(frontier) > 0 {
		ref := frontier[0]
		frontier = append(frontier[1:], unreached[ref]...)
		delete(unreached, ref)
	}
	return slices.Collect(maps.Keys(unreached))
}
