package faults_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coordd/coordd/test/faults/history"
)

// A workload is the clients of one run. They are slow, except around a fault.
type workload struct {
	history *history.History
	targets []history.Target

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	hurries, answered, granted atomic.Int64
}

// habits are what sets one client apart.
type habits struct {
	// depth is the most requests that it sends without waiting.
	depth int
	// patience is zero for a client that never gives up on a member.
	timeout, patience time.Duration
	// A fickle client now and then moves, falls silent or closes its session.
	fickle bool
	// follows is set for one that resumes a persistent watch, and has no others.
	follows bool
}

var users = []habits{
	{depth: 1, timeout: 20 * time.Second},
	{depth: 10, timeout: 10 * time.Second},
	{depth: 1, timeout: 4 * time.Second, patience: time.Second, fickle: true},
	{depth: 10, timeout: 3 * time.Second, patience: 500 * time.Millisecond, fickle: true},
	{depth: 1, timeout: time.Second, patience: 300 * time.Millisecond, fickle: true},
	{depth: 4, timeout: time.Second, fickle: true},
	{depth: 1, timeout: 2 * time.Second, fickle: true},
	{depth: 1, timeout: 6 * time.Second, patience: 500 * time.Millisecond, fickle: true, follows: true},
}

func startWorkload(h *history.History, targets []history.Target, seeds *rand.Rand) *workload {
	w := &workload{history: h, targets: targets}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	for _, habits := range users {
		u := &user{workload: w, habits: habits, random: newRandom(seeds.Uint64()), versions: map[string]int32{}}
		w.running.Go(u.run)
	}
	for _, r := range slices.Repeat(resources, holdersPerResource) {
		w.running.Go((&holder{workload: w, resource: r, random: newRandom(seeds.Uint64())}).run)
	}
	return w
}

func (w *workload) stop() {
	w.cancel()
	w.running.Wait()
}

// hurry speeds the clients up until calm is called.
func (w *workload) hurry() (calm func()) {
	w.hurries.Add(1)
	return func() { w.hurries.Add(-1) }
}

// rush has the clients hurry, and returns when they do. They calm down soon after.
func (w *workload) rush() {
	time.AfterFunc(150*time.Millisecond, w.hurry())
	time.Sleep(70 * time.Millisecond)
}

func (w *workload) sleep(d time.Duration) {
	select {
	case <-w.ctx.Done():
	case <-time.After(d):
	}
}

func pick[T any](random *rand.Rand, among ...T) T { return among[random.IntN(len(among))] }

func newRandom(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }
