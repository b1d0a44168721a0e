//go:build external

package differential

import (
	"slices"
	"testing"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// TestScripts compares what a random run cannot: what the clock sets off, and
// exact limits.
func TestScripts(t *testing.T) {
	const short, long = 3000, 600_000
	p := newPair(t, settings{minTimeoutMillis: short, maxTimeoutMillis: long, sweepMillis: 200})
	play := func(t *testing.T, steps ...step) (seen []observation) {
		t.Helper()
		for _, st := range steps {
			var err error
			if seen, err = p.play(st); err != nil {
				t.Fatal(err)
			}
		}
		return seen
	}
	script := func(name string, run func(*testing.T)) {
		if !t.Run(name, run) {
			t.FailNow() // The sides are out of step, so the rest would fail too.
		}
	}
	wantDeleted := func(t *testing.T, seen []observation, path string) {
		t.Helper()
		if !slices.ContainsFunc(seen, func(o observation) bool {
			return o.Event != nil && o.Event.Type == znode.Deleted && o.Event.Path == path
		}) {
			t.Errorf("neither side reported the end of %s: %s", path, describe(seen))
		}
	}
	watchAll, watchRoot := request(wire.OpAddWatch, "/"), request(wire.OpAddWatch, "/")
	watchAll.WatchKind = wire.AddRecursive
	play(t, step{Dial: &dial{TimeoutMillis: long}}, alone(watchAll), alone(watchRoot))

	script("session expiry", func(t *testing.T) {
		wantDeleted(t, play(t, step{
			Client: 1, Dial: &dial{Member: 1, TimeoutMillis: short},
			Requests: []wire.Request{create("/ephemeral", wire.ModeEphemeral)},
			HangUp:   true, AwaitGone: "/ephemeral",
		}), "/ephemeral")
		seen := play(t, step{Client: 1, Dial: &dial{Member: 2, TimeoutMillis: short, Resume: true}})
		if h := seen[0].Handshake; h == nil || h.Session != 0 {
			t.Errorf("neither side called the session expired: %s", describe(seen))
		}
	})

	script("containers", func(t *testing.T) {
		// The opcode, not the mode, makes a container outside a multi.
		plain, unused, emptied := create("/plain", wire.ModeContainer), create("/unused", wire.ModeContainer), create("/emptied", wire.ModePersistent)
		plain.Opcode, emptied.Opcode = wire.OpCreate2, wire.OpCreateContainer
		wantDeleted(t, play(t, step{Requests: []wire.Request{
			plain, create("/plain/child", wire.ModePersistent), request(wire.OpDelete, "/plain/child"),
			unused, emptied, create("/emptied/child", wire.ModePersistent), request(wire.OpDelete, "/emptied/child"),
		}, AwaitGone: "/emptied"}), "/emptied")
		play(t, alone(request(wire.OpGetChildren2, "/")))
	})

	script("time to live", func(t *testing.T) {
		parent, child := create("/ttl", wire.ModeTTL), create("/ttl/child", wire.ModeTTL)
		parent.TTLMillis, child.TTLMillis = 1, 1000
		both := request(wire.OpMulti, "")
		both.Ops = []wire.Op{parent.Op, child.Op}
		wantDeleted(t, play(t, step{Requests: []wire.Request{both}, AwaitGone: "/ttl"}), "/ttl/child")
		play(t, alone(request(wire.OpGetChildren2, "/")))
	})

	script("invalid UTF-8 and emoji", func(t *testing.T) {
		seen := play(t, step{Requests: []wire.Request{
			create("/\xff", wire.ModePersistent), create("/\xed\xa0\x80", wire.ModeSequential),
			request(wire.OpSetData, "/\xc0\xaf"), request(wire.OpDelete, "/\xff"), request(wire.OpExists, "/\xff"),
			create("/😀", wire.ModePersistent), request(wire.OpSetData, "/😀"), request(wire.OpExists, "/😀"),
		}})
		if reply := seen[0].Reply; reply == nil || reply.Code != wire.BadArguments {
			t.Errorf("neither side refused the path: %s", describe(seen))
		}
	})

	script("quotas", func(t *testing.T) {
		const quota = "/zookeeper/quota/limited"
		withData := func(r wire.Request, data string) wire.Request {
			r.Data = []byte(data)
			return r
		}
		usage := request(wire.OpGetData, quota+"/zookeeper_stats")
		steps := []step{}
		for _, r := range []wire.Request{
			withData(create("/limited", wire.ModePersistent), "abc"), create(quota, wire.ModePersistent),
			withData(create(quota+"/zookeeper_limits", wire.ModePersistent), "count=1,bytes=-1=;byteHardLimit=10;countHardLimit=3"),
			withData(create(usage.Path, wire.ModePersistent), "count=0,bytes=0"), usage,
			withData(create("/limited/a", wire.ModeEphemeral), "1234567"), withData(create("/limited/b", wire.ModePersistent), "x"),
			create("/limited/b", wire.ModePersistent), create("/limited/c", wire.ModePersistent), usage, request(wire.OpExists, usage.Path),
			request(wire.OpDelete, "/limited/a"), withData(request(wire.OpSetData, "/limited/b"), "1234567"), usage,
			withData(request(wire.OpSetData, "/limited"), "abcd"),
		} {
			steps = append(steps, alone(r))
		}
		if seen := play(t, steps...); seen[0].Reply == nil || seen[0].Reply.Code != wire.QuotaExceeded {
			t.Errorf("neither side enforced the quota: %s", describe(seen))
		}
	})

	script("longest request", func(t *testing.T) {
		const defaultMaxBuffer = 1<<20 - 1
		largest := create("/large", wire.ModePersistent)
		largest.Data = make([]byte, defaultMaxBuffer-len(contents(largest)))
		if seen := play(t, alone(largest), alone(request(wire.OpGetData, "/large"))); !seen[0].succeeded(wire.OpGetData) {
			t.Errorf("neither side took the longest request: %s", describe(seen))
		}
		largest.Data = append(largest.Data, 0)
		if seen := play(t, alone(largest)); !seen[0].Closed {
			t.Errorf("neither side hung up on one byte more: %s", describe(seen))
		}
		play(t, step{Dial: &dial{Member: 1, TimeoutMillis: long, Resume: true}})
	})
}

// create returns a request for an open node, with the opcode that suits mode.
func create(path string, mode wire.CreateMode) wire.Request {
	r := request(wire.OpCreate2, path)
	r.ACL, r.Mode = znode.OpenACL(), mode
	if mode == wire.ModeContainer {
		r.Opcode = wire.OpCreateContainer
	} else if mode.TTL() {
		r.Opcode = wire.OpCreateTTL
	}
	return r
}
