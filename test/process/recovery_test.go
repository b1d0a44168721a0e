package process_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/coordd/coordd/internal/consensus/diskfault"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/ensemble/zktest"
	"github.com/coordd/coordd/znode"
)

func TestAcknowledgedWritesSurviveKillAndPowerLossOfEveryMember(t *testing.T) {
	t.Parallel()
	for _, voters := range []int{1, 3} {
		t.Run(fmt.Sprint(voters, " voters"), func(t *testing.T) {
			e := ensemble.Coordd(t, voters, frequentSnapshots, ensemble.FaultyDisks())
			var writers []*writer
			for i := range 6 {
				writers = append(writers, newWriter(t, e.Members[i%voters], fmt.Sprint("/writer-", i)))
			}

			// Later rounds recover from files that a recovery has written.
			for round := range 3 {
				var acked atomic.Int32
				var running sync.WaitGroup
				var killed atomic.Bool
				for _, w := range writers {
					running.Go(func() { w.run(&acked, &killed) })
				}
				ensemble.Eventually(t, "600 more writes are acknowledged and every member has a snapshot", func() bool {
					return acked.Load() >= 600 && !slices.ContainsFunc(e.Members, func(m *ensemble.Member) bool { return countSnapshots(m) == 0 })
				})
				// Now the cut is likely to come between a write and its sync.
				setFault(t, diskfault.Slow, true, e.Members...)
				awaitMore(t, &acked, 30)
				e.Kill()
				setFault(t, diskfault.Slow, false, e.Members...)
				killed.Store(true)
				for _, m := range e.Members {
					if round > 0 {
						must(t, m.Disk.LosePower(uint64(10*round+m.ID)))
					}
				}
				e.Start()
				running.Wait()

				for _, w := range writers {
					w.verify(t)
				}
			}
		})
	}
}

// writer is a session that creates nodes under its root, every other one
// ephemeral, and remembers which were acknowledged.
type writer struct {
	*zktest.Client
	root  string
	id    int64
	next  int
	acked map[string]int64 // The ephemeral owner of each path.
}

func newWriter(t *testing.T, m *ensemble.Member, root string) *writer {
	t.Helper()
	c := zktest.Connect(t, m.Addr)
	c.MustCreate(root, "", zk.FlagPersistent)
	return &writer{Client: c, root: root, id: c.SessionID(), acked: map[string]int64{}}
}

// run writes until a write fails or stop is set, and counts its successes.
func (w *writer) run(acked *atomic.Int32, stop *atomic.Bool) {
	const limit = 10_000 // Keeps a test that is going to fail from filling the disk.
	for ; w.next < limit && !stop.Load(); w.next++ {
		path, flags, owner := fmt.Sprint(w.root, "/", w.next), int32(zk.FlagPersistent), int64(0)
		if w.next%2 == 0 {
			flags, owner = zk.FlagEphemeral, w.id
		}
		if _, err := w.Create(path, []byte(payload(path)), flags, zktest.Open); err != nil {
			w.next++ // The node may exist all the same.
			return
		}
		w.acked[path] = owner
		acked.Add(1)
	}
}

func awaitMore(t *testing.T, acked *atomic.Int32, count int32) {
	t.Helper()
	from := acked.Load()
	ensemble.Eventually(t, "more writes are acknowledged", func() bool { return acked.Load() >= from+count })
}

func (w *writer) verify(t *testing.T) {
	t.Helper()
	w.WaitConnected()
	if w.SessionID() != w.id {
		t.Fatalf("%s: session %#x was replaced by %#x", w.root, w.id, w.SessionID())
	}
	for path, owner := range w.acked {
		data, stat, err := w.Get(path)
		if err != nil || string(data) != payload(path) || stat.EphemeralOwner != owner {
			t.Fatalf("acknowledged node %s, owner %#x: got %.40q, %+v, %v", path, owner, data, stat, err)
		}
	}
}

func TestMemberFarBehindCatchesUp(t *testing.T) {
	t.Parallel()
	e := ensemble.Coordd(t, 3, frequentSnapshots)
	behind := e.Followers()[0]
	write(t, behind, "/deleted")
	behind.Kill()

	leader := e.Leader()
	c := zktest.Connect(t, leader.Addr)
	must(t, c.Delete("/deleted", -1))
	c.MustCreate("/alive", "", zk.FlagEphemeral)
	paths := fill(t, leader, "/bulk")
	// The second snapshot is the one that lets it drop the start of its log.
	leader.WaitUntil("has two snapshots", func() bool { return countSnapshots(leader) >= 2 })

	behind.Start()
	caughtUp := zktest.Connect(t, behind.Addr)
	if got, want := caughtUp.MustList("/"), []string{"alive", "bulk", "zookeeper"}; !slices.Equal(got, want) {
		t.Errorf("children of / = %q, want %q", got, want)
	}
	for _, path := range append(paths, "/bulk", "/alive") {
		wantData, wantStat, err := c.Get(path)
		must(t, err)
		if data, stat, err := caughtUp.Get(path); err != nil || !slices.Equal(data, wantData) || *stat != *wantStat {
			t.Fatalf("%s = %.40q, %+v, %v; want %.40q, %+v", path, data, stat, err, wantData, wantStat)
		}
	}

	// It has learnt the session too, or it could not tell what goes with it.
	c.Close()
	ensemble.Eventually(t, "the closed session's ephemeral is gone", func() bool {
		return !slices.Contains(caughtUp.MustList("/"), "alive")
	})
}

func TestPausedLeaderIsReplaced(t *testing.T) {
	t.Parallel()
	e := ensemble.Coordd(t, 3)
	old := e.Leader()
	c := zktest.Connect(t, old.Addr)
	id := c.SessionID()
	c.MustCreate("/alive", "", zk.FlagEphemeral)

	old.Pause()
	write(t, e.Leader(), "/meanwhile")
	old.Resume()

	// The old leader wakes believing that it leads, but a sync must see through that.
	c.WaitConnected()
	if found, _, err := c.Exists("/meanwhile"); !found {
		t.Errorf("after a sync, the old leader lacks the new leader's write (error: %v)", err)
	}
	wantSession(t, c, id, "/alive")
	write(t, old, "/after")
	wantWritten(t, e.Members, "/meanwhile", "/after")
}

func TestClientThatMovesToALaggingMemberNeverSeesThePast(t *testing.T) {
	t.Parallel()
	e := ensemble.Coordd(t, 3, ensemble.Proxied())
	leader, lagging := e.Leader(), e.Followers()[0]
	c, err := wiretest.Open(leader.Addr, zktest.SessionTimeout)
	must(t, err)
	defer c.Close()
	release := e.Link(leader, lagging).Hold(ensemble.Outward)
	created, err := c.Call(wire.Request{Op: wire.Op{Opcode: wire.OpCreate, Path: "/seen", ACL: znode.OpenACL()}})
	must(t, err)
	move := func() error {
		moved, err := wiretest.Dial(lagging.Addr, wire.ConnectRequest{Handshake: c.Handshake, LastZxidSeen: created.Zxid})
		if err != nil {
			return err
		}
		defer moved.Close()
		if reply, err := moved.Call(wire.Request{Op: wire.Op{Opcode: wire.OpExists, Path: "/seen"}}); err != nil || reply.Code != wire.OK {
			t.Fatalf("after the move: %v, error %v", reply.Code, err)
		}
		return nil
	}
	if move() == nil {
		t.Fatal("the member did not lag")
	}
	release()
	ensemble.Eventually(t, "the client is let in", func() bool { return move() == nil })
}

// wantSession checks that c still has the session id, which still owns the ephemeral.
func wantSession(t *testing.T, c *zktest.Client, id int64, ephemeral string) {
	t.Helper()
	if _, stat := c.MustGet(ephemeral); c.SessionID() != id || stat.EphemeralOwner != id {
		t.Errorf("session %#x, owner of %s %#x; want both %#x", c.SessionID(), ephemeral, stat.EphemeralOwner, id)
	}
}

// fill creates nodes under root, many times the size that frequentSnapshots
// sets, and returns their paths.
func fill(t *testing.T, m *ensemble.Member, root string) []string {
	t.Helper()
	c := zktest.Connect(t, m.Addr)
	defer c.Close()
	c.MustCreate(root, "", zk.FlagPersistent)
	var paths []string
	for i := range 3000 {
		path := fmt.Sprint(root, "/", i)
		paths = append(paths, c.MustCreate(path, payload(path), zk.FlagPersistent))
	}
	return paths
}

// payload returns about a kilobyte that no other path has.
func payload(path string) string { return strings.Repeat(path, 1024/len(path)) }

func countSnapshots(m *ensemble.Member) int {
	found, _ := filepath.Glob(filepath.Join(m.DataDir, "*", "*.snapshot"))
	return len(found)
}
