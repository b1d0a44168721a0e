//go:build external

package speed_test

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/znode"
)

const (
	failoverTimeout = 10 * time.Second
	// redialPause is far shorter than a real client's, so that what is measured
	// is the ensemble and not the client's back-off.
	redialPause = 5 * time.Millisecond
	// steadyWrites are made before the fault, and after it.
	steadyWrites = 200
)

// A blow puts the leader out of action, and returns what undoes that.
type blow func(e *ensemble.Ensemble, leader *ensemble.Member) (undo func())

var signals = []struct {
	name string
	blow blow
}{
	{"SIGKILL", func(_ *ensemble.Ensemble, m *ensemble.Member) func() { m.Kill(); return m.Start }},
	{"SIGTERM", func(_ *ensemble.Ensemble, m *ensemble.Member) func() { m.Stop(); return m.Start }},
	{"SIGSTOP", func(_ *ensemble.Ensemble, m *ensemble.Member) func() {
		m.Pause()
		return func() { m.Kill(); m.Start() }
	}},
}

func isolate(e *ensemble.Ensemble, leader *ensemble.Member) func() {
	var releases []func()
	for _, m := range e.Members {
		if m == leader {
			continue
		}
		for _, link := range []*ensemble.Proxy{e.Link(leader, m), e.Link(m, leader)} {
			releases = append(releases, link.Hold(ensemble.Outward), link.Hold(ensemble.Back))
		}
	}
	return func() {
		for _, release := range releases {
			release()
		}
	}
}

// BenchmarkFailover makes one failover per iteration, so give -benchtime a count.
func BenchmarkFailover(b *testing.B) {
	for _, system := range []struct {
		name  string
		start func(testing.TB, int, ...ensemble.Option) *ensemble.Ensemble
	}{{"ZooKeeper", ensemble.ZooKeeper}, {"coordd", ensemble.Coordd}} {
		b.Run(system.name, func(b *testing.B) {
			e := system.start(b, 3)
			for _, signal := range signals {
				b.Run(signal.name, func(b *testing.B) { failovers(b, e, signal.blow) })
			}
		})
	}
	// A proxy accepts before ZooKeeper's new leader does, which would slow its election unfairly.
	b.Run("coordd/partition", func(b *testing.B) { failovers(b, ensemble.Coordd(b, 3, ensemble.Proxied()), isolate) })
}

func failovers(b *testing.B, e *ensemble.Ensemble, strike blow) {
	var pauses, returns []time.Duration
	var drops int
	for b.Loop() {
		leader, followers := e.Leader(), e.Followers()
		w := &writer{address: followers[len(pauses)%len(followers)].Addr}
		finished := make(chan error, 1)
		go func() { finished <- w.run() }()
		advance := func() {
			goal := w.writes.Load() + steadyWrites
			ensemble.Eventually(b, "the writer gets on", func() bool { return w.writes.Load() >= goal || len(finished) > 0 })
		}
		advance()
		w.struck.Store(true)
		undo := strike(e, leader)
		advance()
		w.stop.Store(true)
		if err := <-finished; err != nil {
			b.Fatal(err)
		}
		pauses, drops = append(pauses, w.longestPause), drops+w.drops

		began := time.Now()
		undo()
		leader.WaitUntil("follows", func() bool { return leader.Mode() == ensemble.Follower })
		returns = append(returns, time.Since(began))
	}
	b.ReportMetric(median(pauses).Seconds()*1000, "pause-ms")
	b.ReportMetric(slices.Max(pauses).Seconds()*1000, "worst-pause-ms")
	b.ReportMetric(float64(drops)/float64(len(pauses)), "drops")
	b.ReportMetric(median(returns).Seconds()*1000, "return-ms")
	b.ReportMetric(0, "ns/op")
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

// A writer sets one node over and over through one member. If it is dropped, it
// resumes its session there.
type writer struct {
	address      string
	struck, stop atomic.Bool
	writes       atomic.Int64

	// These may be read once run has returned.
	longestPause time.Duration
	drops        int
}

func (w *writer) run() error {
	conn, err := wiretest.Open(w.address, failoverTimeout)
	if err != nil {
		return err
	}
	defer func() { conn.Close() }()
	last, err := conn.Call(wire.Request{Op: wire.Op{
		Opcode: wire.OpCreate, Path: "/failover-", ACL: znode.OpenACL(), Mode: wire.ModeEphemeralSequential,
	}})
	if err != nil {
		return err
	}
	set := wire.Request{Op: wire.Op{Opcode: wire.OpSetData, Path: last.Path, Data: make([]byte, 100), Version: znode.AnyVersion}}
	for answered := time.Now(); !w.stop.Load(); {
		reply, err := conn.Call(set)
		if err != nil {
			w.drops++
			resumed, err := w.resume(conn, last.Zxid)
			if err != nil {
				return err
			}
			conn = resumed
			continue
		}
		if reply.Code != wire.OK || reply.Stat.Version <= last.Stat.Version {
			return fmt.Errorf("got %+v after version %d", reply, last.Stat.Version)
		}
		if w.struck.Load() {
			w.longestPause = max(w.longestPause, time.Since(answered))
		}
		answered, last = time.Now(), reply
		w.writes.Add(1)
	}
	_, err = conn.Call(wire.Request{Op: wire.Op{Opcode: wire.OpCloseSession}})
	return err
}

func (w *writer) resume(old *wiretest.Conn, seen znode.Zxid) (*wiretest.Conn, error) {
	old.Close()
	for deadline := time.Now().Add(ensemble.Patience); ; time.Sleep(redialPause) {
		conn, err := wiretest.Dial(w.address, wire.ConnectRequest{LastZxidSeen: seen, Handshake: old.Handshake})
		if err == nil && conn.Handshake.Session == 0 {
			conn.Close()
			return nil, fmt.Errorf("session %v expired", old.Handshake.Session)
		}
		if err == nil || time.Now().After(deadline) {
			return conn, err
		}
	}
}
