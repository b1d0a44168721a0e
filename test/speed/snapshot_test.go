//go:build external

package speed_test

import (
	"crypto/rand"
	"flag"
	"fmt"
	random "math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/test/ensemble"
)

var snapshotCount = flag.Int("snapshots", 3, "how many snapshots BenchmarkSnapshotPause waits for")

// A span is a stretch of time.
type span struct{ from, to time.Time }

func (s span) length() time.Duration { return s.to.Sub(s.from) }

func (s span) overlaps(other span) bool { return s.from.Before(other.to) && other.from.Before(s.to) }

var snapshotLine = regexp.MustCompile(`time=(\S+) .*msg="took a snapshot".* took=(\S+)`)

// snapshotsSince returns those that a member has begun since then, and finished.
func (t *target) snapshotsSince(m *ensemble.Member, since time.Time) (snapshots []span) {
	for _, match := range snapshotLine.FindAllStringSubmatch(m.Log(), -1) {
		end, err := time.Parse(time.RFC3339, match[1])
		t.must(err)
		took, err := time.ParseDuration(match[2])
		if t.must(err); end.Add(-took).After(since) {
			snapshots = append(snapshots, span{end.Add(-took), end})
		}
	}
	return snapshots
}

// BenchmarkSnapshotPause compares requests during the snapshots of a large tree
// with those between them. The load is 64,000 writes a second to nodes at random,
// which leaves the cores time to spare, and makes a snapshot's copying the most costly.
func BenchmarkSnapshotPause(b *testing.B) {
	for _, members := range []int{1, 3} {
		b.Run(fmt.Sprint("members=", members), func(b *testing.B) { snapshotPause(newTarget(b, ensemble.Coordd(b, members))) })
	}
}

func snapshotPause(t *target) {
	const workers, batch, interval = 6, 32, 3 * time.Millisecond
	// Old snapshots and log files are removed after the line is logged.
	const aftermath = 300 * time.Millisecond
	parent := t.newParent(*treeSize)
	conns, closeAll := t.conns(workers)
	defer closeAll()
	var batches [workers][]span
	var snapshots []span
	set := func(int) wire.Op { return setOp(item(parent, random.N(*treeSize))) }
	time.Sleep(*runFor) // A snapshot may be under way from the filling.
	began := time.Now()
	for len(snapshots) < *snapshotCount*len(t.addresses) || time.Since(snapshots[len(snapshots)-1].to) < aftermath {
		t.together(workers, func(n int) (err error) {
			for ticks, until := time.Tick(interval), time.Now().Add(time.Second); err == nil && (<-ticks).Before(until); {
				from := time.Now()
				err = pipeline(conns[n], batch, set, func(_ int, reply *wire.Reply) bool { return reply.Stat.Version > 0 })
				batches[n] = append(batches[n], span{from, time.Now()})
			}
			return err
		})
		snapshots = nil
		for _, m := range t.members.Members {
			snapshots = append(snapshots, t.snapshotsSince(m, began)...)
		}
	}

	waits := map[bool][]time.Duration{}
	for _, b := range slices.Concat(batches[:]...) {
		during := slices.ContainsFunc(snapshots, func(s span) bool { return b.overlaps(span{s.from, s.to.Add(aftermath)}) })
		waits[during] = append(waits[during], b.length())
	}
	for during, name := range map[bool]string{true: "during", false: "between"} {
		slices.Sort(waits[during])
		t.ReportMetric(waits[during][len(waits[during])*99/100].Seconds()*1000, "ms-p99-"+name)
		t.ReportMetric(slices.Max(waits[during]).Seconds()*1000, "ms-longest-"+name)
	}
	t.ReportMetric(snapshots[0].length().Seconds(), "s/snapshot")
	t.ReportMetric(float64(batch*(len(waits[true])+len(waits[false])))/time.Since(began).Seconds(), "writes/s")
	t.ReportMetric(0, "ns/op")
}

// BenchmarkScale measures a lone server with the table's large tree, and with ten times that.
func BenchmarkScale(b *testing.B) {
	for _, nodes := range []int{*treeSize, 10 * *treeSize} {
		b.Run(fmt.Sprint("nodes=", nodes), func(b *testing.B) { scale(newTarget(b, ensemble.Coordd(b, 1)), nodes) })
	}
}

func scale(t *target, nodes int) {
	parent := t.newParent(nodes)
	filled := time.Now()
	t.ReportMetric(residentMiB(t.B, t.members), "MiB")

	// Large writes bring on a snapshot. They stop once it has begun, so that few are left to replay.
	server, large := t.members.Members[0], setOp(parent)
	large.Data = make([]byte, 512<<10)
	rand.Read(large.Data)
	conns, closeAll := t.conns(1)
	var snapshots []span
	for ; len(snapshots) == 0; snapshots = t.snapshotsSince(server, filled) {
		if writingSnapshot(server) {
			time.Sleep(10 * time.Millisecond)
		} else {
			t.must(call(conns[0], large))
		}
	}
	closeAll()
	t.ReportMetric(snapshots[0].length().Seconds(), "s/snapshot")
	time.Sleep(*runFor) // The log is being trimmed.
	t.ReportMetric(restart(t.B, t.members).Seconds(), "s/restart")

	sessions, closeAll := t.clients(1)
	defer closeAll()
	stat, err := sessions[0].Stat(t.Context(), parent)
	t.must(verdict(err, int(stat.NumChildren) == nodes, "the restart lost nodes"))
	t.ReportMetric(0, "ns/op")
}

func writingSnapshot(m *ensemble.Member) bool {
	unfinished, _ := filepath.Glob(filepath.Join(m.DataDir, "snapshots", "*.unfinished"))
	return len(unfinished) > 0
}
