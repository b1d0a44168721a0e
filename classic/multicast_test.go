package classic_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/check"
	"github.com/coordd/coordd/classic/explore"
	"github.com/coordd/coordd/classic/multicast"
	"github.com/coordd/coordd/classic/sim"
	"github.com/coordd/coordd/classic/workload"
)

type cast = multicast.Message[string]

// multicasting makes each node multicast at its given times. A payload counts
// what its sender has multicast so far.
func multicasting(times func(classic.ID) []time.Duration) func(classic.Place) classic.Machine[cast] {
	return func(p classic.Place) classic.Machine[cast] {
		peer, sent := multicast.New[string](p), 0
		var cues []workload.Cue[cast]
		for _, at := range times(p.Self) {
			cues = append(cues, workload.Cue[cast]{At: at, Do: func(out *classic.Output[cast]) {
				sent++
				peer.Multicast(fmt.Sprintf("%d.%d", p.Self, sent), out)
			}})
		}
		return workload.Script(peer, cues...)
	}
}

// allDelivered checks that all nodes got the same payloads, each sender's in
// order, and none before one that its sender had already delivered.
func allDelivered(trace classic.Trace[cast], nodes, multicasts int) error {
	if err := check.SameOrder(trace); err != nil {
		return err
	}
	payloads, causes := make([][]string, nodes), map[string]int{}
	for _, e := range trace {
		if e.Kind == classic.Delivered {
			payloads[e.Node] = append(payloads[e.Node], e.Message.Payload)
		} else if e.Kind == classic.Sent && e.Message.Kind() == "data" {
			causes[e.Message.Payload] = len(payloads[e.Node])
		}
	}
	counts := map[byte]int{}
	for position, payload := range payloads[0] {
		if counts[payload[0]]++; payload[2:] != fmt.Sprint(counts[payload[0]]) || position < causes[payload] {
			return fmt.Errorf("%s is out of place in %v", payload, payloads[0])
		}
	}
	for id := range payloads {
		if len(payloads[id]) != multicasts || !slices.Equal(payloads[id], payloads[0]) {
			return fmt.Errorf("%d delivered %v of %d, and 0 delivered %v", id, payloads[id], multicasts, payloads[0])
		}
	}
	return wantEqual("messages", trace.Count(classic.Sent), multicasts*nodes*(nodes-1))
}

func multicastAgrees(s scenario) error {
	multicasts := 0
	world := sim.New(s.Config, multicasting(func(classic.ID) (times []time.Duration) {
		for range s.IntN(4) {
			times = append(times, s.upTo(15*ms))
			multicasts++
		}
		return times
	}))
	world.Run(time.Second)
	return allDelivered(world.Trace(), s.Nodes, multicasts)
}

func TestMulticast(t *testing.T) {
	t.Parallel()
	t.Run("all deliver in one order", func(t *testing.T) { forSeeds(t, multicastAgrees) })
	t.Run("every interleaving", func(t *testing.T) {
		exhaust(t, explore.Config[cast]{
			Nodes: 3, New: multicasting(func(classic.ID) []time.Duration { return []time.Duration{0} }),
			Always: check.SameOrder[cast], Finally: func(trace classic.Trace[cast]) error { return allDelivered(trace, 3, 3) },
		})
	})
	t.Run("needs its links to keep order", func(t *testing.T) {
		wantCaught(t, falsify(func(s scenario) error {
			s.Reorder = true
			world := sim.New(s.Config, multicasting(func(classic.ID) []time.Duration { return []time.Duration{0} }))
			world.Run(time.Second)
			return check.SameOrder(world.Trace())
		}), "out of order")
	})
	t.Run("over TCP", func(t *testing.T) {
		const nodes, each = 4, 100
		trace := overTCP(t, nodes, multicasting(func(classic.ID) []time.Duration { return make([]time.Duration, each) }), classic.Delivered, nodes*nodes*each)
		if err := allDelivered(trace, nodes, nodes*each); err != nil {
			t.Error(err)
		}
	})
}
