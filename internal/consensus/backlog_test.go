package consensus

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/coordd/coordd/internal/jute"
)

// holdDisk keeps a member's writes to its log from starting, unknown to the member.
func holdDisk(t *testing.T, node *Node) (release func()) {
	node.disk.log.writing.Lock()
	release = sync.OnceFunc(node.disk.log.writing.Unlock)
	t.Cleanup(release)
	return release
}

// never watches for something that would take milliseconds. A slow machine can
// only make it miss a fault.
func never(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for end := time.Now().Add(300 * time.Millisecond); time.Now().Before(end); time.Sleep(5 * time.Millisecond) {
		if happened() {
			t.Fatal(what)
		}
	}
}

func lastEntryEndsWith(node *Node, text string) bool {
	var entry raft.Log
	_, last := node.disk.log.bounds()
	return node.disk.log.read(last, &entry) == nil && strings.HasSuffix(string(entry.Data), text)
}

func TestLeaderSendsWhatItHasNotSyncedButNeitherCommitsNorAcknowledgesIt(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1<<30)
	leader := g.nodes[g.leader()]
	successor := g.nodes[(g.leader()+1)%3]
	release := holdDisk(t, leader)
	leader.ProposeNow([]byte(" unsynced"))
	for _, node := range g.nodes {
		eventually(t, "the entry to arrive", func() bool { return lastEntryEndsWith(node, "unsynced") })
	}
	never(t, "it was applied before the leader had synced it", func() bool {
		return strings.Contains(g.tapes[0].String()+g.tapes[1].String()+g.tapes[2].String(), "unsynced")
	})

	term := leader.raft.Load().CurrentTerm()
	successor.campaignNow()
	eventually(t, "the successor", func() bool { return successor.Role() == Leader })
	never(t, "it entered a new term with unsynced entries", func() bool { return leader.raft.Load().CurrentTerm() != term })
	release()
	g.written += " unsynced"
	g.wantWhole(0, 1, 2)
}

func TestOnlyVoterSyncsBeforeItApplies(t *testing.T) {
	t.Parallel()
	node, machine, _ := open(t, baseConfig(t, 1))
	<-node.CaughtUp()
	release := holdDisk(t, node)
	node.ProposeNow([]byte("unsynced"))
	never(t, "it was applied", func() bool { return machine.String() != "" })
	release()
	eventually(t, "the write", func() bool { return machine.String() == "unsynced" })
}

func TestFailedLateWriteStopsTheLeader(t *testing.T) {
	g := startGroup(t, 1<<30)
	leader := g.leader()
	node := g.nodes[leader]
	release := holdDisk(t, node)
	must(t, node.disk.log.wal.Append(node.disk.log.wal.Next(), 1, func(*jute.Codec, int) {})) // The next entry no longer fits.
	release()
	node.ProposeNow([]byte(" unsynced"))
	<-node.Done()
	if err := g.stops[leader](); err == nil || !strings.Contains(err.Error(), "append to the log") || g.tapes[leader].String() != g.written {
		t.Errorf("applied %q, and stopped with %v", g.tapes[leader], err)
	}
}
