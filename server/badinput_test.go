package server_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/znode"
)

func contents(request wire.Request) []byte { return request.Append(nil)[jute.PrefixBytes:] }

func TestUnfinishedOrSenselessHandshakesAreDropped(t *testing.T) {
	t.Parallel()
	e := start(t, 1)
	whole := (&wire.ConnectRequest{}).Append(nil)
	for name, opening := range map[string][]byte{
		"silence":         {},
		"half a frame":    whole[:len(whole)/2],
		"short frame":     {0, 0, 0, 2, 0, 0},
		"negative length": {0xff, 0xff, 0xff, 0xff},
		"HTTP":            []byte("GET / HTTP/1.1\r\n\r\n"),
	} {
		if answer := exchange(t, e.Addr(0), opening); answer != "" {
			t.Errorf("%s was answered with %q", name, answer)
		}
	}
	e.open(0, long).do(ping)
}

func TestRequestLimit(t *testing.T) {
	e := start(t, 3)
	c := e.open(1, long)
	c.do(create("/n", wire.ModeEphemeral))
	room := server.DefaultMaxRequestBytes - len(contents(set("/n", []byte{})))
	c.do(set("/n", make([]byte, room)))

	_, err := c.Write(binary.BigEndian.AppendUint32(nil, server.DefaultMaxRequestBytes+1))
	must(t, err)
	c.wantClosed()
	if got := len(e.resume(2, c).do(op(wire.OpGetData, "/n")).Data); got != room {
		t.Errorf("after the oversized frame the node has %d bytes, want %d", got, room)
	}
}

func TestLargestConfigurableRequestIsReplicated(t *testing.T) {
	e := start(t, 3, func(cfg *server.Config) { cfg.MaxRequestBytes = server.RequestBytesLimit })
	_, followers := e.roles()
	c, other := e.open(followers[0], long), e.open(followers[1], long)
	c.do(create("/n", wire.ModePersistent))
	data := bytes.Repeat([]byte{7}, server.RequestBytesLimit-len(contents(set("/n", []byte{}))))
	c.do(set("/n", data))
	if other.sees("/n"); !bytes.Equal(other.do(op(wire.OpGetData, "/n")).Data, data) {
		t.Error("another member has other data")
	}
}

func TestMalformedWritesGetAnErrorAndChangeNothing(t *testing.T) {
	e := start(t, 3)
	c := e.open(1, long)
	good, noACL, ttl := create("/n", wire.ModePersistent), create("/m", wire.ModePersistent), create("/t", wire.ModePersistent)
	noACL.ACL, ttl.Opcode, ttl.TTLMillis = nil, wire.OpCreateTTL, -1

	for _, whole := range [][]byte{contents(good), contents(multi(wire.OpMulti, good, set("/n", []byte("x"))))} {
		for cut := 8; cut < len(whole); cut++ {
			must(t, c.SendFrame(whole[:cut]))
			if got := c.next().Code; got != wire.MarshallingError {
				t.Fatalf("%x: got %v", whole[:cut], got)
			}
		}
	}
	c.want(wire.BadArguments, ttl)
	c.want(wire.BadArguments, create("/t", wire.ModeTTL))
	c.want(wire.MarshallingError, multi(wire.OpMulti, good, create("/t", wire.ModeTTL)))
	c.want(wire.MarshallingError, multi(wire.OpMulti, good, op(wire.OpGetData, "/")))
	if parts := c.do(multi(wire.OpMulti, good, noACL)).Results; len(parts) != 2 || parts[1].Code != wire.InvalidACL {
		t.Errorf("a multi with no ACL in it got %+v", parts)
	}
	if root := c.do(op(wire.OpExists, "/")).Stat; root.NumChildren != 1 || root.Pzxid != 0 {
		t.Errorf("the root has changed: %+v", root)
	}
}

func TestRefusalsComeInTurnAndThenCloseTheConnection(t *testing.T) {
	e := start(t, 1)
	unknownScheme := auth("x")
	unknownScheme.Scheme = "magic"
	for i, refused := range []struct {
		request wire.Request
		code    wire.Code
	}{
		{op(999, ""), wire.Unimplemented},
		{op(-10, ""), wire.Unimplemented}, // ZooKeeper's internal createSession
		{op(wire.OpCheck, "/"), wire.Unimplemented},
		{unknownScheme, wire.AuthFailed},
		{auth(strings.Repeat("u", 257) + ":pass"), wire.AuthFailed},
	} {
		c, before, after := e.open(0, long), fmt.Sprint("/before", i), fmt.Sprint("/after", i)
		must(t, c.Send(create(before, wire.ModePersistent), refused.request, create(after, wire.ModePersistent)))
		if first, second := c.next().Code, c.next().Code; first != wire.OK || second != refused.code {
			t.Errorf("case %d: got %v then %v, want OK then %v", i, first, second, refused.code)
		}
		c.wantClosed()
		if e.resume(0, c).sees(after) {
			t.Errorf("case %d: a write behind the refusal took effect", i)
		}
	}
}

func TestMangledRequestsCostOnlyTheirSender(t *testing.T) {
	e := start(t, 3)
	bystander := e.open(0, long)
	guarded := znode.ACL{Perms: znode.PermRead, Identity: znode.Anyone}
	bystander.do(create("/kept", wire.ModePersistent, guarded))
	want := bystander.do(create("/kept-too", wire.ModeEphemeral, guarded)).Stat
	bystander.do(wire.Request{Op: wire.Op{Opcode: wire.OpSetACL, Path: "/", Version: -1, ACL: []znode.ACL{
		{Perms: znode.PermRead | znode.PermCreate, Identity: znode.Anyone},
	}}})

	seeds := []wire.Request{
		create("/a", wire.ModeSequential), set("/a", []byte("data")), op(wire.OpDelete, "/kept"), watching(wire.OpGetChildren, "/"),
		{Op: wire.Op{Opcode: wire.OpMulti}, Ops: []wire.Op{create("/b", wire.ModeEphemeral).Op, op(wire.OpCheck, "/b").Op}},
		{Op: wire.Op{Opcode: wire.OpSetWatches2}, Watches: wire.Watches{Data: []string{"/a", ""}, Recursive: []string{"x"}}},
	}
	random, c := rand.New(rand.NewPCG(2, 0)), e.open(1, long)
	for range 1500 {
		frame := contents(seeds[random.IntN(len(seeds))])
		for range 1 + random.IntN(3) {
			frame[7+random.IntN(len(frame)-7)] = []byte{0, 1, 0x7f, 0xff, byte(random.Uint32())}[random.IntN(5)]
		}
		binary.BigEndian.PutUint32(frame, 1)
		if binary.BigEndian.Uint32(frame[4:]) == uint32(wire.OpPing) {
			continue // Its reply has an xid of its own.
		}
		must(t, c.SendFrame(frame))
		reply, err := c.Receive()
		if must(t, err); reply.Code == wire.AuthFailed || reply.Zxid == wire.NoZxid {
			c.wantClosed()
			c = e.resume(random.IntN(3), c)
		}
	}
	for member := range 3 {
		if got := e.open(member, long).do(op(wire.OpExists, "/kept-too")).Stat; got != want {
			t.Errorf("member %d has %+v, want %+v", member, got, want)
		}
	}
	bystander.do(ping)
}

func TestClientThatStopsReadingDelaysNobodyAndLosesNothing(t *testing.T) {
	e := start(t, 1)
	stalled, other := e.open(0, long), e.open(0, long)
	other.do(create("/big", wire.ModePersistent))
	other.do(set("/big", make([]byte, 256<<10)))
	// Far more than the socket and the outbox hold, with a write at the very end.
	reads := slices.Repeat([]wire.Request{op(wire.OpGetData, "/big")}, 1000)
	must(t, stalled.Send(append(reads, create("/behind", wire.ModePersistent))...))
	for range 200 {
		other.do(create("/n", wire.ModeSequential))
	}
	if other.sees("/behind") {
		t.Error("the server went on reading from a client that does not read")
	}
	for range len(reads) + 1 {
		if reply := stalled.next(); reply.Code != wire.OK {
			t.Fatalf("got %v", reply.Code)
		}
	}
}

func TestLargeListingsBehindAWriteAreAllAnswered(t *testing.T) {
	c := start(t, 1).open(0, long)
	multi := op(wire.OpMulti, "")
	multi.Ops = slices.Repeat([]wire.Op{create("/"+strings.Repeat("n", 1000), wire.ModeSequential).Op}, 900)
	c.do(multi)
	c.do(multi)
	// Together they are more than an outbox may hold.
	listings := slices.Repeat([]wire.Request{op(wire.OpGetChildren, "/")}, 120)
	must(t, c.Send(append([]wire.Request{ping}, listings...)...))
	c.next()
	for range listings {
		if got := len(c.next().Names); got != 1801 {
			t.Fatalf("listed %d children", got)
		}
	}
}

func TestMultiReadCannotAskForUnboundedMemory(t *testing.T) {
	c := start(t, 1).open(0, long)
	c.do(create("/big", wire.ModePersistent))
	c.do(set("/big", make([]byte, 1_000_000)))
	request := op(wire.OpMultiRead, "")
	request.Ops = slices.Repeat([]wire.Op{op(wire.OpGetData, "/big").Op}, 10_000)
	c.want(wire.MarshallingError, request)
}

func TestConnectionsPerAddressAreLimited(t *testing.T) {
	e := start(t, 1, func(cfg *server.Config) { cfg.MaxConnectionsPerIP = 2 })
	first, _ := e.open(0, long), e.open(0, long)
	if _, err := wiretest.Open(e.Addr(0), time.Minute); !closedByPeer(err) {
		t.Errorf("a third connection got %v", err)
	}
	must(t, first.Close())
	e.open(0, long).do(ping)
}
