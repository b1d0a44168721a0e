package faults_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/coordd/coordd/internal/operator"
	"github.com/coordd/coordd/test/ensemble"
)

// A change goes on in the background, so that other faults can strike in the
// middle of it. Each ends with the members that there were before.
var memberFaults = []fault{
	{name: "a member is removed, and added again", inject: removeRunning, leads: true},
	{name: "a dead member is replaced", inject: replaceDead, leads: true},
	{name: "a member keeps changing its role", inject: flipRole, leads: true},
	{name: "the ensemble shrinks to one, and grows back", inject: shrinkAndGrow, leads: true},
	{name: "the leader fails during a change", inject: interruptChange, leads: true},
}

var superuser = &operator.Login{User: "root", Password: "password"}

func removeRunning(c *cluster) func() {
	m := anyOne(c)[0]
	m.expose()
	removed := c.meanwhile(func(e editor) { e.remove(m) })
	c.afterHealing.add(func() {
		removed()
		c.startEmpty(m)
		c.meanwhile(func(e editor) { e.add(m, false) })()
	})
	return func() {}
}

func replaceDead(c *cluster) func() {
	m := anyOne(c)[0]
	restart := c.takeDown([]*member{m}, ensemble.KillTogether)
	c.meanwhile(func(e editor) { e.remove(m) })()
	m.Wipe()
	restart()
	c.afterHealing.add(c.meanwhile(func(e editor) {
		if e.random.IntN(2) == 0 {
			e.add(m, true)
		}
		e.add(m, false)
	}))
	return func() {}
}

func flipRole(c *cluster) func() {
	m := anyOne(c)[0]
	flipping, stop := context.WithCancel(c.t.Context())
	flipped := c.meanwhile(func(e editor) {
		for again := true; again; again = flipping.Err() == nil {
			e.add(m, true)
			e.add(m, false)
		}
	})
	c.afterHealing.add(flipped)
	return stop
}

func shrinkAndGrow(c *cluster) func() {
	leavers := c.shuffled()[1:]
	for i, m := range leavers {
		m.expose()
		c.meanwhile(func(e editor) {
			e.asks = c.others(leavers[:i]...)
			e.remove(m)
		})()
	}
	c.startEmpty(leavers...)
	c.afterHealing.add(c.meanwhile(func(e editor) {
		for i, m := range leavers {
			e.asks = c.others(leavers[i:]...)
			e.add(m, false)
		}
	}))
	return func() {}
}

// interruptChange slows the links, so that the change is still under way.
func interruptChange(c *cluster) func() {
	var undo undoList
	for _, link := range c.linksOf(c.members) {
		undo.add(link.Slow(3 * time.Millisecond))
	}
	undo.add(pick(c.random, removeRunning, replaceDead, flipRole)(c))
	time.Sleep(time.Duration(c.random.IntN(400)) * time.Millisecond)
	undo.add(pick(c.random, kill, pause, partition, losePower)(theLeader)(c))
	return undo.run
}

func (c *cluster) startEmpty(members ...*member) {
	restart := c.takeDown(members, c.stopCleanly)
	for _, m := range members {
		m.Wipe()
	}
	restart()
}

// An editor changes the members as an operator would, asking until it has its way.
type editor struct {
	c      *cluster
	random *rand.Rand
	// asks are the members that it may ask.
	asks []*member
}

// meanwhile starts an editor, and returns what waits for it to finish.
func (c *cluster) meanwhile(edit func(editor)) (await func()) {
	e, done := editor{c, newRandom(c.random.Uint64()), c.members}, make(chan struct{})
	go func() {
		defer close(done)
		edit(e)
	}()
	c.t.Cleanup(func() { <-done })
	return func() {
		select {
		case <-done:
		case <-time.After(ensemble.Patience):
			c.t.Fatal("a change of members does not come to an end")
		}
	}
}

func (e editor) remove(m *member) {
	e.insist("is removed", m, func() operator.Change { return operator.Change{ID: int64(m.ID), Remove: true} })
}

func (e editor) add(m *member, observer bool) {
	e.insist(map[bool]string{true: "observes", false: "votes"}[observer], m, func() operator.Change {
		// Each member knows m by a proxy of its own, and the leader takes no other address.
		change := operator.Change{ID: int64(m.ID), Address: m.PeerAddr, Observer: observer}
		if leader := pick(e.random, e.c.members...); leader != m {
			change.Address = e.c.link(leader, m).Addr
		}
		return change
	})
}

// insist never abandons a request, which could then take effect after the next.
func (e editor) insist(outcome string, m *member, change func() operator.Change) {
	// A member that has yet to be added, or has been removed, has no leader to ask.
	e.asks = slices.DeleteFunc(slices.Clone(e.asks), func(other *member) bool { return other == m })
	var last error
	for ctx := e.c.t.Context(); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		target := operator.Target{Addresses: []string{pick(e.random, e.asks...).Addr}, Superuser: superuser}
		_, err := target.Change(ctx, change())
		if err == nil || last != nil && strings.Contains(err.Error(), "there is no member") {
			e.c.note("    member %v %s", m, outcome)
			return
		}
		if ctx.Err() == nil {
			last = err
		}
	}
	e.c.note("    gave up before member %v %s: %v", m, outcome, last)
}
