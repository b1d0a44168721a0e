package compare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/sim"
	"github.com/coordd/coordd/classic/tcp"
)

// maxEvents keeps a trace within about a gigabyte.
const maxEvents = 5_000_000

var errTooLong = fmt.Errorf("the run passed %d events; use fewer nodes or entries, or less idle time", maxEvents)

// A goal is shown each event, and reports whether the run has done all it should.
type goal[M classic.Message] func(classic.Event[M]) bool

// count is the goal of so many events of a kind.
func count[M classic.Message](kind classic.EventKind, n int) goal[M] {
	return func(e classic.Event[M]) bool {
		if e.Kind == kind {
			n--
		}
		return n <= 0
	}
}

// A simulation is a world that heeds a context and the limit on events. After
// an error, time stands still in it.
type simulation[M classic.Message, P classic.Machine[M]] struct {
	*sim.World[M, P]
	ctx context.Context
	// patience is how long nothing but messages may happen before a run has stalled.
	patience time.Duration
	random   *rand.Rand
	split    split
	err      error
}

func simulate[M classic.Message, P classic.Machine[M]](ctx context.Context, o Options, newMachine func(classic.Place) P) *simulation[M, P] {
	config := sim.Config{Nodes: o.Nodes, Seed: o.Seed, MinDelay: o.Delay / 2, MaxDelay: o.Delay * 3 / 2, Reorder: o.Reorder, Loss: o.Loss}
	return &simulation[M, P]{
		World: sim.New(config, newMachine), ctx: ctx,
		patience: 2*o.Think + o.Skew + time.Duration(100*o.Nodes)*(o.Hold+4*o.Delay),
		random:   rand.New(rand.NewPCG(o.Seed, 1<<62)),
	}
}

func (s *simulation[M, P]) Partition(side ...classic.ID) {
	s.split = split{s.Now(), side}
	s.World.Partition(side...)
}

// run lets time pass, unless stop is satisfied first.
func (s *simulation[M, P]) run(limit time.Duration, stop goal[M]) bool {
	return s.err == nil && s.RunUntil(limit, func(e classic.Event[M]) bool {
		if s.err = s.ctx.Err(); len(s.Trace()) > maxEvents {
			s.err = errTooLong
		}
		return s.err != nil || stop(e)
	}) && s.err == nil
}

func (s *simulation[M, P]) wait(d time.Duration) {
	s.run(d, func(classic.Event[M]) bool { return false })
}

// waitUpTo waits for a random time.
func (s *simulation[M, P]) waitUpTo(d time.Duration) {
	s.wait(time.Duration(s.random.Int64N(int64(d))))
}

// reach runs until the goal is met, or the run stalls.
func (s *simulation[M, P]) reach(met goal[M]) (reached bool) {
	progress := func(e classic.Event[M]) bool {
		reached = met(e) || reached
		return e.Kind != classic.Sent && e.Kind != classic.Received
	}
	for !reached && s.run(s.patience, progress) {
	}
	return reached
}

// minoritySize is how many peers a partition cuts off: as many as leaves a
// majority, or one of two.
func minoritySize(nodes int) int { return max(1, (nodes-1)/2) }

// peersFrom lists all the peers in order, starting with the given one and wrapping round.
func peersFrom(first, nodes int) []classic.ID {
	place := classic.Place{Self: classic.ID(first % nodes), Size: nodes}
	return slices.AppendSeq([]classic.ID{place.Self}, place.Others())
}

// record runs machines on the chosen network until the goal is met, or they
// stall, and then for a while longer.
func record[M classic.Message](
	ctx context.Context, o Options, newMachine func(classic.Place) classic.Machine[M], met goal[M], linger time.Duration,
) (classic.Trace[M], error) {
	if !o.TCP {
		s := simulate(ctx, o, newMachine)
		if s.reach(met); linger > 0 {
			s.wait(linger)
		}
		return s.Trace(), s.err
	}

	errLingered := errors.New("lingered")
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	events, reached := 0, false
	trace, err := tcp.Record(ctx, o.Nodes, newMachine, func(e classic.Event[M]) bool {
		if events++; events > maxEvents {
			end(errTooLong)
		}
		if !reached && met(e) {
			reached = true
			time.AfterFunc(linger, func() { end(errLingered) })
		}
		return reached && linger == 0
	})
	if errors.Is(err, errLingered) {
		err = nil
	}
	return trace, err
}

// countMessages sets a row's messages to those sent, less one kind, for each of so many units.
func (r *Row) countMessages(sent map[string]int, except string, units int) {
	r.ByKind = map[string]float64{}
	total := 0
	for kind, n := range sent {
		if kind != except {
			r.ByKind[kind] = float64(n) / float64(max(1, units))
			total += n
		}
	}
	r.Messages = float64(total) / float64(max(1, units))
}

func judge(unsafe, finished bool) Outcome {
	switch {
	case unsafe:
		return BrokeSafety
	case finished:
		return CarriedOn
	default:
		return Stalled
	}
}

// Millis is a time in milliseconds, or NaN for one that is withheld.
type Millis float64

func millis(d time.Duration) Millis { return Millis(d) / Millis(time.Millisecond) }

// MarshalJSON gives null for a time that is withheld.
func (m Millis) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(m)) {
		return []byte("null"), nil
	}
	return json.Marshal(float64(m))
}

func (m Millis) String() string {
	if math.IsNaN(float64(m)) {
		return "-"
	}
	if m < 10 {
		return fmt.Sprintf("%.2f ms", float64(m))
	}
	return fmt.Sprintf("%.1f ms", float64(m))
}
