// Package ensemble runs coordd or ZooKeeper as real processes on loopback, for
// tests and benchmarks. Both start from the same generated zoo.cfg and myid.
//
// Nothing here returns an error: a failure ends the test, so call it only from
// the test's own goroutine. Processes are killed when the test ends, and their
// logs are printed if it failed.
package ensemble

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/consensus/diskfault"
)

// Ensemble is a group of servers that share one configuration.
type Ensemble struct {
	// Members holds the voters and then the observers. Members[i] has id i+1.
	Members []*Member

	t       testing.TB
	proxies map[[2]*Member]*Proxy
}

// An Option changes how an ensemble is set up.
type Option func(*options)

type options struct {
	binary      string
	proxied     bool
	faultyDisks bool
	config      []string
	jvmFlags    []string
	observers   int
	unstarted   bool
}

// Config appends "key=value" lines to every zoo.cfg. They override the
// generated ones, since the last of two equal keys wins.
func Config(lines ...string) Option {
	return func(o *options) { o.config = append(o.config, lines...) }
}

// JVMFlags passes flags to ZooKeeper's JVM, for the settings that zoo.cfg
// cannot carry, such as "-Djute.maxbuffer=4096". Coordd ignores them.
func JVMFlags(flags ...string) Option {
	return func(o *options) { o.jvmFlags = append(o.jvmFlags, flags...) }
}

// Observers adds n members that do not vote.
func Observers(n int) Option {
	return func(o *options) { o.observers = n }
}

// Binary has Coordd run that command, which is usually a Variant's.
func Binary(path string) Option {
	return func(o *options) { o.binary = path }
}

// FaultyDisks gives each member of a Coordd ensemble a Disk. A Binary must then
// have been built with FaultsTag.
func FaultyDisks() Option {
	return func(o *options) { o.faultyDisks = true }
}

// Proxied makes each member of a Coordd ensemble dial each other one through a
// Proxy of its own, which Link returns.
func Proxied() Option {
	return func(o *options) { o.proxied = true }
}

// Unstarted writes the files but leaves starting the members to the caller.
func Unstarted() Option {
	return func(o *options) { o.unstarted = true }
}

// A launcher prepares the process that serves the given zoo.cfg.
type launcher func(name, configFile string, o options) *Process

func newEnsemble(t testing.TB, voters int, opts []Option, launch launcher) *Ensemble {
	t.Helper()
	var o options
	for _, opt := range opts {
		opt(&o)
	}

	e := &Ensemble{t: t, proxies: map[[2]*Member]*Proxy{}}
	for id := 1; id <= voters+o.observers; id++ {
		dir := t.TempDir()
		m := &Member{
			ID:         id,
			Addr:       ReserveAddr(t),
			PeerAddr:   ReserveAddr(t),
			DataDir:    filepath.Join(dir, "data"),
			ConfigFile: filepath.Join(dir, "zoo.cfg"),
			Observer:   id > voters,

			electionPort: reservePort(t),
		}
		m.Process = launch(fmt.Sprintf("member %d", id), m.ConfigFile, o)
		if o.faultyDisks {
			m.Disk = new(diskfault.New(t.TempDir()))
			m.Env = append(m.Env, m.Disk.Env())
		}
		e.Members = append(e.Members, m)
	}
	for _, m := range e.Members {
		m.Wipe()
		must(t, os.WriteFile(m.ConfigFile, []byte(m.config(e.serverLines(m, o.proxied), o.config)), 0o600))
	}
	if !o.unstarted {
		e.Start()
	}
	return e
}

// serverLines returns the list of members that reader is given.
func (e *Ensemble) serverLines(reader *Member, proxied bool) (lines []string) {
	if len(e.Members) == 1 {
		return nil // A standalone server's config has none.
	}
	for _, m := range e.Members {
		addr := m.PeerAddr
		if proxied && m != reader {
			proxy := NewProxy(e.t, addr)
			e.proxies[[2]*Member{reader, m}], addr = proxy, proxy.Addr
		}
		lines = append(lines, fmt.Sprintf("server.%d=%s:%d:%s", m.ID, addr, m.electionPort, m.role()))
	}
	return lines
}

// Link returns the Proxy through which one member of a Proxied ensemble dials another.
func (e *Ensemble) Link(from, to *Member) *Proxy { return e.proxies[[2]*Member{from, to}] }

// Start starts every member that is not running and waits until all serve.
func (e *Ensemble) Start() {
	e.t.Helper()
	for _, m := range e.Members {
		if !m.Running() {
			m.Start()
		}
	}
	e.WaitServing()
}

// Kill is KillTogether for every member.
func (e *Ensemble) Kill() {
	e.t.Helper()
	KillTogether(e.Members...)
}

// KillTogether sends SIGKILL to all the members before it waits for any, so
// that none gets to react to the loss of another.
func KillTogether(members ...*Member) {
	for _, m := range members {
		m.abort()
	}
	for _, m := range members {
		m.Kill()
	}
}

// Addrs returns the client address of every member, running or not.
func (e *Ensemble) Addrs() []string {
	addrs := make([]string, len(e.Members))
	for i, m := range e.Members {
		addrs[i] = m.Addr
	}
	return addrs
}

// ConnectString returns Addrs joined by commas, as most clients take them.
func (e *Ensemble) ConnectString() string { return strings.Join(e.Addrs(), ",") }

// WaitServing waits until every member that is running and not paused serves.
func (e *Ensemble) WaitServing() {
	e.t.Helper()
	for _, m := range e.active() {
		m.WaitServing()
	}
}

// Leader waits until exactly one member says that it leads, and returns it.
// A standalone server leads. Paused members are not asked.
func (e *Ensemble) Leader() *Member {
	e.t.Helper()
	var leaders []*Member
	Eventually(e.t, "exactly one member leads", func() bool {
		leaders = nil
		for _, m := range e.active() {
			if mode := m.Mode(); mode == Leader || mode == Standalone {
				leaders = append(leaders, m)
			}
		}
		return len(leaders) == 1
	})
	return leaders[0]
}

// Followers waits for a leader and returns the other voters that are running
// and not paused, each of them serving.
func (e *Ensemble) Followers() []*Member {
	e.t.Helper()
	leader := e.Leader()
	var followers []*Member
	for _, m := range e.active() {
		if m != leader && !m.Observer {
			m.WaitServing()
			followers = append(followers, m)
		}
	}
	return followers
}

func (e *Ensemble) active() []*Member {
	var active []*Member
	for _, m := range e.Members {
		if m.Running() && !m.paused {
			active = append(active, m)
		}
	}
	return active
}
