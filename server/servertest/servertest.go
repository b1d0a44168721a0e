// Package servertest runs a coordd ensemble inside the calling process, on
// loopback, for tests of programs that use one. It can stop, wipe and cut off
// members, expire sessions and drop connections.
package servertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coordd/coordd/server"
)

// patience bounds every wait.
const patience = 30 * time.Second

// Options describe an ensemble. The zero value is one member with the defaults.
type Options struct {
	Voters, Observers int
	// Configure, if set, may change a member's Config each time that it starts.
	// The log is discarded unless it sets a Logger.
	Configure func(member int, cfg *server.Config)
}

// An Ensemble is a set of members, numbered from zero with the voters first.
// Its methods may be called concurrently, for different members.
type Ensemble struct {
	options Options
	dir     string
	members []*member
	network network
}

type member struct {
	clients, peers *port

	mu     sync.Mutex
	server *server.Server
}

// Start starts an ensemble and waits until every member serves.
func Start(options Options) (*Ensemble, error) {
	options.Voters = max(options.Voters, 1)
	dir, err := os.MkdirTemp("", "coordd-servertest-")
	if err != nil {
		return nil, err
	}
	e := &Ensemble{options: options, dir: dir}
	if err := e.startAll(); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// TB is the part of testing.TB that New needs.
type TB interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// New is Start for a test, which it fails on an error. The ensemble is closed
// when the test ends.
func New(t TB, options Options) *Ensemble {
	t.Helper()
	e, err := Start(options)
	if err != nil {
		t.Fatalf("start an ensemble: %v", err)
	}
	t.Cleanup(func() {
		if err := e.Close(); err != nil {
			t.Errorf("close the ensemble: %v", err)
		}
	})
	return e
}

func (e *Ensemble) startAll() (err error) {
	for range e.options.Voters + e.options.Observers {
		m := &member{}
		e.members = append(e.members, m)
		if m.clients, err = openPort(); err != nil {
			return err
		}
		if m.peers, err = openPort(); err != nil {
			return err
		}
	}
	for i := range e.members {
		if err := e.Restart(i); err != nil {
			return err
		}
	}
	for i := range e.members {
		if err := e.AwaitServing(i); err != nil {
			return err
		}
	}
	return nil
}

// Close stops every member and removes their data.
func (e *Ensemble) Close() (err error) {
	for i := range e.members {
		e.Isolate(i) // There is nobody to hand the lead to.
	}
	for i, m := range e.members {
		err = errors.Join(err, e.Stop(i), m.clients.close(), m.peers.close())
	}
	return errors.Join(err, os.RemoveAll(e.dir))
}

// Addr returns the address at which clients reach a member. It stays the same
// when the member restarts.
func (e *Ensemble) Addr(member int) string { return e.members[member].clients.address() }

// Addrs returns the Addr of every member.
func (e *Ensemble) Addrs() []string {
	addrs := make([]string, len(e.members))
	for i := range addrs {
		addrs[i] = e.Addr(i)
	}
	return addrs
}

// ConnectString returns Addrs joined by commas, as clients take them.
func (e *Ensemble) ConnectString() string { return strings.Join(e.Addrs(), ",") }

// DataDir returns a member's data directory. Remove it while the member is
// stopped to simulate the loss of a disk.
func (e *Ensemble) DataDir(member int) string { return filepath.Join(e.dir, strconv.Itoa(member)) }

// Stop shuts a member down, as SIGTERM would, and returns any fault it had.
func (e *Ensemble) Stop(member int) error {
	m := e.members[member]
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.server == nil {
		return nil
	}
	running := m.server
	m.server = nil
	return running.Close()
}

// Restart starts a member, stopping it first if it runs. It does not wait for
// the member to serve.
func (e *Ensemble) Restart(member int) (err error) {
	if err := e.Stop(member); err != nil {
		return err
	}
	m := e.members[member]
	cfg := server.Config{
		Listener: m.clients.listen(), DataDir: e.DataDir(member), Logger: slog.New(slog.DiscardHandler),
	}
	if len(e.members) > 1 {
		cfg.ID, cfg.PeerListener = int64(member), m.peers.listen()
		cfg.DialPeer = func(ctx context.Context, address string) (net.Conn, error) { return e.dial(ctx, member, address) }
		for i, other := range e.members {
			cfg.Members = append(cfg.Members, server.Member{ID: int64(i), Address: other.peers.address(), Observer: i >= e.options.Voters})
		}
	}
	if e.options.Configure != nil {
		e.options.Configure(member, &cfg)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.server, err = server.Start(cfg)
	return err
}

// Mode returns what a member says that it is: "leader", "follower", "observer"
// or "standalone", or "" if it is not serving.
func (e *Ensemble) Mode(member int) string {
	conn, err := net.DialTimeout("tcp", e.Addr(member), patience)
	if err != nil {
		return ""
	}
	defer func() { _ = conn.Close() }()
	// A failure shows as an answer without a mode.
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = io.WriteString(conn, "srvr")
	answer, _ := io.ReadAll(conn)
	_, rest, _ := strings.Cut(string(answer), "\nMode: ")
	mode, _, _ := strings.Cut(rest, "\n")
	return mode
}

// AwaitServing waits until a member serves.
func (e *Ensemble) AwaitServing(member int) error {
	return await(fmt.Sprintf("member %d to serve", member), func() bool { return e.Mode(member) != "" })
}

// Leader waits until a member that is not isolated leads, and returns it.
func (e *Ensemble) Leader() (member int, err error) {
	err = await("a leader", func() bool {
		for member = range e.members {
			if mode := e.Mode(member); (mode == "leader" || mode == "standalone") && !e.network.isolated(member) {
				return true
			}
		}
		return false
	})
	return member, err
}

func await(what string, done func() bool) error {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %v for %s", patience, what)
		}
	}
	return nil
}
