package consensus

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/hashicorp/raft"

	"github.com/coordd/coordd/internal/jute"
)

// resendAfter is how long a batch may be out before it is presumed lost.
const resendAfter = time.Second

// followLeader keeps this member's batches flowing to whoever leads.
func (n *Node) followLeader() {
	var leader raft.ServerID
	var term uint64
	stopForwarding := func() {}
	defer func() { stopForwarding() }()
	for {
		r := n.raft.Load()
		_, nowLeader := r.LeaderWithID()
		if nowTerm := r.CurrentTerm(); nowLeader != leader || nowLeader != "" && nowTerm != term {
			stopForwarding()
			n.logLeader(leader, nowLeader, nowTerm)
			leader, term = nowLeader, nowTerm
			stopForwarding = n.startForwarding(leader)
		}
		select {
		case <-n.ctx.Done():
			return
		case <-n.observations:
		}
	}
}

func (n *Node) logLeader(previous, leader raft.ServerID, term uint64) {
	switch {
	case len(n.cfg.Members) < 2 && len(n.seats()) < 2 || n.ctx.Err() != nil:
	case leader == "":
		n.log.Info("no leader", "previous", numberOf(previous), "reason", n.whyNoLeader(previous))
	default:
		n.log.Info("new leader", "leader", numberOf(leader), "term", term)
	}
}

// whyNoLeader says what this member saw of the end of a leader's term.
func (n *Node) whyNoLeader(previous raft.ServerID) string {
	s, _ := n.seats().find(previous)
	switch led := previous == n.identity().ID; {
	case !s.voting:
		return "it is no longer a voter"
	case led && n.disk.log.stalledFor() > abdicateAfter:
		return "this member's disk has stalled"
	case led && len(n.seats().voters().where(n.answersLately)) < len(n.seats().voters())/2:
		return "a majority stopped answering this member"
	case !led && time.Since(n.heardFromLeader.load()) >= leaderLease:
		return "it fell silent"
	default:
		return "a member called an election; its log or the last leader's says why"
	}
}

// startForwarding returns a function that stops it and waits until it has.
func (n *Node) startForwarding(leader raft.ServerID) (stop func()) {
	if leader == "" {
		return func() {}
	}
	// Even an empty batch shows, once applied, that this member has caught up
	// with the new leader, and that leader that its term has begun.
	n.ProposeNow(nil)
	ctx, cancel := context.WithCancel(n.ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for again := true; again; again = sleep(ctx, retryPause) {
			err := n.forward(ctx, leader)
			n.log.Debug("stopped forwarding", "leader", numberOf(leader), "reason", err)
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

// forward sends the leader every batch that has not been applied, then each
// new one, until there is reason to think that one was lost.
func (n *Node) forward(ctx context.Context, leader raft.ServerID) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	send := n.submit
	if leader != n.identity().ID {
		l, err := n.dial(ctx, leader)
		if err != nil {
			return err
		}
		n.tasks.Go(func() {
			_, err := l.next(0) // The leader sends nothing, so this waits for the link to end.
			cancel(err)
		})
		send = func(entry []byte) error {
			return l.send(transferTimeout, kindProposal.with(func(c *jute.Codec) { jute.Bytes(c, &entry) }))
		}
	}

	progress := time.NewTicker(resendAfter)
	defer progress.Stop()
	var sent uint64
	var waitingFor *batch
	for {
		for b := n.proposer.next(sent); b != nil; b = n.proposer.next(sent) {
			if err := send(b.entry); err != nil {
				return err
			}
			sent = b.sequence
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-n.proposer.skipped:
			return errors.New("a batch was lost")
		case <-progress.C:
			oldest := n.proposer.oldest()
			if oldest != nil && oldest == waitingFor {
				return errors.New("a batch is overdue")
			}
			waitingFor = oldest
		case <-n.proposer.sendable:
			// Requests that have arrived together go first, and share the batch.
			runtime.Gosched()
		}
	}
}
