package process_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/coordd/coordd/internal/consensus/diskfault"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/ensemble/zktest"
)

func setFault(t *testing.T, fault diskfault.Fault, on bool, members ...*ensemble.Member) {
	t.Helper()
	for _, m := range members {
		must(t, m.Disk.Set(fault, on))
	}
}

// Without this, the tests of power loss could pass because nothing is ever lost.
func TestAcknowledgingBeforeSyncLosesWritesToPowerLoss(t *testing.T) {
	e := ensemble.Coordd(t, 1, ensemble.FaultyDisks())
	m := e.Members[0]
	write(t, m, "/synced")
	must(t, m.Disk.Set(diskfault.Lying, true))
	write(t, m, "/unsynced")
	m.Kill()
	must(t, m.Disk.LosePower(1))
	// If this file outlived the records, it would give the loss away and prevent the start.
	must(t, os.Remove(filepath.Join(m.DataDir, "log", "end")))
	e.Start()
	wantWritten(t, e.Members, "/synced")
	if found, _, err := zktest.Connect(t, m.Addr).Exists("/unsynced"); found || err != nil {
		t.Errorf("found = %t, error %v", found, err)
	}
}

func TestSessionsSurviveALeaderWhoseDiskHangsForTwiceTheirTimeout(t *testing.T) {
	t.Parallel()
	const timeout = 4 * time.Second
	e := ensemble.Coordd(t, 3, ensemble.FaultyDisks(), ensemble.Config(fmt.Sprint("maxSessionTimeout=", timeout.Milliseconds())))
	hung, others := e.Leader(), e.Followers()
	// One session starts on the leader, and has to move. Both do nothing but ping.
	clients := []*zktest.Client{zktest.Connect(t, others[0].Addr), nil}
	ensemble.Eventually(t, "a client picks the leader", func() bool {
		clients[1] = zktest.Connect(t, hung.Addr, others[1].Addr)
		return clients[1].Server() == hung.Addr
	})
	var ids []int64
	for i, c := range clients {
		ids = append(ids, c.SessionID())
		c.MustCreate(fmt.Sprint("/alive", i), "", zk.FlagEphemeral)
	}

	setFault(t, diskfault.Stalled, true, hung)
	freed := time.After(2 * timeout)
	ensemble.Eventually(t, "another member leads", func() bool {
		return others[0].Mode() == ensemble.Leader || others[1].Mode() == ensemble.Leader
	})
	write(t, others[0], "/meanwhile")
	<-freed
	setFault(t, diskfault.Stalled, false, hung)

	wantWritten(t, e.Members, "/meanwhile")
	for i, c := range clients {
		c.WaitConnected()
		wantSession(t, c, ids[i], fmt.Sprint("/alive", i))
	}
}

func TestMemberWhoseDiskFillsUnderLoadGoesOnOnceItIsFreed(t *testing.T) {
	t.Parallel()
	e := ensemble.Coordd(t, 3, frequentSnapshots, ensemble.FaultyDisks())
	steady := e.Followers()[0]
	w := newWriter(t, steady, "/load")
	for _, full := range []*ensemble.Member{e.Followers()[1], e.Leader()} {
		var acked atomic.Int32
		var stop atomic.Bool
		var running sync.WaitGroup
		running.Go(func() { w.run(&acked, &stop) })
		awaitMore(t, &acked, 50)
		setFault(t, diskfault.Full, true, full)
		full.WaitLog("the disk is full")
		awaitMore(t, &acked, 300) // Enough for the others to drop the log that it needs.
		setFault(t, diskfault.Full, false, full)
		stop.Store(true)
		running.Wait()
		w.verify(t)

		want, got := w.MustList(w.root), zktest.Connect(t, full.Addr).MustList(w.root)
		if !slices.Equal(got, want) {
			t.Fatalf("member %d has %d nodes, and member %d has %d", full.ID, len(got), steady.ID, len(want))
		}
	}
}
