package recipes_test

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/recipes"
	. "github.com/coordd/coordd/test/rig"
)

// observer returns a function that waits for the next value.
func observer[T any](r *Rig, values iter.Seq2[T, error]) func() T {
	next, stop := iter.Pull2(values)
	r.Cleanup(stop)
	return func() T {
		r.Helper()
		value, err, _ := next()
		return Must(value, err)(r)
	}
}

func campaign(c *client.Client, value string) func(context.Context) (*recipes.Leadership, error) {
	return func(ctx context.Context) (*recipes.Leadership, error) {
		return recipes.NewElection(c, path).Campaign(ctx, []byte(value))
	}
}

func electionIsObserved(r *Rig) {
	c := r.Client()
	election := recipes.NewElection(r.Client(), path)
	next := observer(r, election.Observe(r.Ctx))
	Equal(r, next(), recipes.Leader{})
	r.Is(Err(election.Leader(r.Ctx)), recipes.ErrNoLeader)

	first := Must(campaign(c, "a")(r.Ctx))(r)
	Equal(r, next(), recipes.Leader{Value: []byte("a"), Token: first.Token()})
	waiting := queueUp(r, c, campaign(c, "b"))
	r.OK(first.Publish(r.Ctx, []byte("a2")))
	Equal(r, string(next().Value), "a2")
	waiting.stillWaits(r, c)

	r.OK(first.Resign(r.Ctx))
	second := waiting.must(r)
	r.Is(first.Publish(r.Ctx, nil), recipes.ErrLost)
	Equal(r, Must(election.Leader(r.Ctx))(r), recipes.Leader{Value: []byte("b"), Token: second.Token()})
	Equal(r, next().Token, second.Token())
	r.OK(second.Resign(r.Ctx))
	Equal(r, next(), recipes.Leader{})
	third := Must(campaign(c, "c")(r.Ctx))(r)
	Equal(r, next().Token, third.Token())
}

func ensembleIsDownForLongerThanTheTimeout(r *Rig) {
	c := r.Client(client.WithSessionTimeout(ShortTimeout))
	old := Must(campaign(c, "old")(r.Ctx))(r)
	r.Kill()
	time.Sleep(c.SessionTimeout())
	r.Is(context.Cause(old.Context()), client.ErrLeaseLapsed)
	r.Start()
	rival := r.Client()
	next := Must(campaign(rival, "new")(r.Ctx))(r)
	Equal(r, next.Token() > old.Token(), true)
	Equal(r, holds(r, rival), []bool{true})
	r.Is(guarded(r, rival, old.Grant), recipes.ErrLost)
}

func groupIsObserved(r *Rig) {
	group := recipes.NewGroup(r.Client(), path)
	next := observer(r, group.Observe(r.Ctx))
	Equal(r, len(next()), 0)
	doomed, link := r.Connect()
	a := Must(recipes.NewGroup(doomed, path).Join(r.Ctx, []byte("a")))(r)
	Equal(r, next(), []recipes.Member{{Path: a.Path(), Data: []byte("a")}})
	b := Must(group.Join(r.Ctx, []byte("b")))(r)
	Equal(r, next(), Must(group.Members(r.Ctx))(r))
	r.OK(b.Publish(r.Ctx, []byte("b2")))
	Equal(r, string(next()[1].Data), "b2")

	r.Expire(link)
	Receive(r, a.Context().Done())
	Equal(r, next(), []recipes.Member{{Path: b.Path(), Data: []byte("b2")}})
	r.OK(b.Leave(r.Ctx))
	Equal(r, len(next()), 0)
}

func noValue(call func(context.Context) error) func(context.Context) (struct{}, error) {
	return func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) }
}

// changesTheTree passes over the lone check that stands in for a sync on ZooKeeper.
func changesTheTree(request *wire.Request) bool {
	return request.Opcode == wire.OpCreate2 || slices.ContainsFunc(request.Ops, func(op wire.Op) bool { return op.Opcode != wire.OpCheck })
}

func barrier(r *Rig) {
	c, link := r.Connect()
	control, barrier := recipes.NewBarrier(r.Client(), path), recipes.NewBarrier(c, path)
	r.OK(barrier.Wait(r.Ctx))
	r.OK(control.Raise(r.Ctx))
	r.OK(control.Raise(r.Ctx))
	waiter := begin(r.Ctx, noValue(barrier.Wait))
	r.Until("it watches", func() bool { return len(link.Requests(wire.OpGetData)) > 0 })
	waiter.stillWaits(r, c)
	// It is down only while the waiter is away.
	link.Cut()
	r.OK(control.Lower(r.Ctx))
	r.OK(control.Raise(r.Ctx))
	link.Mend()
	waiter.must(r)

	// A lowering whose reply is lost leaves the next barrier up.
	held := link.StrikeIf(HoldReply, changesTheTree)
	lowering := begin(r.Ctx, noValue(barrier.Lower))
	Receive(r, held)
	r.OK(control.Raise(r.Ctx))
	link.Drop()
	link.Mend()
	lowering.must(r)
	Equal(r, Must(c.Exists(r.Ctx, path))(r), true)
}

func doubleBarrier(r *Rig) {
	c := r.Client()
	slow, link := r.Connect()
	barrier := recipes.NewDoubleBarrier(c, path, 3)
	absent := queueUp(r, slow, recipes.NewDoubleBarrier(slow, path, 3).Enter)
	second := queueUp(r, c, barrier.Enter)
	second.stillWaits(r, c)
	link.Cut()
	third := Must(barrier.Enter(r.Ctx))(r)
	nextRound := queueUp(r, c, barrier.Enter)

	// Two have left again before the first hears that the round has started.
	leaving := []*pending[struct{}]{begin(r.Ctx, noValue(third.Leave)), begin(r.Ctx, noValue(second.must(r).Leave))}
	r.Until("both have left", func() bool { return len(contenders(r, c)) == 2 })
	link.Mend()
	first := absent.must(r)
	leaving[0].stillWaits(r, c)
	r.OK(first.Leave(r.Ctx))
	leaving[0].must(r)
	leaving[1].must(r)
	nextRound.stillWaits(r, c)
}

func counter(r *Rig) {
	c, link := r.Connect()
	n := recipes.NewCounter(c, path)
	Equal(r, Must(n.Get(r.Ctx))(r), 0)
	Equal(r, Must(n.Add(r.Ctx, -1))(r), -1)
	for i, fate := range []Fate{LoseReply, LoseRequest} {
		link.Strike(fate, wire.OpMulti)
		Equal(r, Must(n.Add(r.Ctx, 1))(r), int64(i))
	}
	r.Is(Err(n.Add(r.Ctx, math.MaxInt64)), client.ErrBadArguments)
	Equal(r, Must(n.Get(r.Ctx))(r), 1)
	awaitNoEphemerals(r, c)

	r.OK(Err(c.Set(r.Ctx, path, []byte("41\n"), client.AnyVersion)))
	Equal(r, Must(n.Add(r.Ctx, 1))(r), 42)
	r.OK(Err(c.Set(r.Ctx, path, []byte("many"), client.AnyVersion)))
	r.Is(Err(n.Add(r.Ctx, 1)), client.ErrBadArguments)
}

func queue(r *Rig) {
	c, link := r.Connect()
	q := recipes.NewQueue(c, path)
	r.Is(Err(q.TryTake(r.Ctx)), recipes.ErrEmpty)
	doomed, doomedLink := r.Connect()
	taking := begin(r.Ctx, recipes.NewQueue(doomed, path).Take)
	r.OK(q.Put(r.Ctx, []byte("a")))
	lost := taking.must(r)
	link.Strike(LoseReply, wire.OpMulti)
	r.OK(q.Put(r.Ctx, []byte("b")))
	r.OK(q.Put(r.Ctx, []byte("c")))

	for _, want := range []string{"b", "c"} {
		link.Strike(LoseReply, wire.OpMulti)
		item := Must(q.Take(r.Ctx))(r)
		Equal(r, string(item.Data), want)
		link.Strike(LoseReply, wire.OpMulti)
		r.OK(item.Done(item.Context()))
		r.OK(item.Release(r.Ctx))
	}
	taking = begin(r.Ctx, q.Take)
	taking.stillWaits(r, c)
	r.Expire(doomedLink)
	again := taking.must(r)
	Equal(r, string(again.Data), "a")
	r.Is(lost.Done(r.Ctx), recipes.ErrLost)
	r.OK(again.Release(r.Ctx))
	r.Is(again.Done(r.Ctx), recipes.ErrLost)
	r.OK(Must(q.TryTake(r.Ctx))(r).Done(r.Ctx))
	r.Until("the queue is empty", func() bool { return Must(c.CountDescendants(r.Ctx, path))(r) == 0 })
}

// A mirror is a tree built from a cache's changes alone.
type mirror struct {
	*recipes.Cache
	mu    sync.Mutex
	nodes map[string]string
}

func newMirror(r *Rig, root string) *mirror {
	m := &mirror{nodes: map[string]string{}}
	m.Cache = recipes.NewCache(root, func(change recipes.Change) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if _, known := m.nodes[change.Path]; known == (change.Type == client.Created) {
			r.Errorf("%s was %v out of turn", change.Path, change.Type)
		}
		if m.nodes[change.Path] = string(change.Data); change.Type == client.Deleted {
			delete(m.nodes, change.Path)
		}
	})
	return m
}

func (m *mirror) converges(r *Rig, c *client.Client, root string) {
	r.Helper()
	r.OK(c.Sync(r.Ctx))
	want := map[string]string{}
	for node, err := range c.Walk(r.Ctx, root, client.WalkOptions{}) {
		if r.OK(ignoreMissing(err)); err == nil {
			want[node.Path] = string(node.Data)
		}
	}
	r.Until(fmt.Sprint("the cache has ", want), func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return maps.Equal(m.nodes, want)
	})
}

func cacheConverges(r *Rig) {
	writer, link, m := r.Client(), new(Link), newMirror(r, "/t")
	ctx, cancel := context.WithCancel(r.Ctx)
	following := begin(ctx, noValue(func(ctx context.Context) error {
		return client.Run(ctx, r.ConnectString()+r.Root, m.Follow, client.WithDialer(link.Dial))
	}))
	Receive(r, m.Ready())
	generation := 0
	change := func() {
		generation++
		r.OK(ignoreMissing(writer.DeleteTree(r.Ctx, fmt.Sprint("/t/", generation-1))))
		r.OK(Err(writer.CreateWithParents(r.Ctx, fmt.Sprint("/t/", generation, "/leaf"), []byte("x"))))
		r.OK(Err(writer.Set(r.Ctx, "/t", fmt.Append(nil, generation), client.AnyVersion)))
	}
	change()
	m.converges(r, writer, "/t")
	link.Cut()
	change()
	link.Mend()
	m.converges(r, writer, "/t")
	r.Expire(link)
	change()
	m.converges(r, writer, "/t")

	Equal(r, m.Children("/t"), []string{"3"})
	leaf, _ := m.Get("/t/3/leaf")
	Equal(r, string(leaf.Data), "x")
	r.OK(writer.DeleteTree(r.Ctx, "/t"))
	m.converges(r, writer, "/t")
	cancel()
	r.Is(Err(following.result(r)), context.Canceled)
}

// The first attempt takes effect, and the context ends before a second is sent.
func cutShortAfterALostReply(r *Rig) {
	c, link := r.Connect()
	leadership := Must(campaign(c, "a")(r.Ctx))(r)
	barrier := recipes.NewBarrier(c, "/barrier")
	for _, change := range []func(context.Context) error{
		barrier.Raise, barrier.Lower, func(ctx context.Context) error { return leadership.Publish(ctx, nil) },
	} {
		ctx, cancel := context.WithCancel(r.Ctx)
		held := link.StrikeIf(HoldReply, changesTheTree)
		changing := begin(ctx, noValue(change))
		Receive(r, held)
		link.Cut()
		r.Until("it is disconnected", func() bool { return c.State() == client.Disconnected })
		cancel()
		r.Is(Err(changing.result(r)), client.ErrOutcomeUnknown)
		link.Mend()
	}
}

func queueAtItsEdges(r *Rig) {
	c, link := r.Connect()
	q := recipes.NewQueue(c, path)
	r.Is(q.Put(r.Ctx, make([]byte, recipes.MaxItemBytes+1)), client.ErrTooLarge)
	for _, data := range [][]byte{make([]byte, recipes.MaxItemBytes), []byte("b"), []byte("c")} {
		r.OK(q.Put(r.Ctx, data))
	}
	r.OK(Must(q.Take(r.Ctx))(r).Done(r.Ctx))
	cancelled, cancel := context.WithCancel(r.Ctx)
	cancel()
	r.Is(Err(q.Take(cancelled)), context.Canceled)
	item := Must(q.Take(r.Ctx))(r)
	Equal(r, string(item.Data), "b")

	// Another consumer finishes the item while its first is away.
	rival := r.Client()
	link.Cut()
	r.OK(rival.Delete(r.Ctx, item.Path(), 0))
	r.OK(Must(recipes.NewQueue(rival, path).Take(r.Ctx))(r).Done(r.Ctx))
	link.Strike(LoseRequest, wire.OpMulti)
	link.Mend()
	r.Is(item.Done(r.Ctx), recipes.ErrLost)
}
