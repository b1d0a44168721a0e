package consensus

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

var leaderChanging = progress{hindrance: "the leader is changing"}

// advance is the leader's side of a change.
func (n *Node) advance(ch change) progress {
	n.seating.Lock()
	defer n.seating.Unlock()
	// With that and the lock, the membership that is seen here is committed.
	if _, leading := n.Leading(); !leading || n.ctx.Err() != nil {
		return leaderChanging
	}
	if p := n.checkVersion(ch); p.hindrance != "" {
		return p
	}
	if ch.Remove {
		return n.unseat(ch.Number)
	}
	return n.seat(ch.Member, ch.MayBeAbsent && ch.Observer)
}

func (n *Node) seat(m Member, mayBeAbsent bool) progress {
	self, claims := n.identity(), n.seats().numbered(m.Number)
	if configured, ok := n.cfg.member(m.Number); ok && configured.Address != m.Address {
		return refusal("the leader's configuration has member %d at %s, which overrides any other address; "+
			"correct the configurations, or use a new number", m.Number, configured.Address)
	}
	if n.tls == nil {
		if err := requireLoopback(&Config{ListenAddress: n.cfg.ListenAddress, Members: []Member{asDialled(m), {Address: n.addressOf(numberOf(self.ID))}}}); err != nil {
			return refusal("%v", err)
		}
	}
	occupant := n.greeting()
	if m.Number != numberOf(self.ID) {
		var p progress
		if occupant, p = n.meet(m, claims, mayBeAbsent); p.hindrance != "" {
			return p
		}
	} else if n.listening.Load() && m.Address != n.addressOf(m.Number) {
		return refusal("member %d leads, and cannot change its address meanwhile", m.Number)
	}
	now, seated := claims.find(occupant.from)
	if len(claims) > 0 && (!seated || len(claims) > 1) {
		if m.Address != n.addressOf(m.Number) {
			return refusal("member %d is another server; remove it first", m.Number)
		}
		return progress{hindrance: "the member is rejoining"}
	}
	demoted := now.voting && m.Observer
	if demoted {
		if p := n.mayLoseVote(m.Number); p.hindrance != "" {
			return p
		}
	}

	r, wanted := n.raft.Load(), seat{id: occupant.from, address: m.Address, observer: m.Observer}
	if !seated || now.raftAddress() != wanted.raftAddress() {
		n.log.Info("adding or changing a member", "member", m.Number, "address", m.Address, "observer", m.Observer)
		// To a voter, Raft gives only the new address.
		if err := n.await(r.AddNonvoter(wanted.id, wanted.raftAddress(), 0, callTimeout)); err != nil {
			return unless(err)
		}
	}
	switch {
	case demoted:
		return unless(n.await(r.DemoteVoter(wanted.id, 0, callTimeout)))
	case occupant.cluster == "": // It is absent.
		return progress{}
	case !occupant.caughtUp || !m.Observer && !now.voting || !n.keepsUp(wanted.id): // mendSeat gives it the vote.
		return progress{hindrance: "the member is catching up", begun: true}
	default:
		return progress{}
	}
}

// asDialled gives a member that is listed on every interface the address at
// which a dial to that arrives. It checks for itself where it may listen.
func asDialled(m Member) Member {
	if host, port, _ := net.SplitHostPort(m.Address); net.ParseIP(host).IsUnspecified() {
		m.Address = net.JoinHostPort("127.0.0.1", port)
	}
	return m
}

// meet finds out who is at a member's address, and makes sure that it can find
// us. Of one that is absent, the greeting has only the id that holds its seat.
func (n *Node) meet(m Member, claims seats, mayBeAbsent bool) (greeting, progress) {
	self := n.identity()
	if n.addressOf(numberOf(self.ID)) == "" {
		return greeting{}, refusal("this server has no address for other members; first add it too, as member %d", numberOf(self.ID))
	}
	var occupant greeting
	l, err := n.greet(n.ctx, m, "")
	switch {
	case err == nil:
		l.close()
		occupant = l.peer
	case !mayBeAbsent || !isOutage(err):
		// One that has a seat may be restarting, and its change has perhaps begun.
		return greeting{}, progress{hindrance: fmt.Sprintf("member %d cannot be reached at %s: %v", m.Number, m.Address, err), refused: len(claims) == 0}
	case len(claims) > 0:
		occupant.from = claims[0].id
	default:
		occupant.from = newRaftID(m.Number) // No server has it, so mendSeat puts in the one that comes.
	}
	if occupant.cluster != "" && occupant.cluster != self.Cluster {
		return greeting{}, refusal("the server at %s belongs to another ensemble; a new member must start empty", m.Address)
	}
	if err := n.ensureListening(); err != nil {
		return greeting{}, refusal("%v", err)
	}
	if err == nil && occupant.cluster == "" {
		return greeting{}, progress{hindrance: "the member has yet to find the ensemble; its configuration must list the others"}
	}
	// A lone server must not be refused at its next start for listing its new peers.
	return occupant, unless(n.noteResized())
}

func (n *Node) unseat(number int64) progress {
	claims := n.seats().numbered(number)
	if len(claims.voters()) > 0 {
		if p := n.mayLoseVote(number); p.hindrance != "" {
			return p
		}
	}
	var err error
	for _, s := range claims {
		n.log.Info("removing a member", "member", number)
		n.dismiss(s.id)
		err = cmp.Or(err, n.await(n.raft.Load().RemoveServer(s.id, 0, callTimeout)))
	}
	return unless(err)
}

// checkQuorumWithout counts only answers given from now on, since a member may
// have just died, or this one have just begun to lead.
func (n *Node) checkQuorumWithout(number int64) progress {
	left := n.seats().voters().where(func(s seat) bool { return numberOf(s.id) != number })
	if len(left) == 0 {
		return refusal("member %d is the only voter", number)
	}
	for began := time.Now(); ; {
		present := left.where(func(s seat) bool { return s.id == n.identity().ID || n.transport.lastAnswer(s.id).After(began) })
		if len(present) > len(left)/2 {
			return progress{}
		}
		if _, leading := n.Leading(); !leading || !sleep(n.ctx, 5*time.Millisecond) {
			return leaderChanging
		}
		if time.Since(began) > callTimeout {
			return refusal("without member %d there would be no quorum: only %d of the other %d voters answer", number, len(present), len(left))
		}
	}
}

// mayLoseVote is complete once a voter can safely be deprived of its vote.
//
// A leader first gives way. Were it to log the change itself, and be the only one
// to store it, it would neither stand for election nor vote for a shorter log.
func (n *Node) mayLoseVote(number int64) progress {
	if p := n.checkQuorumWithout(number); p.hindrance != "" || number != n.Number() {
		return p
	}
	// With proposals held back, the successor's log can become as long as this one.
	n.submissions.mu.Lock()
	defer n.submissions.mu.Unlock()
	r := n.raft.Load()
	for _, s := range n.seats().voters().where(n.answersLately) {
		if !n.briefly(func() bool { return n.transport.hasStored(s.id, r.CurrentTerm(), r.LastIndex()) }) {
			continue
		}
		if standing, _ := n.transport.ask(s.id, kindTimeoutNow, ballot{}); standing.granted {
			n.log.Info("handing over the lead before giving up the vote", "successor", numberOf(s.id))
			n.briefly(func() bool { return r.State() != raft.Leader })
			break
		}
	}
	return leaderChanging
}

// keepsUp reports whether a member has, or soon gets, all that is committed now.
// Its own word is not enough, since it may have caught up long ago.
func (n *Node) keepsUp(id raft.ServerID) bool {
	r := n.raft.Load()
	term, committed := r.CurrentTerm(), r.CommitIndex()
	return id == n.identity().ID || n.briefly(func() bool { return n.transport.hasStored(id, term, committed) })
}

// briefly waits for what a healthy member does in a round trip or two.
func (n *Node) briefly(done func() bool) bool {
	for began := time.Now(); !done(); {
		if time.Since(began) > callTimeout/2 || !sleep(n.ctx, time.Millisecond) {
			return false
		}
	}
	return true
}

func (n *Node) noteResized() error {
	if n.identity().Resized {
		return nil
	}
	return n.changeIdentity(func(self *identity) { self.Resized = true })
}

// resized reports whether the members are no longer those that founded the ensemble.
func (n *Node) resized(all seats) bool {
	return len(all) > 0 && !slices.Equal(all.numbers(), seatsOf(n.identity().Founders).numbers())
}
