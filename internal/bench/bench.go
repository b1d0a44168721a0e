// Package bench measures an ensemble that speaks ZooKeeper's protocol, through
// the Go client, and checks every reply.
package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/coordd/coordd/client"
)

const (
	ballastBytes   = 32 << 20
	reportInterval = 20 * time.Millisecond
)

// Options say how hard, and for how long, to load the ensemble.
type Options struct {
	// Connect starts the nth session.
	Connect func(ctx context.Context, n int) (*client.Client, error)
	// Under is the existing node below which a run makes one of its own.
	Under                          string
	Sessions, InFlight, ValueBytes int
	// Nodes is the most that a workload creates.
	Nodes            int
	WarmUp, Duration time.Duration
	// Keep leaves the run's nodes in the tree.
	Keep bool
	// Completed counts operations as they end, for showing progress.
	Completed *atomic.Int64
}

// A Result covers the operations that ended after the warm-up.
type Result struct {
	Workload   string  `json:"workload"`
	Sessions   int     `json:"sessions"`
	InFlight   int     `json:"in_flight"`
	ValueBytes int     `json:"value_bytes"`
	Operations int64   `json:"operations"`
	Seconds    float64 `json:"seconds"`
	PerSecond  float64 `json:"per_second"`
	P50        float64 `json:"p50_ms"`
	P99        float64 `json:"p99_ms"`
	P999       float64 `json:"p999_ms"`
	Max        float64 `json:"max_ms"`
}

// A run is one workload under way.
type run struct {
	Options
	ctx      context.Context
	root     string
	sessions []*client.Client
}

// Run measures a workload. Unless told to keep what it made, it removes that,
// even if ctx ends.
func Run(ctx context.Context, w Workload, options Options) (result Result, err error) {
	if w.adjust != nil {
		w.adjust(&options)
	}
	keeper, err := options.Connect(ctx, 0)
	if err != nil {
		return result, err
	}
	defer keeper.Close()
	lasting := context.WithoutCancel(ctx)
	root, err := keeper.Create(lasting, client.Join(options.Under, "coordd-bench-"), nil, client.Sequential)
	if err != nil {
		return result, err
	}
	r := &run{Options: options, root: root.Path}
	result, err = r.measure(ctx, w)
	// Once the sessions are closed, none of their requests can add to the tree.
	var closing sync.WaitGroup
	for _, session := range r.sessions {
		closing.Go(func() { session.Close() })
	}
	if closing.Wait(); r.Keep {
		return result, err
	}
	if failure := errors.Join(keeper.Sync(lasting), keeper.DeleteTree(lasting, r.root)); failure != nil {
		err = errors.Join(err, fmt.Errorf("%s is left behind: %w", r.root, failure))
	}
	return result, err
}

func (r *run) measure(ctx context.Context, w Workload) (Result, error) {
	for n := range r.Sessions {
		session, err := r.Connect(ctx, n)
		if err != nil {
			return Result{}, fmt.Errorf("session %d of %d: %w", n+1, r.Sessions, err)
		}
		r.sessions = append(r.sessions, session)
	}
	// With so small a heap of its own, the generator would be measuring its collector.
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	var running *errgroup.Group
	running, r.ctx = errgroup.WithContext(ctx)
	workers, err := w.prepare(r)
	if err != nil {
		return Result{}, err
	}
	from := time.Now().Add(r.WarmUp)
	tallies := make([]histogram, len(workers))
	for i, next := range workers {
		running.Go(func() error { return r.work(next, from, &tallies[i]) })
	}
	if err := running.Wait(); err != nil {
		return Result{}, err
	}
	elapsed := time.Since(from).Seconds()
	var all histogram
	for i := range tallies {
		all.merge(&tallies[i])
	}
	if all.count == 0 {
		return Result{}, errors.New("no operation ended in the time given")
	}
	return Result{
		Workload: w.Name, Sessions: r.Sessions, InFlight: r.InFlight, ValueBytes: r.ValueBytes,
		Operations: all.count, Seconds: elapsed, PerSecond: float64(all.count) / elapsed,
		P50: all.millis(0.5), P99: all.millis(0.99), P999: all.millis(0.999), Max: all.millis(1),
	}, nil
}

// work keeps InFlight operations under way until the time is up.
func (r *run) work(next worker, from time.Time, tally *histogram) error {
	type operation struct {
		began  time.Duration
		finish func() error
	}
	ring, begun := make([]operation, r.InFlight), 0
	unreported, reported := int64(0), time.Since(from)
	defer func() { r.Completed.Add(unreported) }()
	for ended, now := 0, reported; ; ended++ {
		// The clock is read once an operation, so one begins when the last ended.
		for ; begun-ended < len(ring) && now < r.Duration; begun++ {
			finish := next()
			if finish == nil {
				break
			}
			ring[begun%len(ring)] = operation{now, finish}
		}
		if ended == begun {
			return nil
		}
		oldest := ring[ended%len(ring)]
		if err := oldest.finish(); err != nil {
			return err
		}
		if now = time.Since(from); now >= 0 {
			tally.add(now - oldest.began)
		}
		// Workers on different cores would otherwise queue for the counter.
		if unreported++; now-reported > reportInterval {
			r.Completed.Add(unreported)
			unreported, reported = 0, now
		}
	}
}
