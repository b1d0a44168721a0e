package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/recipes"
	. "github.com/coordd/coordd/test/rig"
)

const rivals = 4

// A contest is one recipe's part in the contention test. Each rival calls step
// over and over, on its own session, and verify runs when all have stopped.
type contest struct {
	name   string
	step   func(ctx context.Context, c *client.Client, rival int) error
	verify func(c *client.Client)
}

// Every recipe is fought over at once, while replies are lost, connections
// dropped and leaders killed. None may fail, stall or break its promise.
func contention(r *Rig) {
	contests := []contest{
		exclusion("lock", func(ctx context.Context, c *client.Client) (*recipes.Grant, error) {
			return recipes.NewLock(c, "/lock").Lock(ctx)
		}),
		exclusion("simple-lock", func(ctx context.Context, c *client.Client) (*recipes.Grant, error) {
			return recipes.NewSimpleLock(c, "/simple").Lock(ctx)
		}),
		exclusion("election", lead),
		readersAndWriters(), permits(), membership(), barriers(), rounds(), counting(r), queueing(r), caching(r),
	}
	var clients []*client.Client
	var links []*Link
	for range rivals {
		c, link := r.Connect()
		clients, links = append(clients, c), append(links, link)
	}

	running, stop := context.WithCancel(r.Ctx)
	defer stop()
	workers, running := errgroup.WithContext(running)
	steps := make([]atomic.Int64, len(contests))
	for i, contest := range contests {
		for rival, c := range clients {
			workers.Go(func() error {
				for running.Err() == nil {
					if err := contest.step(running, c, rival); err != nil && !errors.Is(err, context.Canceled) {
						return fmt.Errorf("%s: %w", contest.name, err)
					}
					steps[i].Add(1)
					time.Sleep(time.Millisecond)
				}
				return nil
			})
		}
	}
	workers.Go(func() error { return disturb(running, clients, links) })
	progress := func() {
		for i, contest := range contests {
			goal := steps[i].Load() + 5*rivals
			r.Until(contest.name+" makes progress", func() bool { return steps[i].Load() >= goal || running.Err() != nil })
			if running.Err() != nil {
				r.Fatalf("%s: %v", contest.name, context.Cause(running))
			}
		}
	}
	for range 2 {
		progress()
		r.Start()
		r.Leader().Kill()
	}
	progress()
	stop()
	r.OK(workers.Wait())

	for _, link := range links {
		link.Strike(Pass)
	}
	for _, contest := range contests {
		if contest.verify != nil {
			contest.verify(clients[0])
		}
	}
	for _, c := range clients {
		awaitNoEphemerals(r, c)
	}
}

func disturb(ctx context.Context, clients []*client.Client, links []*Link) error {
	random := rand.New(rand.NewPCG(3, 4))
	writes := []wire.Opcode{wire.OpCreate2, wire.OpDelete, wire.OpMulti, wire.OpSetData}
	for ; ctx.Err() == nil; time.Sleep(40 * time.Millisecond) {
		// Letting it reconnect first keeps a slow machine from doing nothing else.
		victim := random.IntN(len(links))
		if err := clients[victim].Sync(ctx); err != nil && ctx.Err() == nil {
			return err
		}
		switch link := links[victim]; random.IntN(3) {
		case 0:
			link.Drop()
		case 1:
			link.Strike(LoseRequest, writes[random.IntN(len(writes))])
		default:
			link.Strike(LoseReply, writes[random.IntN(len(writes))])
		}
	}
	return nil
}

// A resource checks those who enter it, as one that is fenced would.
type resource struct {
	mu                  sync.Mutex
	readers, writers    int
	highest, lastWriter recipes.Token
}

func (res *resource) use(ctx context.Context, c *client.Client, g *recipes.Grant, writing bool, maxReaders int) error {
	count := &res.readers
	if writing {
		count = &res.writers
	}
	res.mu.Lock()
	*count++
	var err error
	switch {
	case res.writers > 1 || res.writers > 0 && res.readers > 0 || res.readers > maxReaders:
		err = fmt.Errorf("%d writers and %d readers at once", res.writers, res.readers)
	case writing && g.Token() <= res.highest || g.Token() < res.lastWriter:
		err = fmt.Errorf("token %d came after %d", g.Token(), res.highest)
	case writing:
		res.lastWriter = g.Token()
	}
	res.highest = max(res.highest, g.Token())
	res.mu.Unlock()

	var tx client.Txn
	g.Guard(&tx)
	if refused := c.Commit(ctx, &tx); !errors.Is(refused, client.ErrOutcomeUnknown) && ctx.Err() == nil {
		err = errors.Join(err, refused)
	}
	res.mu.Lock()
	defer res.mu.Unlock()
	*count--
	return err
}

func exclusion(name string, acquire func(context.Context, *client.Client) (*recipes.Grant, error)) contest {
	var res resource
	return contest{name: name, step: func(ctx context.Context, c *client.Client, _ int) error {
		g, err := acquire(ctx, c)
		if err != nil {
			return err
		}
		return errors.Join(res.use(ctx, c, g, true, 0), g.Release(context.Background()))
	}}
}

func lead(ctx context.Context, c *client.Client) (*recipes.Grant, error) {
	election := recipes.NewElection(c, "/election")
	leadership, err := election.Campaign(ctx, nil)
	if err != nil {
		return nil, err
	}
	if err = leadership.Publish(context.Background(), []byte("ready")); err != nil {
		return nil, err
	}
	if leader, err := election.Leader(context.Background()); leader.Token != leadership.Token() || string(leader.Value) != "ready" {
		return nil, errors.Join(fmt.Errorf("%d leads, but others see %+v", leadership.Token(), leader), err)
	}
	return leadership.Grant, nil
}

func readersAndWriters() contest {
	var res resource
	return contest{name: "read-write lock", step: func(ctx context.Context, c *client.Client, rival int) (err error) {
		lock := recipes.NewRWLock(c, "/rw")
		var read *recipes.Grant
		if rival%2 == 0 {
			read, err = lock.RLock(ctx)
		} else if write, refused := lock.Lock(ctx); refused != nil {
			err = refused
		} else if err = res.use(ctx, c, write.Grant, true, 0); err == nil {
			read, err = write.Downgrade(ctx)
		}
		if err != nil {
			return err
		}
		return errors.Join(res.use(ctx, c, read, false, rivals), read.Release(context.Background()))
	}}
}

func permits() contest {
	var res resource
	return contest{name: "semaphore", step: func(ctx context.Context, c *client.Client, _ int) error {
		g, err := recipes.NewSemaphore(c, "/semaphore", 2).Acquire(ctx)
		if err != nil {
			return err
		}
		return errors.Join(res.use(ctx, c, g, false, 2), g.Release(context.Background()))
	}}
}

func membership() contest {
	return contest{name: "group", step: func(ctx context.Context, c *client.Client, rival int) error {
		group, name := recipes.NewGroup(c, "/group"), fmt.Append(nil, rival)
		m, err := group.Join(ctx, name)
		if err != nil {
			return err
		}
		for members, failure := range group.Observe(ctx) {
			own := slices.DeleteFunc(members, func(other recipes.Member) bool { return string(other.Data) != string(name) })
			if err = failure; err == nil && (len(own) != 1 || own[0].Path != m.Path()) {
				err = fmt.Errorf("%s is in the group as %+v", m.Path(), own)
			}
			break
		}
		return errors.Join(err, m.Leave(context.Background()))
	}}
}

// One rival raises and lowers the barrier, and the others wait on it.
func barriers() contest {
	// phase is odd from when the barrier is surely up until just before it is lowered.
	var phase atomic.Int64
	return contest{name: "barrier", step: func(ctx context.Context, c *client.Client, rival int) error {
		barrier := recipes.NewBarrier(c, "/barrier")
		if rival == 0 {
			if err := barrier.Raise(ctx); err != nil {
				return err
			}
			phase.Add(1)
			err := c.Sync(ctx)
			phase.Add(1)
			return errors.Join(err, barrier.Lower(ctx))
		}
		before := phase.Load()
		err := barrier.Wait(ctx)
		if err == nil && before%2 == 1 && phase.Load() == before {
			return errors.New("passed while it was up")
		}
		return err
	}}
}

func rounds() contest {
	var arrived, finished atomic.Int64
	var round [rivals]int64
	return contest{name: "double barrier", step: func(ctx context.Context, c *client.Client, rival int) error {
		round[rival]++
		arrived.Add(1)
		entered, err := recipes.NewDoubleBarrier(c, "/rounds", rivals).Enter(ctx)
		if err != nil {
			return err
		}
		early := arrived.Load() < round[rival]*rivals
		finished.Add(1)
		if err := entered.Leave(ctx); err != nil || ctx.Err() != nil {
			return err
		}
		if early || finished.Load() < round[rival]*rivals {
			return fmt.Errorf("round %d did not wait for all", round[rival])
		}
		return nil
	}}
}

func counting(r *Rig) contest {
	var seen sync.Map
	var added atomic.Int64
	return contest{
		name: "counter",
		step: func(_ context.Context, c *client.Client, _ int) error {
			sum, err := recipes.NewCounter(c, "/counter").Add(r.Ctx, 1)
			if _, twice := seen.LoadOrStore(sum, true); twice && err == nil {
				return fmt.Errorf("%d was returned twice", sum)
			}
			added.Add(1)
			return err
		},
		verify: func(c *client.Client) { Equal(r, Must(recipes.NewCounter(c, "/counter").Get(r.Ctx))(r), added.Load()) },
	}
}

func queueing(r *Rig) contest {
	var put atomic.Int64
	var outstanding sync.Map
	return contest{
		name: "queue",
		step: func(_ context.Context, c *client.Client, _ int) error {
			q, data := recipes.NewQueue(c, "/queue"), fmt.Sprint(put.Add(1))
			outstanding.Store(data, true)
			if err := q.Put(r.Ctx, []byte(data)); err != nil {
				return err
			}
			item, err := q.Take(r.Ctx)
			if err != nil {
				return err
			}
			if _, first := outstanding.LoadAndDelete(string(item.Data)); !first {
				return fmt.Errorf("item %s was taken twice", item.Data)
			}
			return item.Done(r.Ctx)
		},
		verify: func(c *client.Client) { r.Is(Err(recipes.NewQueue(c, "/queue").TryTake(r.Ctx)), recipes.ErrEmpty) },
	}
}

// One rival follows a tree that the others change at random.
func caching(r *Rig) contest {
	m := newMirror(r, "/tree")
	following, stop := context.WithCancel(r.Ctx)
	r.Cleanup(stop)
	var follower *pending[struct{}]
	var randoms [rivals]*rand.Rand
	for i := range randoms {
		randoms[i] = rand.New(rand.NewPCG(5, uint64(i)))
	}
	return contest{
		name: "cache",
		step: func(_ context.Context, c *client.Client, rival int) (err error) {
			if rival == 0 && follower == nil {
				follower = begin(following, noValue(func(ctx context.Context) error { return m.Follow(ctx, c) }))
			}
			random, node := randoms[rival], "/tree"
			for range 1 + random.IntN(3) {
				node = client.Join(node, fmt.Sprint(random.IntN(3)))
			}
			switch data := fmt.Append(nil, random.Int()); random.IntN(4) {
			case 0:
				err = c.DeleteTree(r.Ctx, node)
			case 1:
				_, err = c.Set(r.Ctx, node, data, client.AnyVersion)
			default:
				_, err = c.CreateWithParents(r.Ctx, node, data)
			}
			for _, expected := range []error{client.ErrNoNode, client.ErrNodeExists, client.ErrNotEmpty, client.ErrOutcomeUnknown} {
				if errors.Is(err, expected) {
					return nil
				}
			}
			return err
		},
		verify: func(c *client.Client) {
			m.converges(r, c, "/tree")
			stop()
			r.Is(Err(follower.result(r)), context.Canceled)
		},
	}
}
