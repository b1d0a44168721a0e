package server_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/znode"
)

func together(opcode wire.Opcode, ops ...wire.Op) wire.Request {
	return wire.Request{Op: wire.Op{Opcode: opcode}, Ops: ops}
}

// fill gives a new node that many children, in thousands.
func (c client) fill(path string, children int) {
	c.do(create(path, wire.ModePersistent))
	for range children / 1000 {
		c.do(together(wire.OpMulti, slices.Repeat([]wire.Op{create(path+"/", wire.ModeSequential).Op}, 1000)...))
	}
}

func removal(path string) wire.Op {
	return wire.Op{Opcode: wire.OpRemoveRecursive, Path: path, Limit: 1 << 20}
}

func TestOthersGetInBetweenRemovalsThatAreUndone(t *testing.T) {
	e := start(t, 1)
	c, other := e.open(0, long), e.open(0, long)
	c.fill("/big", 2000)
	undone := together(wire.OpMulti, removal("/big"), wire.Op{Opcode: wire.OpCheck, Path: "/absent"})
	const count = 200
	must(t, c.Send(slices.Repeat([]wire.Request{undone}, count)...))
	first := c.next().Zxid
	if between := other.do(set("/", nil)).Zxid; between >= first+count {
		t.Errorf("the other client waited for all %d", count)
	}
}

func TestRemovalsShareOneBudgetPerRequest(t *testing.T) {
	c := start(t, 1).open(0, long)
	c.fill("/a", 50_000)
	c.fill("/b", 50_000)
	if parts := c.do(together(wire.OpMulti, removal("/a"), removal("/b"))).Results; parts[1].Code != wire.NotEmpty {
		t.Errorf("the second got %v", parts[1].Code)
	}
	filtered := wire.Op{Opcode: wire.OpFilteredList, Path: "/a", Filter: wire.OnlyEphemeral}
	c.do(together(wire.OpMultiRead, filtered, filtered))
	c.want(wire.MarshallingError, together(wire.OpMultiRead, slices.Repeat([]wire.Op{filtered}, 3000)...))
}

func TestReadOnlySessionCannotBorrowARealOnesID(t *testing.T) {
	e := start(t, 3, func(cfg *server.Config) { cfg.ReadOnlyMode = true })
	owner := e.open(0, long).do(wire.Request{Op: wire.Op{Opcode: wire.OpCreate2, Path: "/e", ACL: znode.OpenACL(), Mode: wire.ModeEphemeral}}).Stat.EphemeralOwner
	e.Isolate(0)
	request := wire.ConnectRequest{Handshake: e.dial(0, wire.ConnectRequest{Handshake: wire.Handshake{TimeoutMillis: 3000, HasReadOnly: true, ReadOnly: true}}).Handshake}
	request.Session = owner
	if answer := exchange(t, e.Addr(0), request.Append(nil)); answer != "" {
		t.Errorf("it was answered with %q", answer)
	}
}

func TestAuditLeavesOutARefusedACL(t *testing.T) {
	var records bytes.Buffer
	e := start(t, 1, func(cfg *server.Config) { cfg.Audit = slog.New(slog.NewTextHandler(&records, nil)) })
	e.open(0, long).want(wire.InvalidACL, create("/x", wire.ModePersistent, grant("Digest", "ann:secret")))
	must(t, e.Stop(0))
	if text := records.String(); !strings.Contains(text, "result=failure") || strings.Contains(text, "secret") {
		t.Errorf("it recorded %s", text)
	}
}

func TestHistoryChargesForEachACLOnce(t *testing.T) {
	c := start(t, 1, func(cfg *server.Config) { cfg.WatchHistoryBytes = 1 << 20 }).open(0, long)
	var sets []wire.Op
	for i := range 8 {
		path := fmt.Sprint("/", i)
		c.do(create(path, wire.ModePersistent, grant("world", "anyone"), grant("ip", fmt.Sprint("10.0.0.", i))))
		sets = append(sets, set(path, nil).Op)
	}
	since := c.do(ping).Zxid
	c.do(together(wire.OpMulti, slices.Repeat(sets, 2000)...))
	if c.do(wire.Request{Op: wire.Op{Opcode: wire.OpResumeWatches}, Watches: wire.Watches{Since: since, Persistent: []string{"/other"}}}).Gap {
		t.Error("1 MiB does not hold 16,000 changes")
	}
}
