package server_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/znode"
)

func TestPipelinedReadsSeeEarlierWritesAndNoLaterOnes(t *testing.T) {
	e := start(t, 3)
	for member := range 3 {
		c, path := e.open(member, long), fmt.Sprint("/register", member)
		c.do(create(path, wire.ModePersistent))
		random := rand.New(rand.NewPCG(1, uint64(member)))
		written := int32(0)
		for range 20 {
			var burst []wire.Request
			var versions []int32
			for range 1 + random.IntN(600) {
				request := op(wire.OpGetData, path)
				if random.IntN(4) == 0 {
					written++
					request = set(path, []byte(strconv.Itoa(int(written))))
				}
				burst, versions = append(burst, request), append(versions, written)
			}
			must(t, c.Send(burst...))
			var lastZxid znode.Zxid
			for i, want := range versions {
				reply := c.next()
				if reply.Code != wire.OK || reply.Stat.Version != want || reply.Zxid < lastZxid {
					t.Fatalf("member %d, request %d: got %+v after zxid %v, want version %d", member, i, reply, lastZxid, want)
				}
				lastZxid = reply.Zxid
			}
		}
	}
}

func TestEventFallsBetweenTheReplyThatSetItAndTheOneThatShowsIt(t *testing.T) {
	e := start(t, 3)
	watcher, writer := e.open(0, long), e.open(1, long)
	writer.do(create("/n", wire.ModePersistent))
	watcher.sees("/n")
	for round := range 300 {
		// Every other round, the read that sets the watch is parked behind a write.
		if round%2 == 0 {
			must(t, watcher.Send(ping, watching(wire.OpGetData, "/n")))
			must(t, writer.Send(set("/n", nil)))
			watcher.next()
		} else {
			must(t, writer.Send(set("/n", nil)))
			must(t, watcher.Send(watching(wire.OpGetData, "/n")))
		}
		watched := watcher.next().Stat.Version
		if len(watcher.Events) > 0 {
			t.Fatalf("round %d: the event came before the reply that set the watch", round)
		}
		writer.next()
		must(t, writer.Send(set("/n", nil)))
		for watcher.do(op(wire.OpGetData, "/n")).Stat.Version == watched {
			if len(watcher.Events) > 0 {
				t.Fatalf("round %d: a read after the event did not show the change", round)
			}
		}
		if len(watcher.Events) != 1 {
			t.Fatalf("round %d: a read showed the change after the events %v", round, watcher.Events)
		}
		writer.next()
		watcher.wantEvents(event{znode.DataChanged, "/n"})
	}
}

func TestWatchesCatchUpOnAnotherMember(t *testing.T) {
	e := start(t, 3)
	c, other := e.open(0, long), e.open(1, long)
	for _, path := range []string{"/same", "/set", "/gone", "/parent"} {
		c.do(create(path, wire.ModePersistent))
	}
	since := c.do(ping).Zxid
	must(t, c.Close())
	other.do(set("/set", nil))
	other.do(op(wire.OpDelete, "/gone"))
	other.do(create("/parent/child", wire.ModePersistent))

	c = e.resume(2, c)
	c.do(wire.Request{Op: wire.Op{Opcode: wire.OpSetWatches2}, Watches: wire.Watches{
		Since: since, Data: []string{"/same", "/set", "/gone"}, Exist: []string{"/parent/child", "/later"},
		Children: []string{"/parent"}, Recursive: []string{"/parent"},
	}})
	c.wantEvents(event{znode.DataChanged, "/set"}, event{znode.Deleted, "/gone"},
		event{znode.Created, "/parent/child"}, event{znode.ChildrenChanged, "/parent"})
	for _, path := range []string{"/same", "/set", "/parent/child"} {
		other.do(set(path, nil))
	}
	other.do(create("/later", wire.ModePersistent))
	c.wantEvents(event{znode.DataChanged, "/same"}, event{znode.DataChanged, "/parent/child"}, event{znode.Created, "/later"})
}

func TestIdentityAppliesFromItsPlaceInThePipeline(t *testing.T) {
	e := start(t, 3)
	c := e.open(1, long)
	c.do(create("/private", wire.ModePersistent, znode.ACL{Perms: znode.PermAll, Identity: znode.Digest("user:pass")}))
	read, write := op(wire.OpGetData, "/private"), set("/private", nil)
	must(t, c.Send(write, read, auth("user:pass"), write, read))
	for i, want := range []wire.Code{wire.NoAuth, wire.NoAuth, wire.OK, wire.OK, wire.OK} {
		if got := c.next().Code; got != want {
			t.Errorf("request %d: got %v, want %v", i, got, want)
		}
	}
}

func TestEventsNeedReadPermission(t *testing.T) {
	e := start(t, 1)
	owner, outsider := e.open(0, long), e.open(0, long)
	owner.do(auth("user:pass"))
	recursive := op(wire.OpAddWatch, "/")
	recursive.WatchKind = wire.AddRecursive
	owner.do(recursive)
	outsider.do(recursive)
	owner.do(create("/secret", wire.ModePersistent, znode.ACL{Perms: znode.PermAll, Identity: znode.Identity{Scheme: znode.SchemeAuth}}))
	owner.do(create("/public", wire.ModePersistent))
	owner.wantEvents(event{znode.Created, "/secret"}, event{znode.Created, "/public"})
	outsider.wantEvents(event{znode.Created, "/public"})
}

func TestMembersWithDifferentSettingsAgree(t *testing.T) {
	e := start(t, 3, func(cfg *server.Config) {
		cfg.SkipACL, cfg.DisableTTL = cfg.ID == 0, cfg.ID == 1
		if cfg.ID == 2 {
			cfg.SuperDigest = znode.Digest("root:pass").ID
		}
	})
	clients := []client{e.open(0, long), e.open(1, long), e.open(2, long)}
	clients[0].do(create("/locked", wire.ModePersistent, znode.ACL{Perms: znode.PermRead, Identity: znode.Anyone}))
	ttl := create("/ttl", wire.ModeTTLSequential)
	ttl.Opcode, ttl.TTLMillis = wire.OpCreateTTL, time.Hour.Milliseconds()
	for member, want := range [][2]wire.Code{{wire.OK, wire.OK}, {wire.NoAuth, wire.Unimplemented}, {wire.OK, wire.OK}} {
		clients[member].do(auth("root:pass"))
		clients[member].want(want[0], set("/locked", nil))
		clients[member].want(want[1], ttl)
	}
	for member, c := range clients {
		c.sees("/")
		version, children := c.do(op(wire.OpExists, "/locked")).Stat.Version, c.do(op(wire.OpGetChildren, "/")).Names
		if version != 2 || !slices.Equal(children, []string{"locked", "ttl0000000001", "ttl0000000002", "zookeeper"}) {
			t.Errorf("member %d has version %d and children %v", member, version, children)
		}
	}
}

func TestContainersAndTTLNodesAreSwept(t *testing.T) {
	t.Parallel()
	e := start(t, 3, func(cfg *server.Config) { cfg.ContainerSweep = 50 * time.Millisecond })
	c := e.open(0, long)
	for _, path := range []string{"/unused", "/occupied", "/emptied"} {
		container := create(path, wire.ModeContainer)
		container.Opcode = wire.OpCreateContainer
		c.do(container)
	}
	for path, ttl := range map[string]time.Duration{"/emptied/brief": time.Second, "/occupied/lasting": time.Hour} {
		request := create(path, wire.ModeTTL)
		request.Opcode, request.TTLMillis = wire.OpCreateTTL, ttl.Milliseconds()
		c.do(request)
	}
	c.do(watching(wire.OpExists, "/emptied"))
	eventually(t, "the sweep", func() bool { return !c.sees("/emptied") })
	c.wantEvents(event{znode.Deleted, "/emptied"})
	if !c.sees("/unused") || !c.sees("/occupied/lasting") {
		t.Error("the sweep took a node that was still wanted")
	}
}

func TestFourLetterWords(t *testing.T) {
	e := start(t, 3, func(cfg *server.Config) {
		if cfg.ID == 2 {
			cfg.FourLetterWords = []string{"isro"}
		}
	})
	ask := func(member int, word string) string { return exchange(t, e.Addr(member), []byte(word+"\n")) }
	for word, want := range map[string]string{
		"ruok": "imok", "isro": "rw", "envi": "Environment:\nzookeeper.version=3.9.5-", "srvr": "Zookeeper version: 3.9.5-",
	} {
		if got := ask(0, word); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want it to start with %q", word, got, want)
		}
	}
	if got, want := ask(2, "ruok"), "ruok is not executed because it is not in the whitelist.\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	e.Isolate(0)
	eventually(t, "the member to stop serving", func() bool {
		return ask(0, "srvr") == "This ZooKeeper instance is not currently serving requests\n"
	})
	if ruok, isro := ask(0, "ruok"), ask(0, "isro"); ruok != "imok" || isro != "null" {
		t.Errorf("without a leader: ruok %q, isro %q", ruok, isro)
	}
}
