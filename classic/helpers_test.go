package classic_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/explore"
	"github.com/coordd/coordd/classic/sim"
	"github.com/coordd/coordd/classic/tcp"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of each property test")
	seeds     = flag.Uint64("seeds", 2000, "how many seeds each property test tries")
)

const (
	ms = time.Millisecond
	// maxDelay is the longest that a simulated message takes.
	maxDelay = 3 * ms
)

// A scenario is a random group on a random network.
type scenario struct {
	sim.Config
	*rand.Rand
}

func (s scenario) anyNode() classic.ID { return classic.ID(s.IntN(s.Nodes)) }

func (s scenario) upTo(d time.Duration) time.Duration { return time.Duration(s.Int64N(int64(d) + 1)) }

// falsify returns the first failure of a property, with its seed.
func falsify(property func(scenario) error) error {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		random := rand.New(rand.NewPCG(seed, 7))
		config := sim.Config{Nodes: 1 + random.IntN(7), Seed: seed, MinDelay: time.Duration(random.IntN(3)) * ms, MaxDelay: maxDelay}
		if err := property(scenario{config, random}); err != nil {
			return fmt.Errorf("with -seed %d (%d nodes): %w", seed, config.Nodes, err)
		}
	}
	return nil
}

func forSeeds(t *testing.T, property func(scenario) error) {
	t.Helper()
	if err := falsify(property); err != nil {
		t.Error(err)
	}
}

// wantCaught fails the test unless a check has found the fault that it should.
func wantCaught(t *testing.T, err error, complaint string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), complaint) {
		t.Errorf("got %v; want a complaint of %q", err, complaint)
	}
}

func exhaust[M classic.Message](t *testing.T, config explore.Config[M]) {
	t.Helper()
	finals, finally := 0, config.Finally
	config.Finally = func(trace classic.Trace[M]) error {
		if finals++; finally == nil {
			return nil
		}
		return finally(trace)
	}
	states, err := explore.Run(config)
	if err != nil || finals == 0 {
		t.Errorf("after %d final states: %v", finals, err)
	}
	t.Logf("%d states, %d of them final", states, finals)
}

// overTCP runs machines on loopback until there have been so many events of a kind.
func overTCP[M classic.Message](
	t *testing.T, nodes int, newMachine func(classic.Place) classic.Machine[M], kind classic.EventKind, count int,
) classic.Trace[M] {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	trace, err := tcp.Record(ctx, nodes, newMachine, countdown[M](kind, count))
	if err != nil {
		t.Fatalf("%v, after %d events", err, len(trace))
	}
	return trace
}

func countdown[M classic.Message](kind classic.EventKind, count int) func(classic.Event[M]) bool {
	return func(e classic.Event[M]) bool {
		if e.Kind == kind {
			count--
		}
		return count <= 0
	}
}

func everyone(nodes int) (ids []classic.ID) {
	for id := range classic.ID(nodes) {
		ids = append(ids, id)
	}
	return ids
}

func wantEqual[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

func wantAtMost(what string, got, bound int) error {
	if got > bound {
		return fmt.Errorf("%s: got %d, want at most %d", what, got, bound)
	}
	return nil
}
