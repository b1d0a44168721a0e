package faults_test

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/faults/history"
	"github.com/coordd/coordd/znode"
)

// What a member logs.
const (
	logTaken      = "took a snapshot"
	logInstalling = "installing the leader's snapshot"
)

// A cluster is an ensemble with everything in place to make it fail.
type cluster struct {
	t        *testing.T
	ensemble *ensemble.Ensemble
	members  []*member
	random   *rand.Rand
	load     *workload
	// afterHealing finishes what may have to wait for every fault of a round to end.
	afterHealing undoList
}

type member struct {
	*ensemble.Member
	clients   *ensemble.Proxy
	clockFile string

	// claimed keeps two faults from handling one process or disk. Like exposed,
	// it lasts until the cluster has settled.
	claimed bool
	// exposed is set while a fault may close the member's client connections.
	exposed   atomic.Bool
	exposures atomic.Int64
}

func startCluster(t *testing.T, size int, binary string, random *rand.Rand) *cluster {
	e := ensemble.Coordd(t, size, ensemble.Binary(binary), ensemble.FaultyDisks(), ensemble.Proxied(), ensemble.Unstarted(),
		// Containers stay, so that the tree is still once the clients have gone.
		ensemble.Config("snapSizeLimitInKb=64", "minSessionTimeout=1000", "znode.container.checkIntervalMs=3600000"),
		ensemble.Config("DigestAuthenticationProvider.superDigest="+znode.Digest(superuser.User+":"+superuser.Password).ID))
	c := &cluster{t: t, ensemble: e, random: random}
	for _, each := range e.Members {
		m := &member{Member: each, clients: ensemble.NewProxy(t, each.Addr), clockFile: filepath.Join(t.TempDir(), "clock")}
		m.Env = append(m.Env, clockVariable+"="+m.clockFile)
		c.members = append(c.members, m)
	}
	e.Start()
	return c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) note(format string, args ...any) {
	c.t.Helper()
	c.t.Logf("%9.3fs: "+format, append([]any{c.load.history.Now().Seconds()}, args...)...)
}

func (c *cluster) targets() (targets []history.Target) {
	for _, m := range c.members {
		targets = append(targets, history.Target{Member: m.ID, Address: m.clients.Addr, Disturbances: m.disturbances})
	}
	return targets
}

func (m *member) expose() { m.exposed.Store(true) }

func (m *member) disturbances() int {
	if m.exposed.Load() {
		m.exposures.Add(1)
	}
	return int(m.exposures.Load()) + m.logged(logInstalling)
}

func (m *member) logged(message string) int { return strings.Count(m.Log(), message) }

func (m *member) String() string { return strconv.Itoa(m.ID) }

// settle waits until every member votes and has all that was committed. It is
// also the check that the ensemble recovers unaided from every fault.
func (c *cluster) settle() {
	c.t.Helper()
	for _, m := range c.members {
		m.WaitUntil("votes", func() bool { mode := m.Mode(); return mode == ensemble.Leader || mode == ensemble.Follower })
	}
	for _, m := range c.members {
		m.WaitUntil("opens a session", func() bool {
			conn, err := wiretest.Open(m.Addr, time.Second)
			return err == nil && conn.Close() == nil
		})
		if m.claimed = false; m.exposed.Load() {
			m.exposures.Add(1)
			m.exposed.Store(false)
		}
	}
}

// leaderFirst returns the members in random order, but for the leader if there
// is one. Claimed members may be paused, so they are not asked.
func (c *cluster) leaderFirst() []*member {
	order := c.shuffled()
	if i := slices.IndexFunc(order, func(m *member) bool { return !m.claimed && m.Mode() == ensemble.Leader }); i > 0 {
		order[0], order[i] = order[i], order[0]
	}
	return order
}

func (c *cluster) shuffled() []*member {
	order := slices.Clone(c.members)
	c.random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	return order
}

// A choice picks the victims of a fault.
type choice func(*cluster) []*member

func theLeader(c *cluster) []*member { return c.leaderFirst()[:1] }
func aFollower(c *cluster) []*member { return c.leaderFirst()[1:2] }
func anyOne(c *cluster) []*member    { return []choice{theLeader, aFollower}[c.random.IntN(2)](c) }
func some(c *cluster) []*member      { return c.shuffled()[:1+c.random.IntN(len(c.members)-1)] }
func all(c *cluster) []*member       { return c.shuffled() }

func these(members []*member) choice {
	return func(*cluster) []*member { return slices.Clone(members) }
}

// claim returns those of the chosen members that no other fault has claimed.
func (c *cluster) claim(choose choice) []*member {
	victims := slices.DeleteFunc(choose(c), func(m *member) bool { return m.claimed })
	for _, m := range victims {
		m.claimed = true
	}
	c.note("    members %v", victims)
	return victims
}

// takeDown ends the members' processes in the given way, and returns what starts
// them again. Meanwhile their proxies refuse, as their own ports would.
func (c *cluster) takeDown(victims []*member, end func(...*ensemble.Member)) (restart func()) {
	var processes []*ensemble.Member
	var reopen undoList
	for _, m := range victims {
		m.expose()
		processes = append(processes, m.Member)
		for _, other := range c.others(m) {
			reopen.add(c.link(other, m).Refuse())
		}
	}
	end(processes...)
	return func() {
		for _, m := range victims {
			m.Start()
		}
		reopen.run()
		for _, m := range victims {
			m.WaitUntil("listens", func() bool { reply, _ := ensemble.FourLetterWord(m.Addr, "ruok"); return reply == "imok" })
		}
	}
}

func (c *cluster) stopCleanly(members ...*ensemble.Member) {
	for _, m := range members {
		if code := m.Stop(); code != 0 {
			c.t.Errorf("member %d exited with %d on SIGTERM", m.ID, code)
		}
	}
}

func (c *cluster) others(members ...*member) []*member {
	return slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return slices.Contains(members, m) })
}

func (c *cluster) link(from, to *member) *ensemble.Proxy {
	return c.ensemble.Link(from.Member, to.Member)
}

// await waits for the right moment for a fault, but not past the limit. Another
// fault may keep it from ever coming.
func (c *cluster) await(what string, limit time.Duration, cond func() bool) {
	for deadline := time.Now().Add(limit); !cond(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.note("    going on, though not yet %s", what)
			return
		}
	}
}

type undoList []func()

func (u *undoList) add(undo func()) { *u = append(*u, undo) }

func (u undoList) run() {
	for _, undo := range u {
		undo()
	}
}
