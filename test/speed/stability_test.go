//go:build external

package speed_test

import (
	"flag"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/test/ensemble"
)

var saturateFor = flag.Duration("saturate-for", 10*time.Minute, "how long BenchmarkStability lasts")

const (
	// The tree is large enough for a snapshot to be real work.
	stabilityNodes = 200_000
	// shortestTimeout is the least that the ensemble grants.
	shortestTimeout = 4 * time.Second
	turn            = 5 * time.Second
)

// BenchmarkStability saturates an ensemble with each load in turn, and fails on
// any election, expiry, failed request or closed idle connection. It needs the machine to itself,
// which is why it is not a test.
func BenchmarkStability(b *testing.B) {
	e := ensemble.Coordd(b, 3)
	newTarget(b, e).newParent(stabilityNodes)
	logged := func(message string) (count int) {
		for _, m := range e.Members {
			count += strings.Count(m.Log(), message)
		}
		return count
	}
	const newLeader, noLeader, snapshot = `msg="new leader"`, `msg="no leader"`, `msg="took a snapshot"`
	changes, snapshots := logged(newLeader)+logged(noLeader), logged(snapshot)
	if changes == 0 {
		b.Fatal("the first election is not in the logs, so a later one would be missed")
	}

	var idlers sync.WaitGroup
	defer idlers.Wait()
	finished := make(chan struct{})
	defer close(finished)
	for _, address := range e.Addrs() {
		idlers.Go(func() {
			if err := idle(address, finished); err != nil {
				b.Errorf("a session that only pings %s: %v", address, err)
			}
		})
	}

	began, requests := time.Now(), int64(0)
	for i := 0; time.Since(began) < *saturateFor; i++ {
		t := throughputTrials[i%len(throughputTrials)]
		requests += t.run(b, e.Addrs(), turn).Operations
		if logged(newLeader)+logged(noLeader) > changes || logged("session expired") > 0 {
			b.Fatalf("an election or an expiry after %v, under %s", time.Since(began), t.title)
		}
	}
	if snapshots = logged(snapshot) - snapshots; snapshots == 0 {
		b.Error("no snapshot was taken")
	}
	b.ReportMetric(float64(requests), "requests")
	b.ReportMetric(float64(snapshots), "snapshots")
	b.ReportMetric(0, "ns/op")
}

// idle pings as real clients do, every third of the timeout.
func idle(address string, finished <-chan struct{}) error {
	conn, err := wiretest.Open(address, shortestTimeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	for pings := time.Tick(shortestTimeout / 3); err == nil; {
		select {
		case <-finished:
			return nil
		case <-pings:
			_, err = conn.Call(wire.Request{Op: wire.Op{Opcode: wire.OpPing}})
		}
	}
	return err
}
