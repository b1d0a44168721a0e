package snapshot

import (
	"math/rand/v2"
	"slices"

	"github.com/coordd/coordd/classic"
)

// A Graph lists, for each peer, those that it has a channel to. A snapshot
// completes only if every peer can be reached from the one that begins it.
type Graph [][]classic.ID

// RandomGraph returns a strongly connected graph: a ring through the peers in
// random order, and each other channel with the given probability.
func RandomGraph(size int, density float64, seed uint64) Graph {
	random := rand.New(rand.NewPCG(seed, 0))
	graph, ring := make(Graph, size), random.Perm(size)
	for i, from := range ring {
		for to := range size {
			if to != from && (to == ring[(i+1)%size] || random.Float64() < density) {
				graph[from] = append(graph[from], classic.ID(to))
			}
		}
	}
	return graph
}

// Channels returns the number of channels.
func (g Graph) Channels() (n int) {
	for _, to := range g {
		n += len(to)
	}
	return n
}

func (g Graph) channelsInto(id classic.ID) (n int) {
	for _, to := range g {
		if slices.Contains(to, id) {
			n++
		}
	}
	return n
}
