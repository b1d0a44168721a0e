package client_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/wire"
	. "github.com/coordd/coordd/test/rig"
)

func watched[T any](_ T, events <-chan client.Event, err error) func(*Rig) <-chan client.Event {
	return Must(events, err)
}

// expect takes events from a channel, each given as "type path".
func expect(r *Rig, events <-chan client.Event, want ...string) {
	r.Helper()
	for _, want := range want {
		event := Receive(r, events)
		Equal(r, fmt.Sprint(event.Type, " ", event.Path), want)
	}
}

func oneShotWatches(r *Rig) {
	c, ctx := r.Client(), r.Ctx
	stat, created, err := c.ExistsWatch(ctx, "/a")
	r.OK(err)
	Equal(r, stat, nil)
	_, _, err = c.GetWatch(ctx, "/a")
	r.Is(err, client.ErrNoNode)
	listed := watched(c.ChildrenWatch(ctx, "/"))(r)
	node := Must(c.Create(ctx, "/a", nil))(r)
	Equal(r, Receive(r, created), client.Event{Type: client.Created, Path: "/a", Zxid: node.Czxid})
	expect(r, listed, "children /")

	first, second, children := watched(c.GetWatch(ctx, "/a"))(r), watched(c.ExistsWatch(ctx, "/a"))(r), watched(c.ChildrenWatch(ctx, "/a"))(r)
	r.OK(Err(c.Set(ctx, "/a", nil, 0)))
	r.OK(c.Delete(ctx, "/a", 1))
	expect(r, first, "changed /a")
	expect(r, second, "changed /a")
	expect(r, children, "deleted /a")
	Equal(r, len(first)+len(created)+len(listed), 0)
}

func watchesEndWithTheirContext(r *Rig) {
	c, link := r.Connect()
	ctx, cancel := context.WithCancel(r.Ctx)
	once := []<-chan client.Event{watched(c.GetWatch(ctx, "/"))(r), watched(c.ChildrenWatch(ctx, "/"))(r), watched(c.ExistsWatch(ctx, "/a"))(r)}
	streams := []<-chan client.Event{Must(c.Watch(ctx, "/"))(r), Must(c.WatchTree(ctx, "/"))(r)}
	// This one is cancelled with its request still unanswered.
	held := link.Strike(HoldReply, wire.OpAddWatch)
	go func() {
		<-held
		cancel()
	}()
	r.Is(Err(c.Watch(ctx, "/b")), context.Canceled)
	link.Mend()

	for _, events := range once {
		r.Is(Receive(r, events).Err, context.Canceled)
	}
	for _, events := range streams {
		Equal(r, Receive(r, events), client.Event{})
	}
	r.Until("all are removed", func() bool { return len(link.Requests(wire.OpRemoveWatches)) == 6 })
	c.CreateAsync(r.Ctx, "/a", nil)
	c.CreateAsync(r.Ctx, "/b", nil)
	r.OK(Err(c.Set(r.Ctx, "/", nil, 0)))
	Equal(r, link.Events(), 0)
}

func cancellingOneWatchSparesAnother(r *Rig) {
	c, link := r.Connect()
	ctx, cancel := context.WithCancel(r.Ctx)
	first := watched(c.GetWatch(ctx, "/"))(r)
	held := link.Strike(HoldReply, wire.OpGetData)
	go func() {
		<-held
		cancel()
		<-first
		link.Mend()
	}()
	second := watched(c.GetWatch(r.Ctx, "/"))(r)
	r.OK(Err(c.Set(r.Ctx, "/", nil, 0)))
	expect(r, second, "changed /")
}

func oneShotWatchesCatchUp(r *Rig) {
	c, link := r.Connect()
	other, ctx := r.Client(), r.Ctx
	for _, path := range []string{"/set", "/deleted", "/untouched"} {
		r.OK(Err(c.Create(ctx, path, nil)))
	}
	set, deleted, untouched := watched(c.GetWatch(ctx, "/set"))(r), watched(c.GetWatch(ctx, "/deleted"))(r), watched(c.GetWatch(ctx, "/untouched"))(r)
	created, listed := watched(c.ExistsWatch(ctx, "/created"))(r), watched(c.ChildrenWatch(ctx, "/"))(r)
	disconnect(r, c, link)
	other.SetAsync(ctx, "/set", nil, 0)
	other.DeleteAsync(ctx, "/deleted", 0)
	r.OK(Err(other.Create(ctx, "/created", nil)))
	link.Mend()

	expect(r, set, "changed /set")
	expect(r, deleted, "deleted /deleted")
	expect(r, created, "created /created")
	expect(r, listed, "children /")
	r.OK(c.Sync(ctx))
	Equal(r, len(untouched), 0)
	r.OK(other.Delete(ctx, "/untouched", 0))
	expect(r, untouched, "deleted /untouched")
}

// The paths are more than one request can hold, and the connection breaks again
// when only some have been restored.
func manyWatchesAreRestored(r *Rig) {
	c, link := r.Connect()
	other := r.Client()
	path := func(i int) string { return fmt.Sprint("/", strings.Repeat("x", 2000), i) }
	var watches []<-chan client.Event
	for i := range 600 {
		c.CreateAsync(r.Ctx, path(i), nil)
	}
	for i := range 600 {
		watches = append(watches, watched(c.GetWatch(r.Ctx, path(i)))(r))
	}
	disconnect(r, c, link)
	for i := range watches {
		other.SetAsync(r.Ctx, path(i), nil, 0)
	}
	r.OK(other.Sync(r.Ctx))
	batches := 0
	held := link.StrikeIf(HoldReply, func(request *wire.Request) bool {
		if request.Opcode == wire.OpSetWatches2 {
			batches++
		}
		return batches == 3
	})
	link.Mend()
	Receive(r, held)
	link.Drop()
	for i, events := range watches {
		expect(r, events, "changed "+path(i))
	}
}

func streams(r *Rig) {
	c, ctx := r.Client(), r.Ctx
	node, tree := Must(c.Watch(ctx, "/a"))(r), Must(c.WatchTree(ctx, "/a"))(r)
	c.CreateAsync(ctx, "/a", nil)
	c.CreateAsync(ctx, "/ab", nil)
	c.CreateAsync(ctx, "/a/b", nil)
	c.SetAsync(ctx, "/a/b", nil, 0)
	c.SetAsync(ctx, "/a", nil, 0)
	r.OK(c.DeleteTree(ctx, "/a"))
	expect(r, node, "created /a", "children /a", "changed /a", "children /a", "deleted /a")
	expect(r, tree, "created /a", "created /a/b", "changed /a/b", "changed /a", "deleted /a/b", "deleted /a")
}

func streamsCatchUpOrAnnounceAGap(r *Rig) {
	c, link := r.Connect()
	other := r.Client()
	events, once := Must(c.WatchTree(r.Ctx, "/"))(r), watched(c.ExistsWatch(r.Ctx, "/missed"))(r)
	disconnect(r, c, link)
	r.OK(Err(other.CreateWithParents(r.Ctx, "/missed/too", nil)))
	link.Mend()
	expect(r, once, "created /missed")
	if len(link.Requests(wire.OpResumeWatches)) > 0 {
		expect(r, events, "created /missed", "created /missed/too")
	} else {
		// ZooKeeper's catching up of the one-shot watch looks like any other event.
		expect(r, events, "gap /", "created /missed")
	}
	Equal(r, Must(c.Exists(r.Ctx, "/missed/too"))(r), true)
	r.OK(Err(other.Create(r.Ctx, "/later", nil)))
	expect(r, events, "created /later")
}

func slowConsumerGetsAGap(r *Rig) {
	c := r.Client(client.WithDialer(DialDirect))
	events := Must(c.Watch(r.Ctx, "/"))(r)
	var tx client.Txn
	for range 5000 {
		tx.Set("/", nil, client.AnyVersion)
	}
	for range 21 {
		r.OK(c.Commit(r.Ctx, &tx))
	}
	taken := 0
	for ; Receive(r, events).Type == client.DataChanged; taken++ {
	}
	if taken < 100_000 || taken >= 105_000 {
		r.Errorf("the gap came after %d events", taken)
	}
	r.OK(Err(c.Create(r.Ctx, "/a", nil)))
	for event := Receive(r, events); event.Type != client.ChildrenChanged; event = Receive(r, events) {
		Equal(r, event.Type == client.DataChanged || event.Type == client.Gap, true)
	}
}

func watchesEndWithTheSession(r *Rig) {
	c, link := r.Connect()
	once, stream := watched(c.GetWatch(r.Ctx, "/"))(r), Must(c.Watch(r.Ctx, "/"))(r)
	r.Expire(link)
	r.Is(Receive(r, once).Err, client.ErrSessionExpired)
	r.Is(Receive(r, stream).Err, client.ErrSessionExpired)
	Equal(r, Receive(r, stream), client.Event{})
}
