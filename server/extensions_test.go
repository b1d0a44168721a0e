package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/znode"
)

func listPage(path, after string, limit uint32) wire.Request {
	return wire.Request{Op: wire.Op{Opcode: wire.OpListPage, Path: path, After: after, Limit: limit}}
}

func removeRecursive(path string, limit uint32) wire.Request {
	return wire.Request{Op: wire.Op{Opcode: wire.OpRemoveRecursive, Path: path, Limit: limit}}
}

func resumeWatches(zxid znode.Zxid, position int32, recursive ...string) wire.Request {
	return wire.Request{Op: wire.Op{Opcode: wire.OpResumeWatches}, Watches: wire.Watches{Since: zxid, Position: position, Recursive: recursive}}
}

func as(opcode wire.Opcode, request wire.Request) wire.Request {
	request.Opcode = opcode
	return request
}

func TestFeaturesAreFoundOnlyByThoseWhoAsk(t *testing.T) {
	c := start(t, 1).open(0, long)
	if got := string(c.do(op(wire.OpGetData, wire.FeaturesPath)).Data); got != "ping-lease list-page resume-watches keeper" {
		t.Errorf("the features are %q", got)
	}
	if got := c.do(op(wire.OpGetData, wire.KeeperFlagsPath)).Data; !slices.Equal(got, []byte{0xf8}) {
		t.Errorf("the flags are %x", got)
	}
	c.want(wire.NoNode, op(wire.OpExists, "/keeper"))
	c.do(create("/keeper", wire.ModePersistent))
	c.do(create(wire.KeeperFlagsPath, wire.ModePersistent))
	if got := c.do(op(wire.OpGetData, wire.KeeperFlagsPath)).Data; got != nil {
		t.Errorf("a real node reads as %x", got)
	}
}

func TestPagesListEveryLastingChildOnce(t *testing.T) {
	c := start(t, 1).open(0, long)
	c.do(create("/p", wire.ModePersistent))
	for range 3 {
		c.do(multi(wire.OpMulti, slices.Repeat([]wire.Request{create("/p/"+strings.Repeat("n", 500), wire.ModeSequential)}, 1000)...))
	}
	want := c.do(op(wire.OpGetChildren, "/p")).Names
	for limit, wantPages := range map[uint32]int{0: 3, 1000: 3, 999: 4, 7: 429} {
		var got []string
		pages := 0
		for after, more := "", true; more; pages++ {
			page := c.do(listPage("/p", after, limit))
			got, after, more = append(got, page.Names...), page.Names[len(page.Names)-1], page.More
			if pages == 1 { // Behind the cursor, where it must not shift the pages to come.
				c.do(create("/p/a", wire.ModePersistent))
			}
		}
		if c.do(op(wire.OpDelete, "/p/a")); !slices.Equal(got, want) || pages != wantPages {
			t.Errorf("limit %d: got %d names in %d pages, want %d in %d", limit, len(got), pages, len(want), wantPages)
		}
	}
	last := listPage("/p", "z", 0)
	last.Watch = true
	if page := c.do(last); page.More || len(page.Names) > 0 || page.Stat.NumChildren != 3000 {
		t.Errorf("past the end: %+v", page)
	}
	c.do(create("/p/z", wire.ModePersistent))
	c.wantEvents(event{znode.ChildrenChanged, "/p"})
}

func TestWatchResumesFromAnyEventOnAnyMember(t *testing.T) {
	e := start(t, 3)
	writer, live, stock := e.open(0, long), e.open(1, long), e.open(1, long)
	watches := resumeWatches(writer.do(ping).Zxid, 0, "/a", "/a/b")
	watches.Watches.Persistent = []string{"/a"}
	live.do(watches)
	stock.do(op(wire.OpAddWatch, "/a"))
	writer.do(multi(wire.OpMulti, create("/a", wire.ModePersistent), create("/other", wire.ModePersistent), create("/a/b", wire.ModeEphemeral)))
	writer.do(multi(wire.OpMulti, set("/a", nil), set("/a", nil), op(wire.OpCheck, "/absent")))
	writer.do(multi(wire.OpMulti, set("/a", nil), set("/a", nil)))
	writer.do(op(wire.OpCloseSession, ""))
	if live.sees("/"); len(live.Events) != 7 {
		t.Fatalf("got the events %v", live.Events)
	}
	if stock.sees("/"); slices.ContainsFunc(stock.Events, func(e wire.Event) bool { return e.Position != 0 }) {
		t.Errorf("a client that did not ask got positions: %v", stock.Events)
	}

	must(t, e.Restart(2)) // Its history comes back with its log.
	for i, seen := range live.Events {
		c := e.open(i%3, long)
		watches.Watches.Since, watches.Watches.Position = seen.Zxid, seen.Position
		if gap := c.do(watches).Gap; gap || !slices.Equal(c.Events, live.Events[i+1:]) {
			t.Errorf("from %v: got gap %v and %v, want %v", seen, gap, c.Events, live.Events[i+1:])
		}
	}
}

func TestWatchReportsAGapWhenTheHistoryIsGone(t *testing.T) {
	for name, configure := range map[string]func(*server.Config){
		"overwritten":   func(cfg *server.Config) { cfg.WatchHistoryBytes = 1000 },
		"in a snapshot": func(cfg *server.Config) { cfg.SnapshotBytes = 4096 },
	} {
		t.Run(name, func(t *testing.T) {
			e := start(t, 1, configure)
			c := e.open(0, long)
			seen := c.do(ping).Zxid
			eventually(t, "a gap", func() bool {
				fill(c, fmt.Sprint("/n", c.do(ping).Zxid, "-"))
				must(t, e.Restart(0))
				c = e.open(0, long)
				return c.do(resumeWatches(seen, 0, "/")).Gap
			})
			c.do(create("/later", wire.ModePersistent))
			c.wantEvents(event{znode.Created, "/later"})
		})
	}
}

func TestKeeperReads(t *testing.T) {
	c := start(t, 1).open(0, long)
	c.do(multi(wire.OpMulti, create("/p", wire.ModePersistent), create("/p/e", wire.ModeEphemeral), create("/p/k", wire.ModePersistent)))
	list := op(wire.OpFilteredList, "/p")
	for filter, want := range [][]string{{"e", "k"}, {"k"}, {"e"}} {
		list.Filter = wire.Filter(filter)
		alone, parts := c.do(list), c.do(multi(wire.OpMultiRead, list, op(wire.OpExists, "/p/k"), op(wire.OpExists, "/x"))).Results
		if !slices.Equal(alone.Names, want) || alone.Stat.NumChildren != 2 || !slices.Equal(parts[0].Names, want) ||
			parts[1].Stat.Czxid != alone.Stat.Czxid || parts[2].Code != wire.NoNode {
			t.Errorf("filter %d: got %+v and %+v", filter, alone, parts)
		}
	}
	missing := multi(wire.OpMultiRead, op(wire.OpGetData, "/x"), op(wire.OpExists, "/p"))
	for _, want := range []wire.Opcode{wire.OpError, wire.OpGetData} {
		if parts := c.do(missing).Results; parts[0].Opcode != want || parts[0].Code != wire.NoNode || parts[1].Stat.NumChildren != 2 {
			t.Errorf("got %+v, want the failed part to have opcode %d", parts, want)
		}
		c.do(op(wire.OpGetData, wire.KeeperFlagsPath))
	}
	list.Filter = 3
	c.want(wire.BadArguments, list)
}

func TestKeeperWrites(t *testing.T) {
	e := start(t, 3)
	c, watcher := e.open(0, long), e.open(1, long)
	c.do(op(wire.OpCheckNotExists, "/p"))
	ensure := as(wire.OpCreateIfNotExists, create("/p", wire.ModePersistent))
	for _, data := range []string{"first", "second"} {
		if ensure.Data = []byte(data); c.do(ensure).Path != "/p" || string(c.do(op(wire.OpGetData, "/p")).Data) != "first" {
			t.Errorf("the %s createIfNotExists went wrong", data)
		}
	}
	check := op(wire.OpCheckNotExists, "/p")
	for version, want := range map[int32]wire.Code{-1: wire.NodeExists, 0: wire.NodeExists, 1: wire.OK} {
		check.Version = version
		c.want(want, check)
	}

	c.do(multi(wire.OpMulti, ensure, create("/p/a", wire.ModePersistent), create("/p/a/e", wire.ModeEphemeral)))
	watcher.sees("/p")
	watcher.do(resumeWatches(c.do(ping).Zxid, 0, "/p"))
	c.want(wire.NotEmpty, removeRecursive("/p", 2))
	c.want(wire.NoNode, removeRecursive("/x", 3))
	c.want(wire.BadArguments, removeRecursive("/zookeeper", 9))
	if parts := c.do(multi(wire.OpMulti, removeRecursive("/p", 3), op(wire.OpCheck, "/p"))).Results; parts[1].Code != wire.NoNode {
		t.Errorf("got %+v", parts)
	}
	if got := c.do(op(wire.OpGetAllChildrenNumber, "/p")).Count; got != 2 {
		t.Errorf("a failed multi left %d of 2 descendants", got)
	}
	c.do(removeRecursive("/p", 3))
	watcher.wantEvents(event{znode.Deleted, "/p/a/e"}, event{znode.Deleted, "/p/a"}, event{znode.Deleted, "/p"})
	if left := c.do(op(wire.OpGetEphemerals, "/")).Names; len(left) > 0 {
		t.Errorf("the session still owns %v", left)
	}
}
