package server_test

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/server/servertest"
	"github.com/coordd/coordd/znode"
)

func TestMain(m *testing.M) {
	// A future that Raft abandons at shutdown keeps its one waiter.
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/hashicorp/raft.(*deferError).Error"))
}

// long is a session timeout that no test reaches.
const long = time.Minute

type ensemble struct {
	*servertest.Ensemble
	t    *testing.T
	size int
}

func start(t *testing.T, voters int, configure ...func(*server.Config)) ensemble {
	t.Helper()
	return startWith(t, servertest.Options{Voters: voters}, configure...)
}

func startWith(t *testing.T, options servertest.Options, configure ...func(*server.Config)) ensemble {
	t.Helper()
	options.Configure = func(member int, cfg *server.Config) {
		cfg.MinSessionTimeout, cfg.MaxSessionTimeout = 100*time.Millisecond, long
		cfg.Logger = slog.New(slog.NewTextHandler(t.Output(), nil)).With("member", member)
		for _, change := range configure {
			change(cfg)
		}
	}
	e, err := servertest.Start(options)
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return ensemble{e, t, options.Voters + options.Observers}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// roles returns the leader and the other members.
func (e ensemble) roles() (leader int, others []int) {
	e.t.Helper()
	leader, err := e.Leader()
	must(e.t, err)
	for i := range e.size {
		if i != leader {
			others = append(others, i)
		}
	}
	return leader, others
}

func (e ensemble) wipe(member int) {
	e.t.Helper()
	must(e.t, e.Stop(member))
	must(e.t, os.RemoveAll(e.DataDir(member)))
}

type client struct {
	*wiretest.Conn
	t testing.TB
}

// dial tries until the member answers the handshake, as a real client would.
func (e ensemble) dial(member int, request wire.ConnectRequest) client {
	e.t.Helper()
	var conn *wiretest.Conn
	eventually(e.t, "a handshake", func() bool {
		var err error
		conn, err = wiretest.Dial(e.Addr(member), request)
		return err == nil
	})
	e.t.Cleanup(func() { _ = conn.Close() })
	return client{conn, e.t}
}

func (e ensemble) open(member int, timeout time.Duration) client {
	e.t.Helper()
	return e.dial(member, wire.ConnectRequest{Handshake: wire.Handshake{TimeoutMillis: int32(timeout.Milliseconds())}})
}

func (e ensemble) resume(member int, old client) client {
	e.t.Helper()
	return e.dial(member, wire.ConnectRequest{Handshake: old.Handshake})
}

func (c client) try(request wire.Request) wire.Reply {
	c.t.Helper()
	reply, err := c.Call(request)
	must(c.t, err)
	return reply
}

func (c client) do(request wire.Request) wire.Reply {
	c.t.Helper()
	return c.want(wire.OK, request)
}

func (c client) want(code wire.Code, request wire.Request) wire.Reply {
	c.t.Helper()
	reply := c.try(request)
	if reply.Code != code {
		c.t.Fatalf("opcode %d on %q: got %v, want %v", request.Opcode, request.Path, reply.Code, code)
	}
	return reply
}

func (c client) next() wire.Reply {
	c.t.Helper()
	reply, err := c.Receive()
	must(c.t, err)
	return reply
}

// sees reports whether a node exists, as of now.
func (c client) sees(path string) bool {
	c.t.Helper()
	c.do(op(wire.OpSync, "/"))
	return c.try(op(wire.OpExists, path)).Code == wire.OK
}

type event struct {
	kind znode.EventType
	path string
}

// wantEvents checks the events since the last check, as of now.
func (c client) wantEvents(want ...event) {
	c.t.Helper()
	c.do(op(wire.OpSync, "/"))
	var got []event
	for _, e := range c.Events {
		got = append(got, event{e.Type, e.Path})
	}
	if c.Events = nil; !slices.Equal(got, want) {
		c.t.Fatalf("got events %v, want %v", got, want)
	}
}

// wantClosed checks that the server closes the connection without another reply.
func (c client) wantClosed() {
	c.t.Helper()
	if reply, err := c.Receive(); !closedByPeer(err) {
		c.t.Fatalf("got %+v and error %v, want a closed connection", reply, err)
	}
}

func closedByPeer(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// exchange sends raw bytes and returns all that comes back before the server
// closes the connection.
func exchange(t *testing.T, address string, send []byte) string {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	defer func() { _ = conn.Close() }()
	must(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
	_, err = conn.Write(send)
	must(t, err)
	answer, err := io.ReadAll(conn)
	if !closedByPeer(err) {
		must(t, err)
	}
	return string(answer)
}

func op(opcode wire.Opcode, path string) wire.Request {
	return wire.Request{Op: wire.Op{Opcode: opcode, Path: path, Version: znode.AnyVersion}}
}

func watching(opcode wire.Opcode, path string) wire.Request {
	request := op(opcode, path)
	request.Watch = true
	return request
}

func create(path string, mode wire.CreateMode, acl ...znode.ACL) wire.Request {
	request := op(wire.OpCreate2, path)
	request.Mode, request.ACL = mode, acl
	if acl == nil {
		request.ACL = znode.OpenACL()
	}
	return request
}

func set(path string, data []byte) wire.Request {
	request := op(wire.OpSetData, path)
	request.Data = data
	return request
}

func auth(credential string) wire.Request {
	return wire.Request{Op: wire.Op{Opcode: wire.OpAuth, Data: []byte(credential)}, Scheme: znode.SchemeDigest}
}

var ping = op(wire.OpPing, "")
