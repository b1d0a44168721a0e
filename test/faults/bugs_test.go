//go:build external

package faults_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/faults/history"
)

var (
	hunt      = flag.Bool("bugs", false, "have TestSeededBugs run the fault test against each bug")
	seededBug = flag.String("bug", "", "build the server with the seeded bug of this name")
)

// A bug is a mistake that the fault test must notice.
type bug struct {
	name string
	// The run of TestFaults that is to break the rule.
	run   string
	rule  history.Rule
	edits []ensemble.Edit
}

var bugs = []bug{
	{"acknowledge-before-sync", "disk-3", history.NoLostWrite, []ensemble.Edit{{
		Files: "internal/consensus/wal/*.go",
		Old:   "if err := final(tail.file.Sync()); err != nil {",
		New:   "if err := final(nil); err != nil {",
	}, {
		// A log that never synced would be found damaged, so this one syncs a write late.
		Files: "internal/consensus/wal/*.go",
		Old:   "if l.offset+int64(len(record)) > l.tail().size {",
		New:   "_, _ = l.tail().file.Sync(), l.moveBookmark()\n\tif l.offset+int64(len(record)) > l.tail().size {",
	}, {
		Files: "internal/consensus/wal/*.go",
		Old:   "_ = l.moveBookmark() // It may lag",
		New:   "// It may lag",
	}}},
	{"leader-counts-its-unsynced-copy", "disk-3", history.NoLostWrite, []ensemble.Edit{{
		Files: "internal/consensus/*.go",
		Old:   "return t.node.disk.log.backlog.await(last.Index)",
		New:   "return nil",
	}}},
	{"stale-read-after-sync", "network-3", history.FreshAfterSync, localSync},
	{"stale-register-after-sync", "network-3", history.Linearizable, localSync},
	{"resend-applied-twice", "network-3", history.NoDoubledWrite, []ensemble.Edit{{
		Files: "internal/consensus/*.go",
		Old:   "if header.follows(f.lastApplied[header.origin]) {",
		New:   "if header.follows(f.lastApplied[header.origin]) || header.mark == f.lastApplied[header.origin] {",
	}, {
		// The second reply would crash the member, which is too easy to notice.
		Files: "server/*.go",
		Old:   "case c == nil:",
		New:   "case c == nil, outcome.Reply != nil && c.pipeline.outstanding() == 0:",
	}}},
	{"old-connection-still-writes", "network-3", history.SessionOrder, []ensemble.Edit{{
		Files: "internal/state/*.go",
		Old:   "lease == nil || lease.Owner != cmd.Conn",
		New:   "lease == nil",
	}}},
	{"dropped-watch-event", "process-3", history.WatchEvents, []ensemble.Edit{{
		Files: "server/*.go",
		Old:   "if len(r.watchers) == 0 {",
		New:   "if len(r.watchers) == 0 || r.machine.Zxid()%100 == 0 {",
	}}},
	{"restored-watch-misses-a-change", "process-3", history.WatchEvents, []ensemble.Edit{{
		Files: "server/*.go",
		Old:   "n.Stat().Mzxid > w.Since",
		New:   "n.Stat().Czxid > w.Since",
	}}},
	{"resumed-watch-skips-a-write", "process-3", history.WatchEvents, []ensemble.Edit{{
		Files: "server/*.go",
		Old:   "Zxid: w.Since, Position: w.Position",
		New:   "Zxid: w.Since + 1",
	}}},
	{"failed-multi-half-applied", "process-3", history.ErrorsNotApplied, []ensemble.Edit{{
		Files: "internal/state/*.go",
		Old:   "tx.Rollback()",
		New:   "tx.Commit()",
	}}},
	{"early-expiry", "process-3", history.LeaseHolds, []ensemble.Edit{{
		Files: "session/*.go",
		Old:   "now.Add(l.Timeout))",
		New:   "now.Add(l.Timeout*2/3))",
	}}},
	{"holder-expires-within-its-lease", "network-3", history.OneLiveGrant, []ensemble.Edit{{
		Files: "session/*.go",
		Old:   "now.Add(l.Timeout))",
		New:   "now.Add(l.Timeout/2))",
	}}},
	{"ephemeral-left-behind", "process-3", history.EphemeralsEnd, []ensemble.Edit{{
		Files: "znode/*.go",
		Old:   `for _, path := range tx.tree.Ephemerals(owner, "") {`,
		New:   `for i, path := range tx.tree.Ephemerals(owner, "") { if i == 1 { continue };`,
	}}},
	{"election-drops-clients", "process-3", history.ConnectionsSurvive, []ensemble.Edit{{
		Files: "server/*.go",
		Old:   "return c.timeout / 3\n",
		New:   "return 500 * time.Millisecond\n",
	}}},
	{"snapshot-forgets-a-field", "disk-3", history.MembersAgree, []ensemble.Edit{{
		Files: "znode/view.go",
		Old:   "Ctime: n.ctime,",
		New:   "Ctime: n.mtime,",
	}}},
}

// localSync has an idle connection's member answer sync by itself.
var localSync = []ensemble.Edit{{
	Files: "server/*.go",
	Old:   "b.takeWrite(frame)",
	New: `
		if header.Opcode == wire.OpSync && b.answered+b.writeCount+b.pipeline.outstanding() == 0 {
			b.server.replica.mu.RLock()
			b.out.addReply(&wire.Reply{Xid: header.Xid, Zxid: b.server.replica.machine.Zxid(), Result: wire.Result{Opcode: wire.OpSync}})
			b.server.replica.mu.RUnlock()
			b.out.flush(true)
		} else {
			b.takeWrite(frame)
		}`,
}}

func seededEdits(t *testing.T) []ensemble.Edit {
	if *seededBug == "" {
		return nil
	}
	i := slices.IndexFunc(bugs, func(b bug) bool { return b.name == *seededBug })
	if i < 0 {
		t.Fatalf("no seeded bug is named %q", *seededBug)
	}
	return bugs[i].edits
}

// A bug shows only if a fault strikes at the right moment.
const seedsPerBug = 8

// TestSeededBugs without -bugs checks only that each still fits the source.
func TestSeededBugs(t *testing.T) {
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			if (ensemble.Variant{Edits: b.edits}).Sources(t); !*hunt {
				return
			}
			t.Parallel()
			verdict := regexp.MustCompile(regexp.QuoteMeta(history.Violation{Rule: b.rule}.String()) + ".*")
			var output []byte
			for next := *seed; next < *seed+seedsPerBug; next++ {
				// A run that is meant to fail needs a test process of its own.
				output, _ = exec.CommandContext(t.Context(), os.Args[0],
					"-test.run=^TestFaults$/^"+b.run+"$", "-bug="+b.name, fmt.Sprint("-seed=", next)).CombinedOutput()
				if found := verdict.Find(output); found != nil {
					t.Logf("seed %d: %s", next, found)
					return
				}
			}
			t.Errorf("no run broke %q; the last printed:\n%s", b.rule, output)
		})
	}
}
