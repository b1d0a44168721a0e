//go:build external

// Package speed_test measures coordd beside ZooKeeper: three processes of each
// in turn, on the same disk, under the same load.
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

	"golang.org/x/text/language"
	"golang.org/x/text/message"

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

// BenchmarkTable prints the table of docs/performance.md.
func BenchmarkTable(b *testing.B) {
	zooKeeper := ensemble.ZooKeeper(b, 3)
	theirs := column(b, zooKeeper)
	// ZooKeeper's memory follows its heap setting, and this beats the command line.
	for _, m := range zooKeeper.Members {
		m.Env = append(m.Env, "_JAVA_OPTIONS=-Xmx560m")
	}
	restart(b, zooKeeper)
	theirs = append(theirs, figure{"The same after a restart, with ZooKeeper's heap cut to 560 MB", " MiB", residentMiB(b, zooKeeper)})
	zooKeeper.Kill()

	coordd := ensemble.Coordd(b, 3)
	ours := append(column(b, coordd), figure{unit: " MiB", value: residentMiB(b, coordd)})

	printTable(theirs, ours)
	b.ReportMetric(0, "ns/op")
}

func column(b *testing.B, e *ensemble.Ensemble) (figures []figure) {
	idle := residentMiB(b, e)
	// The JVM needs to have compiled every path that is about to be timed.
	for _, t := range throughputTrials {
		t.run(b, e.Addrs(), *warmUp/time.Duration(len(throughputTrials)))
	}
	repeat := func(t trial, addresses ...string) (median func(func(bench.Result) float64) float64) {
		results := make([]bench.Result, *runs)
		for i := range results {
			results[i] = t.run(b, addresses, *runFor)
		}
		return func(of func(bench.Result) float64) float64 {
			slices.SortFunc(results, func(x, y bench.Result) int { return cmp.Compare(of(x), of(y)) })
			return of(results[len(results)/2])
		}
	}
	rate, p50, p99 := func(r bench.Result) float64 { return r.PerSecond }, func(r bench.Result) float64 { return r.P50 }, func(r bench.Result) float64 { return r.P99 }

	for _, t := range throughputTrials {
		figures = append(figures, figure{t.title, perSecond, repeat(t, e.Addrs()...)(rate)})
	}
	for i, m := range []*ensemble.Member{e.Leader(), e.Followers()[0]} {
		lone := trial{"One client's write at " + [...]string{"the leader", "a follower"}[i], "lone", 1, 1, 100}
		median := repeat(lone, m.Addr)
		figures = append(figures, figure{lone.title + ", p50", " ms", median(p50)}, figure{"The same, p99", " ms", median(p99)})
	}
	fanOut := trial{"One change reaching 3,000 watchers", "watch", 3000, 1, 100}
	figures = append(figures, figure{fanOut.title, " ms", fanOut.run(b, e.Addrs(), *runFor).P50})

	nodes := message.NewPrinter(language.English).Sprintf("%d znodes", *treeSize)
	creates := trial{"Creating " + nodes, "create", 30, 64, 100}
	figures = append(figures, figure{creates.title, perSecond, creates.run(b, e.Addrs(), time.Hour).PerSecond})
	full := residentMiB(b, e)
	return append(figures,
		figure{"Restart of all members with " + nodes, " s", restart(b, e).Seconds()},
		figure{"Resident memory per member, idle", " MiB", idle},
		figure{"Resident memory per member with " + nodes, " MiB", full})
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
