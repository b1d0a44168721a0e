package faults_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/coordd/coordd/internal/consensus/diskfault"
	"github.com/coordd/coordd/test/ensemble"
)

var diskFaults = []fault{
	{name: "some lose power", inject: losePower(some)},
	{name: "all lose power", inject: losePower(all)},
	{name: "a bare majority loses power, and its leader returns first", inject: bareMajority(0), leads: true},
	{name: "a bare majority loses power, and a follower returns first", inject: bareMajority(1), leads: true},
	{name: "power fails while a snapshot is taken", inject: interruptSnapshot, leads: true},
	{name: "a snapshot's install is cut short", inject: interruptInstall, leads: true},
	{name: "full disk", inject: diskState(diskfault.Full, some)},
	{name: "the leader's disk stalls", inject: diskState(diskfault.Stalled, theLeader)},
	{name: "some disks stall", inject: diskState(diskfault.Stalled, some)},
	{name: "a bit flips in the log", inject: flipBit("log/*.wal"), leads: true},
	{name: "a bit flips in a snapshot", inject: flipBit("snapshots/*.snapshot"), leads: true},
}

func (c *cluster) setDisks(victims []*member, state diskfault.Fault) (reset func()) {
	var undo undoList
	for _, m := range victims {
		c.must(m.Disk.Set(state, true))
		undo.add(func() { c.must(m.Disk.Set(state, false)) })
	}
	return undo.run
}

func diskState(state diskfault.Fault, victims choice) injector {
	return func(c *cluster) func() { return c.setDisks(c.claim(victims), state) }
}

// cutPower slows the disks until the moment comes, so that it finds unsynced data.
func (c *cluster) cutPower(victims []*member, awaitMoment func()) (restart func()) {
	defer c.setDisks(victims, diskfault.Slow)()
	awaitMoment()
	restart = c.takeDown(victims, ensemble.KillTogether)
	for _, m := range victims {
		c.must(m.Disk.LosePower(c.random.Uint64()))
	}
	return restart
}

func losePower(victims choice) injector {
	return func(c *cluster) func() { return c.cutPower(c.claim(victims), c.load.rush) }
}

// bareMajority leaves one member as the only witness of the latest writes, just
// after its disk has stalled. Whatever it has vouched for without storing is lost.
// The witness is the leader if its rank is 0.
func bareMajority(rank int) injector {
	return func(c *cluster) func() {
		order := c.leaderFirst()
		majority, rest := order[:len(order)/2+1], order[len(order)/2+1:]
		witness := order[rank : rank+1]
		c.claim(these(majority))
		rejoin := c.separate(majority, rest)
		c.load.rush()
		unstall := c.setDisks(witness, diskfault.Stalled)
		c.load.rush()

		restartOthers := c.cutPower(slices.Delete(slices.Clone(majority), rank, rank+1), func() {})
		restartWitness := c.cutPower(witness, func() {})
		unstall()
		// The rest must not learn of the writes from what was held up on its way.
		for _, link := range c.linksOf(rest) {
			link.Drop()
		}
		rejoin()
		restartWitness()
		c.await("led by a new majority", 5*time.Second, func() bool { return witness[0].Mode() != ensemble.NotServing })
		return restartOthers
	}
}

func interruptSnapshot(c *cluster) func() {
	victims := c.claim(pick(c.random, anyOne, all))
	return c.cutPower(victims, func() {
		defer c.load.hurry()()
		c.await("taking a snapshot", 5*time.Second, func() bool {
			return slices.ContainsFunc(c.files(victims[0], "snapshots/*"), func(file string) bool { return filepath.Ext(file) != ".snapshot" })
		})
		time.Sleep(time.Duration(c.random.IntN(15)) * time.Millisecond)
	})
}

// interruptInstall keeps a follower away until it needs a snapshot, and strikes
// the receiver, the sender or the link while that is on its way.
func interruptInstall(c *cluster) func() {
	order := c.leaderFirst()
	leader, follower := order[0], order[1]
	restart := c.takeDown(c.claim(these(order[1:2])), ensemble.KillTogether)
	taken, installs, calm := leader.logged(logTaken), follower.logged(logInstalling), c.load.hurry()
	c.await("far behind", 5*time.Second, func() bool { return leader.logged(logTaken) >= taken+3 })
	calm()

	defer c.link(leader, follower).Slow(5 * time.Millisecond)()
	restart()
	midway := func() {
		c.await("installing", 5*time.Second, func() bool { return follower.logged(logInstalling) > installs })
		time.Sleep(time.Duration(c.random.IntN(150)) * time.Millisecond)
	}
	switch c.random.IntN(4) {
	case 0:
		midway()
		return c.separate(order[:1], order[1:2])
	case 1:
		return c.cutPower(c.claim(these(order[:1])), midway)
	default:
		return c.cutPower(order[1:2], midway)
	}
}

// flipBit damages a member while it is down, after a clean stop or a crash.
func flipBit(pattern string) injector {
	return func(c *cluster) func() {
		victims := c.claim(anyOne)
		m := victims[0]
		m.WaitUntil("has "+pattern, func() bool { return len(c.files(m, pattern)) > 0 })
		restart := c.takeDown(victims, pick(c.random, c.stopCleanly, ensemble.KillTogether))
		c.must(m.Disk.Forget())

		files := c.files(m, pattern)
		file := pick(c.random, files[len(files)-1], pick(c.random, files...))
		contents, err := os.ReadFile(file)
		c.must(err)
		// The log's files have room for what is yet to come.
		used := max(1, len(bytes.TrimRight(contents, "\x00")))
		// Damage to the last write is the hardest to tell from a torn one.
		offset := used - 1 - c.random.IntN(pick(c.random, used, min(used, 50)))
		contents[offset] ^= 1 << c.random.IntN(8)
		c.must(os.WriteFile(file, contents, 0o600))
		c.note("    byte %d of %s", offset, filepath.Base(file))
		return restart
	}
}

func (c *cluster) files(m *member, pattern string) []string {
	files, err := filepath.Glob(filepath.Join(m.DataDir, pattern))
	c.must(err)
	return files
}
