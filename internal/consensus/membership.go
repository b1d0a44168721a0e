package consensus

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

const mendInterval = 200 * time.Millisecond

// mendMembership has the leader give each seat to whoever now sits at its
// address, which is how a wiped member rejoins by itself.
func (n *Node) mendMembership() {
	checked := false
	for sleep(n.ctx, mendInterval) {
		all := n.seats()
		if !checked && n.caughtUp() {
			checked = true
			n.warnOfIgnoredConfig(all)
		}
		if n.resized(all) {
			if err := n.noteResized(); err != nil {
				n.fail(err)
			}
		}
		if n.raft.Load().State() != raft.Leader {
			all = nil
		}
		n.transport.dropPeers(all)
		for _, s := range all {
			silent := time.Since(n.transport.lastAnswer(s.id)) > mendInterval
			if s.id == n.identity().ID || !silent && (s.voting || s.observer) {
				continue
			}
			if err := n.mendSeat(numberOf(s.id)); err != nil {
				n.log.Debug("cannot mend a seat", "member", numberOf(s.id), "error", err)
			}
		}
	}
}

// mendSeat takes a newcomer in as a non-voter, removes the id that it replaces,
// and gives it the vote once it has caught up. Each step is one change through
// the log, and any leader can carry on from any of them.
func (n *Node) mendSeat(number int64) error {
	occupant, err := n.probe(n.ctx, number)
	if err != nil || occupant.cluster != n.identity().Cluster {
		return err
	}
	n.seating.Lock()
	defer n.seating.Unlock()
	r, claims := n.raft.Load(), n.seats().numbered(number)
	if len(claims) == 0 {
		return nil
	}
	s, seated := claims.find(occupant.from)
	if !seated {
		s = seat{id: occupant.from, address: n.addressOf(number), observer: claims[0].observer}
		n.log.Info("an empty member is joining", "member", number)
		if err := n.await(r.AddNonvoter(s.id, s.raftAddress(), 0, callTimeout)); err != nil {
			return err
		}
	}
	for _, stale := range claims.where(func(other seat) bool { return other.id != s.id }) {
		if err := n.await(r.RemoveServer(stale.id, 0, callTimeout)); err != nil {
			return err
		}
	}
	if s.voting || s.observer || !occupant.caughtUp || !n.keepsUp(s.id) {
		return nil
	}
	if err := n.await(r.AddVoter(s.id, s.raftAddress(), 0, callTimeout)); err != nil {
		return err
	}
	n.log.Info("a member has caught up and now votes", "member", number)
	return nil
}

// warnOfIgnoredConfig tells an operator whose edit to the list of members will
// not do what it would in ZooKeeper.
func (n *Node) warnOfIgnoredConfig(stored seats) {
	for _, number := range stored.numbers() {
		if _, listed := n.cfg.member(number); !listed && number != numberOf(n.identity().ID) {
			n.log.Warn("the configuration lacks a member; add it, since a wiped server goes by its configuration", "member", number)
		}
	}
	for _, m := range n.cfg.Members {
		if !slices.ContainsFunc(stored, func(s seat) bool { return numberOf(s.id) == m.Number && s.observer == m.Observer }) {
			n.log.Warn("the configuration differs from the stored membership, which is the one that counts",
				"member", m.Number)
		}
	}
}

// seats returns the newest membership in the log, committed or not.
func (n *Node) seats() seats {
	r := n.raft.Load()
	if r == nil {
		return nil
	}
	return seatsOf(r.GetConfiguration().Configuration())
}

// await waits for a future, which at shutdown may never resolve (hashicorp/raft#498).
func (n *Node) await(future raft.Future) error {
	resolved := make(chan error, 1)
	go func() { resolved <- future.Error() }()
	select {
	case err := <-resolved:
		return err
	case <-n.ctx.Done():
		return raft.ErrRaftShutdown
	}
}
