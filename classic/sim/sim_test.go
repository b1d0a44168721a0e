package sim_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/ricart"
	"github.com/coordd/coordd/classic/sim"
)

const ms = time.Millisecond

type count int

func (count) Kind() string { return "count" }

// A sink notes each timeout as a delivery.
type sink struct{ classic.Passive[count] }

func newSink(classic.Place) sink { return sink{} }

func (sink) Receive(classic.ID, count, *classic.Output[count]) {}

func (sink) Timeout(timer classic.Timer, out *classic.Output[count]) {
	out.Report(classic.Event[count]{Kind: classic.Delivered, Message: count(timer)})
}

func send(w *sim.World[count, sink], from, to classic.ID, messages int) {
	w.Do(from, func(_ sink, out *classic.Output[count]) {
		for i := range count(messages) {
			out.Send(to, i)
		}
	})
}

func arrivals(t *testing.T, config sim.Config, to classic.ID) (got []count) {
	t.Helper()
	config.Nodes, config.MinDelay, config.MaxDelay = 2, ms, 5*ms
	world := sim.New(config, newSink)
	send(world, 0, to, 1000)
	world.Run(time.Second)
	for _, e := range world.Trace() {
		if e.Kind != classic.Received {
			continue
		}
		if got = append(got, e.Message); to == 0 && e.At != 0 || to != 0 && (e.At < ms || e.At > 5*ms) {
			t.Errorf("%v is out of time", e)
		}
	}
	return got
}

func TestLinks(t *testing.T) {
	if got := arrivals(t, sim.Config{}, 1); len(got) != 1000 || !slices.IsSorted(got) {
		t.Errorf("a plain link delivered %v", got)
	}
	if got := arrivals(t, sim.Config{Reorder: true}, 1); len(got) != 1000 || slices.IsSorted(got) {
		t.Errorf("a reordering link delivered %v", got)
	}
	if got := arrivals(t, sim.Config{Loss: 0.25}, 1); len(got) < 700 || len(got) > 800 || !slices.IsSorted(got) {
		t.Errorf("a lossy link delivered %d: %v", len(got), got)
	}
	if got := arrivals(t, sim.Config{Loss: 1, Reorder: true}, 0); len(got) != 1000 {
		t.Errorf("a node got %d messages from itself", len(got))
	}
}

func TestTheSeedDecidesTheRun(t *testing.T) {
	run := func(seed uint64) []count { return arrivals(t, sim.Config{Seed: seed, Reorder: true, Loss: 0.1}, 1) }
	if first, again, other := run(1), run(1), run(2); !slices.Equal(first, again) || slices.Equal(first, other) {
		t.Errorf("seeds 1, 1 and 2 gave:\n%v\n%v\n%v", first, again, other)
	}
}

func TestFaultsAndTimers(t *testing.T) {
	world := sim.New(sim.Config{Nodes: 3, MinDelay: ms, MaxDelay: ms}, newSink)
	setTimer := func(id classic.ID, after time.Duration) {
		world.Do(id, func(_ sink, out *classic.Output[count]) { out.SetTimer(0, after) })
	}
	setTimer(0, ms)
	setTimer(0, 5*ms)
	setTimer(2, 5*ms)
	send(world, 2, 0, 1)
	send(world, 0, 2, 1)
	world.Crash(2)
	send(world, 2, 0, 1)
	world.Run(2 * ms)
	world.Restart(2)
	world.Partition(1, 2)
	send(world, 1, 0, 1)
	send(world, 1, 2, 1)
	world.Run(ms)
	world.Heal()
	send(world, 1, 0, 1)
	world.Run(time.Second)
	const want = `0s: 2 sent count to 0
0s: 0 sent count to 2
0s: 2 crashed
1ms: 0 received count from 2
2ms: 2 restarted
2ms: 1 sent count to 0
2ms: 1 sent count to 2
3ms: 2 received count from 1
3ms: 1 sent count to 0
4ms: 0 received count from 1
5ms: 0 delivered count from 0
`
	if got := world.Trace().String(); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
}

func Example() {
	world := sim.New(sim.Config{Nodes: 2, MinDelay: time.Millisecond, MaxDelay: time.Millisecond}, ricart.New)
	world.Do(1, (*ricart.Peer).Acquire)
	world.Run(time.Second)
	fmt.Print(world.Trace())
	// Output:
	// 0s: 1 sent request to 0
	// 1ms: 0 received request from 1
	// 1ms: 0 sent reply to 1
	// 2ms: 1 received reply from 0
	// 2ms: 1 entered
}
