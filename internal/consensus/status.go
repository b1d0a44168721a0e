package consensus

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// A Role is the part that a member plays at the moment.
type Role uint8

const (
	// Unavailable is the role of a member that has no leader or has not caught up.
	Unavailable Role = iota
	Leader
	Follower
	Observer
)

// Role returns the member's role.
func (n *Node) Role() Role {
	if !n.caughtUp() || n.repairing() || time.Since(n.leaderContact()) > 2*silenceTimeout {
		return Unavailable
	}
	if _, leading := n.Leading(); leading {
		return Leader
	}
	self := n.identity().ID
	s, _ := n.seats().find(self)
	switch _, leader := n.raft.Load().LeaderWithID(); {
	case leader == "" || leader == self:
		return Unavailable
	case s.voting:
		return Follower
	default:
		return Observer
	}
}

// Leading reports whether this member believes that it leads and has applied
// all that earlier leaders committed. The belief may be out of date, so a
// decision made on it must name the term and be checked when it is applied.
func (n *Node) Leading() (term uint64, ok bool) {
	r := n.raft.Load()
	if r == nil {
		return 0, false
	}
	term = r.CurrentTerm()
	return term, r.State() == raft.Leader && n.fsm.term.Load() == term
}

// Leader returns the number of the member that this one takes for the leader.
func (n *Node) Leader() (number int64, ok bool) {
	leader := n.leaderID()
	return numberOf(leader), leader != ""
}

func (n *Node) leaderID() (leader raft.ServerID) {
	if r := n.raft.Load(); r != nil {
		_, leader = r.LeaderWithID()
	}
	return leader
}

// Followers counts the other members that a leader has heard from lately. One
// that is catching up before it gets its vote counts as an observer.
func (n *Node) Followers() (voters, observers int) {
	heard := n.seats().where(n.answersLately)
	return len(heard.voters()), len(heard) - len(heard.voters())
}

func (n *Node) answersLately(s seat) bool {
	return time.Since(n.transport.lastAnswer(s.id)) < leaderLease
}

// applied returns the index of the last entry applied, or loaded with a snapshot.
func (n *Node) applied() uint64 { return max(n.fsm.index.Load(), n.disk.snapshots.index(0)) }

// CaughtUp is closed once this member has applied everything that was
// committed before it started.
func (n *Node) CaughtUp() <-chan struct{} { return n.proposer.caughtUp }

func (n *Node) caughtUp() bool {
	select {
	case <-n.CaughtUp():
		return true
	default:
		return false
	}
}

// Unconfirmed returns how long this member has gone without proof that it is
// part of a working ensemble: without hearing from a leader, or with a proposal
// of its own not applied.
func (n *Node) Unconfirmed() time.Duration {
	// A lead too short for anyone to have asked leaves no trace in leaderContact.
	unconfirmed := min(time.Since(n.leaderContact()), time.Since(n.proposer.lastConfirmed()))
	if oldest := n.proposer.oldest(); oldest != nil {
		return max(unconfirmed, time.Since(oldest.created))
	}
	return unconfirmed
}

// leaderContact returns when this member last heard from a leader or, as the
// leader, from a majority.
func (n *Node) leaderContact() time.Time {
	heard := n.heardFromLeader.load()
	if r := n.raft.Load(); r == nil || r.State() != raft.Leader {
		return heard
	}
	var answers []time.Time
	for _, s := range n.seats().voters() {
		if s.id == n.identity().ID {
			answers = append(answers, time.Now())
		} else {
			answers = append(answers, n.transport.lastAnswer(s.id))
		}
	}
	slices.SortFunc(answers, time.Time.Compare)
	if len(answers) > 0 && answers[(len(answers)-1)/2].After(heard) {
		heard = answers[(len(answers)-1)/2]
		n.heardFromLeader.store(heard) // For when it no longer leads.
	}
	return heard
}
