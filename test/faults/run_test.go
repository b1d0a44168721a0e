// Package faults_test breaks ensembles of real processes while clients use them,
// and checks all that the clients saw. docs/guarantees.md describes it.
package faults_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/faults/history"
)

var seed = flag.Uint64("seed", 1, "decides the faults and the clients' choices, though not their timing")

// An injector starts a fault and returns what ends it.
type injector func(*cluster) (heal func())

type fault struct {
	name   string
	inject injector
	// leads marks a fault that has to start on a settled ensemble: one that takes
	// aim, or destroys a copy of the data, which two must never do at once.
	leads bool
}

// A round is faults that overlap. The ensemble settles after each round.
type round []fault

// A scenario plans the rounds of a run.
type scenario func(*rand.Rand) []round

// alone has each fault once, by itself.
func alone(faults ...fault) scenario {
	return func(random *rand.Rand) (rounds []round) {
		for _, i := range random.Perm(len(faults)) {
			rounds = append(rounds, round{faults[i]})
		}
		return rounds
	}
}

// mixed has rounds of two or three faults.
func mixed(count int, faults ...fault) scenario {
	followers := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.leads })
	return func(random *rand.Rand) (rounds []round) {
		for range count {
			next := round{pick(random, faults...)}
			for range 1 + random.IntN(2) {
				next = append(next, pick(random, followers...))
			}
			rounds = append(rounds, next)
		}
		return rounds
	}
}

var allFaults = slices.Concat(processFaults, networkFaults, diskFaults, memberFaults)

func named(names ...string) (faults []fault) {
	for _, name := range names {
		faults = append(faults, allFaults[slices.IndexFunc(allFaults, func(f fault) bool { return f.name == name })])
	}
	return faults
}

// TestFewFaults is the part of the fault test that is quick enough for every run.
func TestFewFaults(t *testing.T) {
	run(t, "", 3, alone(named("all lose power", "isolate the leader")...), *seed)
}

// run plays a scenario and checks its history. An empty binary is the usual one.
func run(t *testing.T, binary string, size int, plan scenario, seed uint64) {
	random := newRandom(seed<<8 | uint64(size))
	rounds := plan(random)
	c := startCluster(t, size, binary, random)
	c.addBallast()
	h, err := history.Begin(c.members[0].Addr)
	c.must(err)
	t.Logf("seed %d, %d members, begun at %s", seed, size, time.Now().Add(-h.Now()).Format(time.RFC3339Nano))
	c.load = startWorkload(h, c.targets(), random)
	defer func() {
		if t.Failed() {
			c.saveEvidence()
		}
	}()
	for _, faults := range rounds {
		c.awaitProgress()
		c.play(faults)
	}
	granted := c.load.granted.Load()
	c.awaitProgress()
	ensemble.Eventually(t, "a lock or a lead is granted again", func() bool { return c.load.granted.Load() > granted })
	c.load.stop()
	h.Final = c.finalTrees()
	for _, violation := range h.Check() {
		t.Error(violation)
	}
	c.summarize()
}

// addBallast makes a snapshot too large to arrive in one piece.
func (c *cluster) addBallast() {
	conn, err := wiretest.Open(c.members[0].Addr, time.Minute)
	c.must(err)
	defer conn.Close()
	noise := make([]byte, 64<<10)
	for i := range noise {
		noise[i] = byte(c.random.Uint32())
	}
	_, err = conn.Call(wire.Request{Op: history.Create("/ballast", string(noise), wire.ModePersistent)})
	c.must(err)
}

func (c *cluster) awaitProgress() {
	goal := c.load.answered.Load() + 100
	ensemble.Eventually(c.t, "the clients make progress", func() bool { return c.load.answered.Load() >= goal })
}

func (c *cluster) play(faults round) {
	var heal undoList
	for i, f := range faults {
		if i > 0 {
			time.Sleep(time.Duration(c.random.IntN(900)) * time.Millisecond)
		}
		c.load.rush()
		c.note("%s", f.name)
		heal.add(f.inject(c))
	}
	// Too short for an election, long enough for one, and too long for some sessions.
	time.Sleep(time.Duration(pick(c.random, 0, 1000, 1000, 2000)+c.random.IntN(400)) * time.Millisecond)
	c.random.Shuffle(len(heal), func(i, j int) { heal[i], heal[j] = heal[j], heal[i] })
	for _, end := range heal {
		c.load.rush()
		c.note("healing")
		end()
	}
	c.afterHealing.run()
	c.afterHealing = nil
	c.settle()
}

// finalTrees reads every member's tree once the sessions have ended and nothing
// changes any more. If ephemerals stay, it leaves them for the checks to report.
func (c *cluster) finalTrees() (trees []history.Tree) {
	deadline := time.Now().Add(ensemble.Patience / 2)
	ensemble.Eventually(c.t, "every member's tree has been read", func() bool {
		trees = nil
		for _, m := range append(slices.Clone(c.members), c.members[0]) {
			tree, err := history.ReadTree(m.Addr)
			if err != nil || len(trees) == 0 && len(tree.Ephemerals()) > 0 && time.Now().Before(deadline) {
				time.Sleep(300 * time.Millisecond)
				return false
			}
			trees = append(trees, tree)
		}
		return maps.Equal(trees[0], trees[len(c.members)])
	})
	return trees[:len(c.members)]
}

// summarize says what the run came to, and fails one that was too thin to show much.
func (c *cluster) summarize() {
	var answered, unknown, events, expired, taken, installed int
	h := c.load.history
	for _, op := range h.Ops() {
		if events += len(op.Events); op.Reply != nil {
			answered++
		} else if op.Writes() {
			unknown++
		}
	}
	for _, s := range h.Sessions {
		if s.Refused != 0 {
			expired++
		}
	}
	for _, m := range c.members {
		taken, installed = taken+m.logged(logTaken), installed+m.logged(logInstalling)
	}
	c.note("%d replies, %d unanswered writes, %d events, %d grants, %d guarded writes, %d of %d sessions found expired, %d snapshots taken and %d installed",
		answered, unknown, events, len(h.Grants), h.Final[0][history.Fenced].Stat.NumChildren, expired, len(h.Sessions), taken, installed)
	if events == 0 || taken == 0 {
		c.t.Error("the run had no watch events or no snapshots")
	}
}

// saveEvidence keeps the history and the members' logs, if the test was given -artifacts.
func (c *cluster) saveEvidence() {
	for _, m := range c.members {
		m.clients.Drop()
	}
	c.load.stop()
	var text strings.Builder
	for _, s := range c.load.history.Sessions {
		for _, conn := range s.Conns {
			fmt.Fprintf(&text, "session %v on member %d: dialled %v, opened %v, closed %v: %s\n",
				s.ID, conn.Member, conn.Dialled, conn.Opened, conn.Closed, conn.Cause)
			for _, op := range conn.Ops {
				fmt.Fprintf(&text, "\t%v after events %v: %+v: %+v\n", op, op.Events, op.Request, op.Reply)
			}
		}
	}
	c.must(os.WriteFile(filepath.Join(c.t.ArtifactDir(), "history"), []byte(text.String()), 0o600))
	for _, m := range c.members {
		c.must(os.WriteFile(filepath.Join(c.t.ArtifactDir(), "member-"+m.String()), []byte(m.Log()), 0o600))
	}
}
