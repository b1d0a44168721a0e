//go:build external

package faults_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/ensemble/zktest"
)

var soak = flag.Duration("soak", 0, "how long TestSoak goes on starting runs")

var scenarios = []struct {
	name string
	plan scenario
}{
	{"process", alone(processFaults...)},
	{"network", alone(networkFaults...)},
	{"disk", alone(diskFaults...)},
	{"members", alone(memberFaults...)},
	{"mixed", mixed(6, allFaults...)},
}

var sizes = []int{3, 5}

func buildServer(t *testing.T) string {
	return ensemble.Variant{Tags: []string{ensemble.FaultsTag}, Edits: append(falseClock(t), seededEdits(t)...)}.Build(t)
}

func TestFaults(t *testing.T) {
	binary := buildServer(t)
	for _, size := range sizes {
		// The runs mostly wait, so more of them can share the cores than t.Parallel allows.
		var running sync.WaitGroup
		for _, s := range scenarios {
			running.Go(func() {
				t.Run(fmt.Sprintf("%s-%d", s.name, size), func(t *testing.T) { run(t, binary, size, s.plan, *seed) })
			})
		}
		running.Wait()
	}
}

// Without this, a jump of the clocks could be no fault at all.
func TestFalseClockReachesTheServer(t *testing.T) {
	e := ensemble.Coordd(t, 1, ensemble.Binary(buildServer(t)), ensemble.Unstarted())
	file := filepath.Join(t.TempDir(), "clock")
	e.Members[0].Env = []string{clockVariable + "=" + file}
	e.Start()
	if err := os.WriteFile(file, []byte("-86400"), 0o600); err != nil {
		t.Fatal(err)
	}
	client := zktest.Connect(t, e.Addrs()...)
	ensemble.Eventually(t, "a new node is a day old", func() bool {
		_, stat := client.MustGet(client.MustCreate("/node-", "", zk.FlagSequence))
		return time.Since(time.UnixMilli(stat.Ctime)).Round(time.Hour) == 24*time.Hour
	})
}

// TestSoak gives each run a seed of its own. Half of them mix their faults.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("give -soak a duration")
	}
	binary, began := buildServer(t), time.Now()
	var runs, failed int
	for next := *seed; time.Since(began) < *soak; next, runs = next+1, runs+1 {
		random := newRandom(next)
		s, size := pick(random, pick(random, scenarios[:len(scenarios)-1]...), scenarios[len(scenarios)-1]), pick(random, sizes...)
		if !t.Run(fmt.Sprintf("%s-%d-seed-%d", s.name, size, next), func(t *testing.T) { run(t, binary, size, s.plan, next) }) {
			failed++
		}
	}
	t.Logf("%d runs in %v, of which %d failed", runs, time.Since(began).Round(time.Second), failed)
}
