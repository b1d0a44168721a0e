//go:build external

// Package speed_test measures coordd beside ZooKeeper: three processes of each,
// on the same disk, under the same load.
package speed_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/bench"
	"github.com/coordd/coordd/test/ensemble"
)

var (
	warmUp   = flag.Duration("warm-up", 20*time.Second, "how long to load each ensemble before measuring")
	runs     = flag.Int("runs", 3, "how many runs each of the table's medians is taken from")
	runFor   = flag.Duration("run-for", 2*time.Second, "how long each of them lasts")
	treeSize = flag.Int("nodes", 1_000_000, "the size of the table's large tree")
)

// A trial is one workload of `coordd bench`.
type trial struct {
	title, workload                string
	sessions, inFlight, valueBytes int
}

var throughputTrials = []trial{
	{"setData, 30 sessions with 64 in flight", "write", 30, 64, 100},
	{"The same with 1 KiB values", "write", 30, 64, 1024},
	{"setData, 120 sessions, one at a time", "write", 120, 1, 100},
	// Sustained writes of 512 KiB exhaust ZooKeeper's default heap.
	{"setData of 128 KiB, 6 sessions with 4 in flight", "write", 6, 4, 128 << 10},
	{"getData, 30 sessions with 64 in flight", "read", 30, 64, 100},
	{"getData, 120 sessions, one at a time", "read", 120, 1, 100},
	{"getData of 128 KiB, 6 sessions with 4 in flight", "read", 6, 4, 128 << 10},
	{"90% getData, 30 sessions with 64 in flight", "mixed", 30, 64, 100},
	{"Lock hand-offs among 30 sessions", "lock", 30, 1, 0},
}

// run spreads the sessions over the addresses.
func (t trial) run(b *testing.B, addresses []string, duration time.Duration) bench.Result {
	b.Helper()
	workload := bench.Workloads[slices.IndexFunc(bench.Workloads, func(w bench.Workload) bool { return w.Name == t.workload })]
	result, err := bench.Run(b.Context(), workload, bench.Options{
		Connect: func(ctx context.Context, n int) (*client.Client, error) {
			return client.Connect(ctx, addresses[n%len(addresses)], client.WithSessionTimeout(40*time.Second))
		},
		Under: "/", Sessions: t.sessions, InFlight: t.inFlight, ValueBytes: t.valueBytes, Nodes: *treeSize,
		WarmUp: 200 * time.Millisecond, Duration: duration, Keep: t.workload == "create", Completed: new(atomic.Int64),
	})
	if err != nil {
		b.Fatalf("%s: %v", t.title, err)
	}
	return result
}

// A column is one system's ensemble and its figures.
type column struct {
	*ensemble.Ensemble
	idleMiB float64
	figures []figure
}

func (c *column) add(title, unit string, value float64) {
	c.figures = append(c.figures, figure{title, unit, value})
}

// BenchmarkTable prints the first table of docs/performance.md.
func BenchmarkTable(b *testing.B) {
	theirs, ours := warmedUp(b, ensemble.ZooKeeper(b, 3)), warmedUp(b, ensemble.Coordd(b, 3))
	both := []*column{theirs, ours}
	for _, t := range throughputTrials {
		for c, results := range t.inTurns(b, both, (*ensemble.Ensemble).Addrs) {
			c.add(t.title, perSecond, medianOf(results, func(r bench.Result) float64 { return r.PerSecond }))
		}
	}
	p50, p99 := func(r bench.Result) float64 { return r.P50 }, func(r bench.Result) float64 { return r.P99 }
	for i, where := range []string{"the leader", "a follower"} {
		lone := trial{"One client's write at " + where, "lone", 1, 1, 100}
		member := func(e *ensemble.Ensemble) []string { return []string{e.Leader().Addr, e.Followers()[0].Addr}[i : i+1] }
		for c, results := range lone.inTurns(b, both, member) {
			c.add(lone.title+", p50", " ms", medianOf(results, p50))
			c.add("The same, p99", " ms", medianOf(results, p99))
		}
	}
	fanOut := trial{"One change reaching 3,000 watchers", "watch", 3000, 1, 100}
	for c, results := range fanOut.inTurns(b, both, (*ensemble.Ensemble).Addrs) {
		c.add(fanOut.title, " ms", medianOf(results, p50))
	}
	for _, c := range both {
		c.measureLargeTree(b)
	}
	printTable(theirs.figures, ours.figures)
	b.ReportMetric(0, "ns/op")
}

func warmedUp(b *testing.B, e *ensemble.Ensemble) *column {
	c := &column{Ensemble: e, idleMiB: residentMiB(b, e)}
	// The JVM needs to have compiled every path that is about to be timed.
	for _, t := range throughputTrials {
		t.run(b, e.Addrs(), *warmUp/time.Duration(len(throughputTrials)))
	}
	return c
}

// inTurns has the systems take turns, since a virtual machine's speed drifts by
// a third from one minute to the next.
func (t trial) inTurns(b *testing.B, columns []*column, addresses func(*ensemble.Ensemble) []string) map[*column][]bench.Result {
	results := map[*column][]bench.Result{}
	for range *runs {
		for _, c := range columns {
			results[c] = append(results[c], t.run(b, addresses(c.Ensemble), *runFor))
		}
	}
	return results
}

func medianOf(results []bench.Result, of func(bench.Result) float64) float64 {
	slices.SortFunc(results, func(x, y bench.Result) int { return cmp.Compare(of(x), of(y)) })
	return of(results[len(results)/2])
}

// measureLargeTree leaves the members dead.
func (c *column) measureLargeTree(b *testing.B) {
	defer c.Kill()
	nodes := english.Sprintf("%d znodes", *treeSize)
	creates := trial{"Creating " + nodes, "create", 30, 64, 100}
	c.add(creates.title, perSecond, creates.run(b, c.Addrs(), time.Hour).PerSecond)
	c.add("Resident memory per member, idle", " MiB", c.idleMiB)
	c.add("Resident memory per member with "+nodes, " MiB", residentMiB(b, c.Ensemble))
	c.add("Restart of all members with "+nodes, " s", restart(b, c.Ensemble).Seconds())
	// ZooKeeper's memory follows its heap setting, and this beats the command line.
	for _, m := range c.Members {
		m.Env = append(m.Env, "_JAVA_OPTIONS=-Xmx560m")
	}
	restart(b, c.Ensemble)
	c.add("Resident memory after that, with ZooKeeper's heap cut to 560 MB", " MiB", residentMiB(b, c.Ensemble))
}

// restart returns the time from starting the killed members until all serve.
func restart(b *testing.B, e *ensemble.Ensemble) time.Duration {
	e.Kill()
	began := time.Now()
	e.Start()
	return time.Since(began)
}

// residentMiB returns the members' mean, once they have been left alone for a moment.
func residentMiB(b *testing.B, e *ensemble.Ensemble) (mean float64) {
	time.Sleep(*runFor)
	for _, m := range e.Members {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", m.Pid()))
		if err != nil {
			b.Fatal(err)
		}
		kib, _ := strconv.ParseFloat(string(regexp.MustCompile(`VmRSS:\s*(\d+) kB`).FindSubmatch(status)[1]), 64)
		mean += kib / 1024 / float64(len(e.Members))
	}
	return mean
}
