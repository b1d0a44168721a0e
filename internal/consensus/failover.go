package consensus

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
)

// stagger separates the candidacies of voters that lose their leader at the
// same moment, who would otherwise split the vote.
const stagger = 50 * time.Millisecond

// hastenElections calls an election as soon as there is reason to. By itself
// Raft takes up to three times silenceTimeout to notice even a dead process.
func (n *Node) hastenElections() {
	for wait := n.turn(""); ; {
		select {
		case <-n.ctx.Done():
			return
		case <-n.leaderLinkLost:
			n.replaceDeadLeader()
		case <-time.After(wait):
		}
		r := n.raft.Load()
		_, leader := r.LeaderWithID()
		if wait = time.Until(r.LastContact().Add(silenceTimeout + n.turn(leader))); wait <= 0 {
			wait = silenceTimeout
			if r.State() == raft.Follower && !n.repairing() {
				n.checkLeaderNow(r)
			}
		}
	}
}

// turn is how long this member lets the other voters go first.
func (n *Node) turn(leader raft.ServerID) time.Duration {
	survivors := n.seats().voters().where(func(s seat) bool { return s.id != leader })
	return stagger * time.Duration(max(0, slices.IndexFunc(survivors, func(s seat) bool { return s.id == n.identity().ID })))
}

// checkLeaderNow makes a follower look at its clock, which Raft does whenever
// the timeout is lowered. What follows is an ordinary election, with pre-vote.
func (n *Node) checkLeaderNow(r *raft.Raft) {
	usual := r.ReloadableConfig()
	usual.HeartbeatTimeout, usual.ElectionTimeout = silenceTimeout, silenceTimeout // A repair may be just ending.
	lowered := usual
	lowered.HeartbeatTimeout -= time.Millisecond
	if err := errors.Join(r.ReloadConfig(lowered), r.ReloadConfig(usual)); err != nil {
		n.fail(err)
	}
}

// replaceDeadLeader skips the wait when the leader's machine refuses a
// connection, which means that its process is gone.
func (n *Node) replaceDeadLeader() {
	r := n.raft.Load()
	_, leader := r.LeaderWithID()
	term := r.CurrentTerm()
	if leader == "" || r.State() != raft.Follower || !n.refusesConnections(leader) {
		return
	}
	lastContact := r.LastContact()
	sleep(n.ctx, n.turn(leader))
	// A candidate that this member refused can still win if enough others are
	// left, and must not be deposed before it is heard from.
	if voters := len(n.seats().voters()); r.CurrentTerm() != term && voters-2 > voters/2 {
		sleep(n.ctx, 2*stagger)
	}
	// Contact since then is a new leader, or a vote given to another candidate.
	if n.ctx.Err() == nil && r.LastContact().Equal(lastContact) {
		n.log.Info("the leader's process is gone; calling an election", "leader", numberOf(leader))
		n.campaignNow()
	}
}

func (n *Node) refusesConnections(id raft.ServerID) bool {
	ctx, cancel := context.WithTimeout(n.ctx, 2*stagger)
	defer cancel()
	for {
		// A dying process closes its links a moment before its listener.
		_, err := n.probe(ctx, numberOf(id))
		if refused := errors.Is(err, syscall.ECONNREFUSED); refused || err == nil || !sleep(ctx, 2*time.Millisecond) {
			return refused
		}
	}
}

// campaignNow starts an election without a pre-vote, and one that the others
// take part in even while they believe in their leader.
func (n *Node) campaignNow() (standing bool) {
	self := n.identity().ID
	if s, _ := n.seats().find(self); !s.voting || n.repairing() || n.raft.Load().State() != raft.Follower {
		return false
	}
	_, err := callRaft[raft.TimeoutNowResponse](n, &raft.TimeoutNowRequest{RPCHeader: rpcHeader(self)}, nil)
	return err == nil
}

// successor returns the voter that answered last. Raft would choose by log
// position, in which a dead member can tie.
func (n *Node) successor() (seat, bool) {
	successors := n.seats().voters().where(n.answersLately)
	if len(successors) == 0 {
		return seat{}, false
	}
	return slices.MaxFunc(successors, func(a, b seat) int {
		return n.transport.lastAnswer(a.id).Compare(n.transport.lastAnswer(b.id))
	}), true
}

// handOver passes the lead on before a planned stop. It is used nowhere else,
// because an interrupted transfer can leave Raft refusing all writes the next
// time it leads (hashicorp/raft#696).
func (n *Node) handOver() {
	r := n.raft.Load()
	if r == nil || r.State() != raft.Leader {
		return
	}
	successor, ok := n.successor()
	if !ok {
		return
	}
	n.log.Info("handing over the lead before stopping", "successor", numberOf(successor.id))
	defer time.AfterFunc(2*silenceTimeout, func() { n.stop(errClosed) }).Stop()
	if err := n.await(r.LeadershipTransferToServer(successor.id, successor.raftAddress())); err != nil {
		n.log.Warn("could not hand over the lead", "error", err)
	}
}
