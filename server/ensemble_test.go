package server_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/server/servertest"
	"github.com/coordd/coordd/znode"
)

func frequentSnapshots(cfg *server.Config) { cfg.SnapshotBytes = 64 << 10 }

// A counter pipelines writes to a node of its own, and checks that each reply
// has the very next version: none lost, doubled or out of order.
type counter struct {
	acknowledged atomic.Int32
	stop         func()
}

func count(c client, path string) *counter {
	c.do(create(path, wire.ModeEphemeral))
	var stopping atomic.Bool
	var running sync.WaitGroup
	n := &counter{stop: sync.OnceFunc(func() {
		stopping.Store(true)
		running.Wait()
	})}
	c.t.Cleanup(n.stop)
	running.Go(func() {
		for !stopping.Load() {
			burst := slices.Repeat([]wire.Request{set(path, []byte("value"))}, 1+rand.IntN(20))
			for _, request := range burst {
				_ = c.Send(request) // A failure shows below.
			}
			for range burst {
				if reply, err := c.Receive(); err != nil || reply.Stat.Version != n.acknowledged.Add(1) {
					c.t.Errorf("write %d to %s: got %+v, %v", n.acknowledged.Load(), path, reply, err)
					return
				}
			}
		}
	})
	return n
}

func (n *counter) awaitProgress(t *testing.T) {
	t.Helper()
	from := n.acknowledged.Load()
	eventually(t, "writes to go on", func() bool { return n.acknowledged.Load() > from+100 || t.Failed() })
}

func TestElectionsNeitherDropClientsNorLoseOrRepeatWrites(t *testing.T) {
	t.Parallel()
	// The observer is the one member that never has to be the victim.
	e := startWith(t, servertest.Options{Voters: 3, Observers: 1})
	if mode := e.Mode(3); mode != "observer" {
		t.Fatalf("the observer says that it is %q", mode)
	}
	throughout := count(e.open(3, long), "/observer")
	for round := range 6 {
		leader, others := e.roles()
		survivor := count(e.open(others[0], long), fmt.Sprint("/follower", round))
		survivor.awaitProgress(t)
		if round%2 == 0 {
			e.Isolate(leader)
		} else {
			must(t, e.Stop(leader))
		}
		e.roles()
		survivor.awaitProgress(t)
		throughout.awaitProgress(t)
		survivor.stop()
		if e.Heal(); round%2 == 1 {
			must(t, e.Restart(leader))
		}
		e.open(leader, long).do(ping)
	}
}

func TestDeposedLeaderKeepsItsClientsAndTheirWrites(t *testing.T) {
	t.Parallel()
	e := start(t, 3)
	leader, _ := e.roles()
	writes := count(e.open(leader, long), "/n")
	writes.awaitProgress(t)
	e.Isolate(leader)
	e.roles()
	e.Heal()
	writes.awaitProgress(t)
}

func TestSyncOnADeposedLeaderIsNotStale(t *testing.T) {
	t.Parallel()
	e := start(t, 3)
	leader, followers := e.roles()
	stale, fresh := e.open(leader, long), e.open(followers[0], long)
	stale.do(create("/n", wire.ModePersistent))
	e.Isolate(leader)
	fresh.do(set("/n", []byte("new")))
	must(t, stale.Send(op(wire.OpSync, "/n"), op(wire.OpGetData, "/n")))
	time.AfterFunc(200*time.Millisecond, e.Heal)
	if _, read := stale.next(), stale.next(); string(read.Data) != "new" {
		t.Errorf("read %q after sync", read.Data)
	}
}

// fill creates enough nodes, one entry each, for several snapshots.
func fill(c client, prefix string) {
	for i := range 300 {
		c.do(create(fmt.Sprint(prefix, i), wire.ModePersistent))
	}
}

func wantSameTree(t *testing.T, a, b client) {
	t.Helper()
	a.sees("/")
	b.sees("/")
	first, second := a.do(op(wire.OpGetChildren2, "/")), b.do(op(wire.OpGetChildren2, "/"))
	if first.Stat != second.Stat || !slices.Equal(first.Names, second.Names) {
		t.Fatalf("one member's root is %+v, and another's %+v", first.Stat, second.Stat)
	}
}

func TestMemberFarBehindCatchesUpBySnapshot(t *testing.T) {
	t.Parallel()
	e := start(t, 3, frequentSnapshots)
	leader, followers := e.roles()
	writer, behind := e.open(leader, long), e.open(followers[0], long)
	behind.want(wire.NoNode, watching(wire.OpExists, "/a0"))
	e.Isolate(followers[0])
	must(t, behind.Send(create("/stranded", wire.ModeSequential)))
	fill(writer, "/a")
	e.Heal()
	// It has missed an event, so it must not be told anything more.
	behind.wantClosed()
	wantSameTree(t, writer, e.resume(followers[0], behind))
}

func TestDeposedLeaderCatchesUpBySnapshot(t *testing.T) {
	t.Parallel()
	e := start(t, 3, func(cfg *server.Config) { cfg.SnapshotBytes = 256 << 10 })
	leader, followers := e.roles()
	writer, stranded := e.open(followers[0], long), e.open(leader, long)
	e.Isolate(leader)
	must(t, stranded.Send(create("/stranded", wire.ModePersistent)))
	writer.do(create("/big", wire.ModePersistent))
	for range 12 {
		writer.do(set("/big", make([]byte, 300<<10)))
	}
	e.Heal()
	wantSameTree(t, writer, e.open(leader, long))
}

func TestEverythingSurvivesARestartOfAllMembers(t *testing.T) {
	t.Parallel()
	e := start(t, 3, frequentSnapshots)
	c := e.open(0, long)
	c.do(auth("user:pass"))
	acl := znode.ACL{Perms: znode.PermAll, Identity: znode.Digest("user:pass")}
	want := c.do(create("/lock", wire.ModeEphemeral, acl)).Stat
	fill(c, "/a")
	for member := range 3 {
		must(t, e.Stop(member))
	}
	// A majority is enough now.
	must(t, e.Restart(1))
	must(t, e.Restart(2))

	c = e.resume(2, c)
	c.want(wire.NoAuth, op(wire.OpExists, "/lock"))
	c.do(auth("user:pass"))
	if got := c.do(op(wire.OpExists, "/lock")).Stat; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := c.do(create("/s", wire.ModeSequential)).Path; got != "/s0000000301" {
		t.Errorf("the next sequential node is %s", got)
	}
	c.do(op(wire.OpCloseSession, ""))
	if e.open(1, long).try(op(wire.OpExists, "/lock")).Code != wire.NoNode {
		t.Error("a restored ephemeral outlived its session")
	}
}

func TestDiskUseStaysBounded(t *testing.T) {
	e := start(t, 1, func(cfg *server.Config) { cfg.SnapshotBytes = 4 << 20 })
	c := e.open(0, long)
	c.do(create("/n", wire.ModePersistent))
	for range 200 {
		c.do(set("/n", make([]byte, 1_000_000)))
	}
	eventually(t, "old files to go", func() bool {
		var size int64
		_ = filepath.WalkDir(e.DataDir(0), func(_ string, entry fs.DirEntry, err error) error {
			if err == nil { // A file may go while it is looked at.
				if info, err := entry.Info(); err == nil {
					size += info.Size()
				}
			}
			return nil
		})
		return size < 80<<20
	})
	if snapshots, _ := os.ReadDir(filepath.Join(e.DataDir(0), "snapshots")); len(snapshots) < 2 || len(snapshots) > 3 {
		t.Errorf("there are %d snapshot files", len(snapshots))
	}
}

func TestEveryMemberCanBeWipedInTurn(t *testing.T) {
	t.Parallel()
	e := start(t, 3, frequentSnapshots)
	fill(e.open(0, long), "/a")
	for member := range 3 {
		e.wipe(member)
		must(t, e.Restart(member))
		eventually(t, "the member to vote", func() bool { return e.Mode(member) == "follower" })
		// The others learn of its vote before the next member goes.
		for other := range 3 {
			e.open(other, long).do(ping)
		}
	}
	for member := range 3 {
		if got := e.open(member, long).do(op(wire.OpExists, "/")).Stat.NumChildren; got != 301 {
			t.Errorf("member %d has %d children at the root", member, got)
		}
	}
}

func TestMemberRolledBackToAnEarlierCopyServesAgain(t *testing.T) {
	t.Parallel()
	e, backup := start(t, 3), t.TempDir()
	must(t, e.Stop(0))
	must(t, os.CopyFS(backup, os.DirFS(e.DataDir(0))))
	must(t, e.Restart(0))
	fill(e.open(0, long), "/a")
	e.wipe(0)
	must(t, os.CopyFS(e.DataDir(0), os.DirFS(backup)))
	must(t, e.Restart(0))
	wantSameTree(t, e.open(0, long), e.open(1, long))
}

func TestWipedMajorityNeverServesAnEmptyTree(t *testing.T) {
	t.Parallel()
	e := start(t, 3)
	e.open(2, long).do(create("/precious", wire.ModePersistent))
	must(t, e.Stop(2))
	e.wipe(0)
	e.wipe(1)
	wantNobodyServing := func() {
		for end := time.Now().Add(2 * time.Second); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
			for member := range 3 {
				if mode := e.Mode(member); mode != "" {
					t.Fatalf("member %d serves as %s", member, mode)
				}
			}
		}
	}
	must(t, e.Restart(0))
	must(t, e.Restart(1))
	wantNobodyServing()
	// Nor do they outvote the one that remembers.
	must(t, e.Restart(2))
	wantNobodyServing()
	if _, err := wiretest.Open(e.Addr(0), long); !closedByPeer(err) {
		t.Errorf("a handshake got %v", err)
	}
}

func TestBootstrapFormsWithAMajority(t *testing.T) {
	t.Parallel()
	configs := map[int64]server.Config{}
	e := start(t, 3, func(cfg *server.Config) { configs[cfg.ID] = *cfg })
	must(t, e.Stop(1))
	if err := server.Bootstrap(configs[1]); err == nil {
		t.Error("a member that has data was bootstrapped")
	}
	for member := range 3 {
		e.wipe(member)
	}
	must(t, server.Bootstrap(configs[1]))
	must(t, e.Restart(1))
	must(t, e.Restart(2))
	c := e.open(2, long)
	c.do(create("/early", wire.ModePersistent))
	must(t, e.Restart(0))
	eventually(t, "the late member to vote", func() bool { return e.Mode(0) == "follower" })
	wantSameTree(t, c, e.open(0, long))
}

func TestMemberWithAnotherSecretIsKeptOut(t *testing.T) {
	t.Parallel()
	secrets := []string{"0123456789abcdef", "0123456789abcdef", "0123456789abcdef"}
	e := start(t, 3, func(cfg *server.Config) { cfg.ClusterSecret = secrets[cfg.ID] })
	for _, wrong := range []string{"0123456789abcdeX", ""} {
		secrets[2] = wrong
		must(t, e.Restart(2))
		e.open(0, long).do(ping)
		if _, err := wiretest.Open(e.Addr(2), long); !closedByPeer(err) {
			t.Errorf("with the secret %q, a handshake got %v", wrong, err)
		}
	}
	secrets[2] = secrets[0]
	must(t, e.Restart(2))
	e.open(2, long).do(ping)
}

func TestMemberOfAnotherEnsembleIsKeptOut(t *testing.T) {
	t.Parallel()
	e, foreign := start(t, 3), start(t, 3)
	foreign.open(2, long).do(create("/foreign", wire.ModePersistent))
	must(t, foreign.Stop(2))
	e.wipe(2)
	must(t, os.Rename(foreign.DataDir(2), e.DataDir(2)))
	must(t, e.Restart(2))
	if _, err := wiretest.Open(e.Addr(2), long); !closedByPeer(err) {
		t.Errorf("a handshake got %v", err)
	}
	if e.open(0, long).sees("/foreign") {
		t.Error("the other ensemble's data got in")
	}
}
