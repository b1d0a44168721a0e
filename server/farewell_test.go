package server_test

import (
	"slices"
	"testing"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// drain returns how many replies come before the connection closes, and whether
// a farewell does.
func (c client) drain() (replies int, farewell bool) {
	c.t.Helper()
	for {
		if _, err := c.Receive(); closedByPeer(err) {
			return replies, slices.ContainsFunc(c.Events, func(e wire.Event) bool { return e.Type == znode.Deleted && e.Path == wire.FeaturesPath })
		} else if err != nil || len(c.Events) > 0 {
			c.t.Fatalf("got error %v, or a reply behind the events %v", err, c.Events)
		}
		replies++
	}
}

func TestAfterAFarewellExactlyTheAnsweredWritesAreApplied(t *testing.T) {
	t.Parallel()
	e := start(t, 3)
	leader, others := e.roles()
	c, witness := e.open(others[0], long), e.open(leader, long)
	c.do(watching(wire.OpGetData, wire.FeaturesPath))
	c.do(create("/n", wire.ModePersistent))
	answered, stopped := 0, make(chan error, 1)
	for len(c.Events) == 0 {
		// Some are always on their way.
		must(t, c.Send(slices.Repeat([]wire.Request{set("/n", nil)}, 4)...))
		if _, err := c.Receive(); err != nil {
			break
		}
		if answered++; answered == 20 {
			go func() { stopped <- e.Stop(others[0]) }()
		}
	}
	late, farewell := c.drain()
	must(t, <-stopped)
	witness.do(ping)
	if applied := witness.do(op(wire.OpExists, "/n")).Stat.Version; !farewell || late > 0 || int(applied) != answered {
		t.Errorf("farewell: %v; %d writes were answered before it and %d after, and %d applied", farewell, answered, late, applied)
	}
}

func TestNoFarewellWhileAWriteMayYetBeApplied(t *testing.T) {
	t.Parallel()
	e := start(t, 3)
	leader, _ := e.roles()
	c := e.open(leader, long)
	c.do(watching(wire.OpGetData, wire.FeaturesPath))
	e.Isolate(leader)
	// They arrive together, so the first answer shows that the write was taken.
	must(t, c.Send(op(wire.OpExists, "/"), create("/n", wire.ModePersistent)))
	c.next()
	must(t, e.Stop(leader))
	if replies, farewell := c.drain(); replies > 0 || farewell {
		t.Errorf("got %d replies, and farewell: %v", replies, farewell)
	}
}

func TestRestoredWatchAsksForAFarewellAndDoesNotFeignOne(t *testing.T) {
	t.Parallel()
	e, features := start(t, 1), []string{wire.FeaturesPath}
	stock, asking := e.open(0, long), []client{}
	for _, opcode := range []wire.Opcode{wire.OpSetWatches, wire.OpSetWatches2} {
		for _, watches := range []wire.Watches{{Data: features}, {Exist: features}, {Children: features}} {
			c := e.open(0, long)
			c.do(wire.Request{Op: wire.Op{Opcode: opcode}, Watches: watches})
			c.wantEvents()
			asking = append(asking, c)
		}
	}
	stopped := make(chan error, 1)
	go func() { stopped <- e.Stop(0) }()
	defer func() { must(t, <-stopped) }()
	for i, c := range append(asking, stock) {
		if _, farewell := c.drain(); farewell != (c != stock) {
			t.Errorf("client %d: farewell: %v", i, farewell)
		}
	}
}
