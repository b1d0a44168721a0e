package consensus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// A group is three members that can be stopped and started again.
type group struct {
	t       *testing.T
	configs []Config
	nodes   [3]*Node
	tapes   [3]*tape
	stops   [3]func() error
	moved   sync.Map // from a configured address to the one in use
	written string
}

func startGroup(t *testing.T, snapshotBytes int64) *group {
	g := &group{t: t, configs: trio(t)}
	for i := range g.configs {
		g.configs[i].SnapshotBytes = snapshotBytes
		g.configs[i].Dial = func(ctx context.Context, address string) (net.Conn, error) {
			to, ok := g.moved.Load(address)
			if !ok {
				return nil, net.ErrClosed
			}
			return dialTCP(ctx, to.(string))
		}
	}
	g.start(0, 1, 2)
	g.write(0, "formed")
	g.wantWhole(0, 1, 2)
	return g
}

func (g *group) start(members ...int) {
	for _, i := range members {
		g.configs[i].Listener = listen(g.t)
		g.moved.Store(g.configs[i].Members[i].Address, g.configs[i].Listener.Addr().String())
		g.nodes[i], g.tapes[i], g.stops[i] = open(g.t, g.configs[i])
	}
}

// crash stops members with no handover, and no note of where their logs end.
func (g *group) crash(members ...int) {
	for _, i := range members {
		g.moved.Delete(g.configs[i].Members[i].Address)
		g.nodes[i].fail(errors.New("crash"))
	}
	for _, i := range members {
		_ = g.stops[i]() // It returns that fault.
	}
}

func (g *group) write(via int, text string) {
	g.written += text
	g.nodes[via].ProposeNow([]byte(text))
	eventually(g.t, "the write", func() bool { return len(g.tapes[via].String()) >= len(g.written) })
}

func (g *group) writeUntilSnapshotted(via int) {
	for n := 0; g.nodes[via].disk.snapshots.index(1) == 0; n++ {
		g.write(via, fmt.Sprint(" ", n))
	}
	must(g.t, g.nodes[via].takeSnapshot()) // The log has been trimmed when it returns.
}

func (g *group) wantWhole(members ...int) {
	g.t.Helper()
	for _, i := range members {
		eventually(g.t, "a role", func() bool { return g.nodes[i].Role() != Unavailable && len(g.tapes[i].String()) >= len(g.written) })
		if got := g.tapes[i].String(); got != g.written {
			g.t.Fatalf("member %d has %q, want %q", i, got, g.written)
		}
	}
}

func (g *group) leader() (leader int) {
	eventually(g.t, "a leader", func() bool {
		leader = (leader + 1) % 3
		return g.nodes[leader].ctx.Err() == nil && g.nodes[leader].Role() == Leader
	})
	return leader
}

// files returns the matching paths in a data directory, of which there must be some.
func files(t *testing.T, dir, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	if must(t, err); len(paths) == 0 {
		t.Fatalf("no %s in %s", pattern, dir)
	}
	return paths
}

// flip changes a bit where the text is, or else in the middle.
func flip(t *testing.T, path, text string) {
	t.Helper()
	contents, err := os.ReadFile(path)
	must(t, err)
	at := len(contents) / 2
	if text != "" {
		at = bytes.LastIndex(contents, []byte(text))
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte{contents[at] ^ 4}, int64(at))
	must(t, err)
}

func flipInLog(t *testing.T, dir, text string) { flip(t, files(t, dir, "log/*.wal")[0], text) }

func TestDamagedMemberRepairsItselfAndVotesAgain(t *testing.T) {
	t.Parallel()
	each := func(pattern string, damage func(path string)) func(string) {
		return func(dir string) {
			for _, path := range files(t, dir, pattern) {
				damage(path)
			}
		}
	}
	g := startGroup(t, 30*entryOverhead)
	for round, damage := range []func(dir string){
		each("snapshots/*.snapshot", func(path string) { flip(t, path, "") }),
		each("log/*.wal", func(path string) { must(t, os.Truncate(path, 0)) }),
		each("log/*.wal", func(path string) { must(t, os.Truncate(path, 100)) }),
		each("log/*.wal", func(path string) { must(t, os.Remove(path)) }),
		each("log/*.wal", func(path string) { flip(t, path, "needle") }),
		each("snapshots/*.snapshot", func(path string) { must(t, os.Remove(path)) }),
	} {
		// With each leader in turn as the victim, the others must have their votes back.
		victim := g.leader()
		g.writeUntilSnapshotted(victim)
		g.write(victim, fmt.Sprint(" needle", round))
		g.crash(victim)
		damage(g.configs[victim].DataDir)
		g.start(victim)
		g.wantWhole(0, 1, 2)
	}
	for _, cfg := range g.configs {
		if aside, _ := filepath.Glob(filepath.Join(cfg.DataDir, "log/*.wal.damaged-*")); len(aside) > 1 {
			t.Errorf("more than one log is kept aside: %q", aside)
		}
	}
}

func TestMemberThatLostAnAcknowledgedEntryElectsNobodyWhoLacksIt(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1<<30)
	holder := g.leader()
	damaged, behind := (holder+1)%3, (holder+2)%3
	g.crash(behind)
	g.write(holder, " acknowledged")
	g.crash(holder, damaged)
	flipInLog(t, g.configs[damaged].DataDir, "acknowledged")

	// A restart in the middle of the repair forgets nothing.
	g.start(damaged)
	g.crash(damaged)
	g.start(damaged, behind)
	for end := time.Now().Add(4 * silenceTimeout); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		for _, i := range []int{damaged, behind} {
			<-g.nodes[i].raftStarted
			if _, leader := g.nodes[i].raft.Load().LeaderWithID(); leader != "" {
				t.Fatalf("%s was elected", leader)
			}
		}
	}
	g.start(holder)
	g.wantWhole(0, 1, 2)
	aside, err := os.ReadFile(files(t, g.configs[damaged].DataDir, "log/*.wal.damaged-*")[0])
	if must(t, err); !bytes.Contains(aside, []byte("cknowledged")) {
		t.Error("the damaged log was not kept")
	}
}

func TestDamagedMajorityIsRepairedByTheIntactMember(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1<<30)
	g.write(0, " last")
	g.wantWhole(0, 1, 2)
	intact := g.leader()
	g.crash(0, 1, 2)
	flipInLog(t, g.configs[(intact+1)%3].DataDir, "formed")
	flipInLog(t, g.configs[(intact+2)%3].DataDir, "last")
	g.start(0, 1, 2)
	g.wantWhole(0, 1, 2)
}

func TestLeaderThatFindsDamageWhileRunningSendsAFreshSnapshot(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"log", "snapshots"} {
		g := startGroup(t, 1<<30)
		leader := g.leader()
		behind := (leader + 1) % 3
		g.crash(behind)
		// The first append to the member is on its way already, and stays in memory.
		for range 3 {
			g.write(leader, " early")
		}
		g.write(leader, " needle")
		g.write(leader, strings.Repeat(" ", tailBytes))
		if dir := g.configs[leader].DataDir; where == "log" {
			flipInLog(t, dir, "needle")
		} else {
			for range 2 {
				must(t, g.nodes[leader].takeSnapshot())
				g.write(leader, " more")
			}
			for _, path := range files(t, dir, "snapshots/*.snapshot") {
				flip(t, path, "")
			}
		}
		g.start(behind)
		g.wantWhole(0, 1, 2)
		eventually(t, "the status", func() bool {
			number, known := g.nodes[behind].Leader()
			voters, observers := g.nodes[leader].Followers()
			return known && number == int64(leader) && voters == 2 && observers == 0
		})
		if g.leader() != leader {
			t.Errorf("damage in its %s cost the member its lead", where)
		}
	}
}

func TestLoneMemberOutlivesDamageThatASnapshotCovers(t *testing.T) {
	cfg := baseConfig(t, 1)
	node, machine, closeNode := open(t, cfg)
	for _, text := range []string{"needle", "covered", "logged"} {
		node.ProposeNow([]byte(text))
		eventually(t, text, func() bool { return strings.HasSuffix(machine.String(), text) })
		if text == "covered" {
			must(t, node.takeSnapshot())
		}
	}
	must(t, closeNode())
	flipInLog(t, cfg.DataDir, "needle")
	node, machine, _ = open(t, cfg)
	if <-node.CaughtUp(); machine.String() != "needlecoveredlogged" {
		t.Errorf("it has %q", machine)
	}
}

func TestRepairThatIsCutShortKeepsItsFloor(t *testing.T) {
	g := startGroup(t, 1<<30)
	g.crash(0, 1, 2)
	flipInLog(t, g.configs[0].DataDir, "formed")
	d := &disk{}
	self, err := d.openStored(&g.configs[0])
	broken, _ := errors.AsType[*breakInHistory](err)
	must(t, errors.Join(d.repair(&self, broken.floor), d.close()))

	d, self, err = openOrRepair(&g.configs[0], nil, true)
	must(t, err)
	if must(t, d.close()); self.Floor != broken.floor {
		t.Errorf("the floor went from %v to %v", broken.floor, self.Floor)
	}
}

func TestLossOfAJustInstalledSnapshotIsNoticed(t *testing.T) {
	p := newPuppet(t)
	p.install(2, position{2, 3}, 2, "ab")
	p.install(2, position{2, 9}, 3, "abc")
	p.follower.fail(errors.New("crash"))
	_ = p.stop() // It returns that fault.
	cfg := p.follower.cfg
	must(t, os.Remove(files(t, cfg.DataDir, "snapshots/*")[1]))
	d, self, err := openOrRepair(&cfg, nil, true)
	must(t, err)
	if must(t, d.close()); self.Floor != (position{2, 9}) {
		t.Errorf("the floor is %v", self.Floor)
	}
}

func TestDamagedSurvivorYieldsItsHistoryUpToTheDamage(t *testing.T) {
	g := startGroup(t, 1<<30)
	for _, text := range []string{" precious", " needle", " later"} {
		g.write(0, text)
	}
	g.crash(0, 1, 2)
	flipInLog(t, g.configs[0].DataDir, "needle")
	for _, when := range []string{"before", "after"} {
		machine := &tape{}
		stored, err := ReadStored(t.Context(), g.configs[0], machine)
		if err != nil || stored.Damage == nil || machine.String() != "formed precious" {
			t.Errorf("%s a start: got %q, %+v, %v", when, machine, stored, err)
		}
		g.start(0)
		must(t, g.stops[0]())
	}
	must(t, os.Remove(files(t, g.configs[0].DataDir, "log/*.wal.damaged-*")[0]))
	if stored, err := ReadStored(t.Context(), g.configs[0], &tape{}); err == nil {
		t.Errorf("with nothing left: got %+v", stored)
	}
}

func TestStoredPositionPutsAcknowledgedWritesBeforeALongerStaleTail(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1<<30)
	stale := g.leader()
	b, c := (stale+1)%3, (stale+2)%3
	g.crash(b, c)
	for nth := range uint64(20) {
		must(t, g.nodes[stale].submit(entry(position{}, nth+1, " unacknowledged").Data))
	}
	eventually(t, "the tail", func() bool { return lastEntryEndsWith(g.nodes[stale], "unacknowledged") })
	g.crash(stale)
	g.start(b, c)
	g.write(b, " acknowledged")
	g.crash(b, c)
	end := func(member int) position {
		stored, err := ReadStored(t.Context(), g.configs[member], &tape{})
		must(t, err)
		return position{stored.LastTerm, stored.LastIndex}
	}
	if !end(stale).before(end(b)) {
		t.Errorf("the stale member is at %v, and the other at %v", end(stale), end(b))
	}
}
