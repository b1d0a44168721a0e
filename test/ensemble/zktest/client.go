// Package zktest wraps go-zookeeper/zk, a client written independently of
// coordd, with calls that fail the test instead of returning an error.
package zktest

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/coordd/coordd/test/ensemble"
)

// SessionTimeout is long enough for a session to outlast a restart of the
// whole ensemble on a busy machine.
const SessionTimeout = 30 * time.Second

// Open is the ACL that allows everything.
var Open = zk.WorldACL(zk.PermAll)

// Client is a session that is closed when the test ends. The methods of Conn
// are safe on any goroutine; those that can fail the test are not.
type Client struct {
	*zk.Conn
	t           testing.TB
	disconnects atomic.Int32
}

// Connect opens a session on one of addrs.
func Connect(t testing.TB, addrs ...string) *Client {
	t.Helper()
	c := Dial(t, addrs...)
	c.WaitConnected()
	return c
}

// Dial is Connect without waiting for the session.
func Dial(t testing.TB, addrs ...string) *Client {
	t.Helper()
	c := &Client{t: t}
	var connected atomic.Bool
	countDisconnects := func(e zk.Event) {
		if e.Type == zk.EventSession && connected.Swap(e.State == zk.StateHasSession) {
			c.disconnects.Add(1)
		}
	}
	conn, _, err := zk.Connect(addrs, SessionTimeout, zk.WithLogger(silent{}), zk.WithEventCallback(countDisconnects))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	c.Conn = conn
	return c
}

// silent drops the library's line for every refused dial.
type silent struct{}

func (silent) Printf(string, ...any) {}

// Disconnects returns how often an established connection was lost.
func (c *Client) Disconnects() int { return int(c.disconnects.Load()) }

// WaitConnected waits until a request gets through the log and back. The
// library opens a new session if the old one has expired, so a test that cares
// must compare SessionID.
func (c *Client) WaitConnected() {
	c.t.Helper()
	ensemble.Eventually(c.t, "the client has a working session", func() bool {
		if c.State() != zk.StateHasSession {
			return false
		}
		_, err := c.Sync("/")
		return err == nil
	})
}

// MustSync makes later reads see every write acknowledged so far, to anyone.
func (c *Client) MustSync() {
	c.t.Helper()
	_, err := c.Sync("/")
	c.must("sync", "/", err)
}

// MustCreate creates a node with the Open ACL and returns its path.
func (c *Client) MustCreate(path, data string, flags int32) string {
	c.t.Helper()
	created, err := c.Create(path, []byte(data), flags, Open)
	c.must("create", path, err)
	return created
}

// MustGet syncs and then reads a node.
func (c *Client) MustGet(path string) (string, *zk.Stat) {
	c.t.Helper()
	c.MustSync()
	data, stat, err := c.Get(path)
	c.must("get", path, err)
	return string(data), stat
}

// MustList syncs and then returns a node's children in order.
func (c *Client) MustList(path string) []string {
	c.t.Helper()
	c.MustSync()
	children, _, err := c.Children(path)
	c.must("list", path, err)
	slices.Sort(children)
	return children
}

func (c *Client) must(op, path string, err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%s %s at %s: %v", op, path, c.Server(), err)
	}
}
