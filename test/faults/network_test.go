package faults_test

import (
	"time"

	"github.com/coordd/coordd/test/ensemble"
)

var networkFaults = []fault{
	{name: "isolate the leader", inject: partition(theLeader)},
	{name: "partition", inject: partition(some)},
	{name: "the leader is not heard", inject: unheard(theLeader)},
	{name: "one member hears nobody", inject: deaf(anyOne)},
	{name: "bridge", inject: bridge},
	{name: "the leader's port refuses", inject: refuse},
	{name: "slow links", inject: slowLinks},
	{name: "links break again and again", inject: breakLinks},
	{name: "client connections stall and drop", inject: dropClients},
}

// silence keeps whatever the speakers send from the listeners, whoever dialled.
// In the end it either arrives late or is lost with its connection.
func (c *cluster) silence(speakers, listeners []*member) (heal func()) {
	c.note("    %v cannot reach %v", speakers, listeners)
	var undo undoList
	for _, from := range speakers {
		for _, to := range listeners {
			if c.random.IntN(2) == 0 {
				undo.add(c.link(from, to).Drop)
				undo.add(c.link(to, from).Drop)
			}
			undo.add(c.link(from, to).Hold(ensemble.Outward))
			undo.add(c.link(to, from).Hold(ensemble.Back))
		}
	}
	return undo.run
}

func (c *cluster) separate(one, other []*member) (heal func()) {
	return undoList{c.silence(one, other), c.silence(other, one)}.run
}

func partition(side choice) injector {
	return func(c *cluster) func() {
		chosen := side(c)
		return c.separate(chosen, c.others(chosen...))
	}
}

func unheard(victims choice) injector {
	return func(c *cluster) func() {
		chosen := victims(c)
		return c.silence(chosen, c.others(chosen...))
	}
}

func deaf(victims choice) injector {
	return func(c *cluster) func() {
		chosen := victims(c)
		return c.silence(c.others(chosen...), chosen)
	}
}

// bridge makes two halves that both reach the member in the middle, so that each
// has a majority. The leader is in one of them.
func bridge(c *cluster) func() {
	order := c.leaderFirst()
	middle := len(order) / 2
	return c.separate(order[:middle], order[middle+1:])
}

// refuse makes a live leader look dead to some members, as a firewall can.
func refuse(c *cluster) func() {
	order := c.leaderFirst()
	leader, misled := order[0], order[1:2+c.random.IntN(len(order)-1)]
	c.note("    member %v refuses %v", leader, misled)
	var undo undoList
	for _, m := range misled {
		undo.add(c.link(m, leader).Refuse())
		c.link(m, leader).Drop()
		c.link(leader, m).Drop()
	}
	return undo.run
}

func (c *cluster) linksOf(members []*member) (links []*ensemble.Proxy) {
	for _, m := range members {
		for _, other := range c.others(m) {
			links = append(links, c.link(m, other), c.link(other, m))
		}
	}
	return links
}

func slowLinks(c *cluster) func() {
	var undo undoList
	for _, link := range c.linksOf(some(c)) {
		undo.add(link.Slow(time.Duration(pick(c.random, 2, 20, 100)) * time.Millisecond))
	}
	return undo.run
}

// breakLinks loses messages in flight, which makes members send them again.
func breakLinks(c *cluster) func() {
	links := c.linksOf(c.members)
	var undo undoList
	for _, link := range links {
		undo.add(link.Slow(2 * time.Millisecond))
	}
	for range 40 {
		pick(c.random, links...).Drop()
		time.Sleep(15 * time.Millisecond)
	}
	return undo.run
}

func dropClients(c *cluster) func() {
	var undo undoList
	for _, m := range c.members {
		// Without the drop, requests that their clients have given up arrive late.
		if c.random.IntN(3) > 0 {
			m.expose()
			undo.add(m.clients.Drop)
		}
		undo.add(m.clients.Hold(pick(c.random, ensemble.Outward, ensemble.Back)))
	}
	return undo.run
}
