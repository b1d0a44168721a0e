package consensus

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"
)

// takeSnapshots snapshots whenever the state machine says that one is due.
// Raft's own trigger counts entries, whose size varies a millionfold.
func (n *Node) takeSnapshots() {
	if n.disk.loss.Start != nil || len(n.disk.snapshots.damaged) > 0 {
		// Damage has used up the spare. Raft takes no snapshot before it has applied something.
		n.tasks.Go(func() {
			select {
			case <-n.ctx.Done():
			case <-n.CaughtUp():
				n.fsm.snapshotDue.raise()
			}
		})
	}
	for {
		select {
		case <-n.ctx.Done():
			return
		case <-n.fsm.snapshotDue:
		}
		if err := n.takeSnapshot(); err != nil && n.ctx.Err() == nil {
			// The log still has everything, and if the disk is full it will say so.
			n.log.Warn("cannot take a snapshot; will try again", "error", err)
			sleep(n.ctx, time.Second)
			n.fsm.snapshotDue.raise()
		}
	}
}

func (n *Node) takeSnapshot() error {
	n.snapshotting.Lock()
	defer n.snapshotting.Unlock()
	n.disk.snapshots.leisurely.Store(true)
	defer n.disk.snapshots.leisurely.Store(false)
	began := time.Now()
	if err := n.await(n.raft.Load().Snapshot()); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return err
	}
	n.log.Info("took a snapshot", "index", n.disk.snapshots.index(0), "took", time.Since(began).Round(time.Millisecond))
	// The log is kept back to the older snapshot, which is useless without it.
	return n.trimLog(n.disk.snapshots.index(1))
}

// trimStepBytes is about how much of the log goes at once. Appends wait while
// its files are removed.
const trimStepBytes = 16 << 20

// trimLog removes the entries before an index.
func (n *Node) trimLog(index uint64) error {
	first, _ := n.disk.log.bounds()
	// About this much is logged between two snapshots.
	steps := 1 + max(n.cfg.SnapshotBytes, n.fsm.snapshotBytes.Load())/trimStepBytes
	// A follower that is being sent a snapshot is about to need the log that follows it.
	for ; first < index && n.snapshotsInTransit.Load() == 0; steps-- {
		first += max(1, (index-first)/uint64(steps))
		began := time.Now()
		if err := n.disk.log.DeleteRange(1, first-1); err != nil {
			return err
		}
		sleep(n.ctx, time.Since(began)) // The appends that waited catch up.
	}
	return nil
}

// install takes in a snapshot from the leader.
func (n *Node) install(request *raft.InstallSnapshotRequest, contents io.Reader) (answer, error) {
	// A local snapshot that finished later would set Raft's idea of the newest one back.
	n.snapshotting.Lock()
	defer n.snapshotting.Unlock()
	n.logChange.Lock()
	defer n.logChange.Unlock()

	termThere, err := n.disk.log.termAt(request.LastLogIndex)
	if err != nil && n.bypass(request.LastLogIndex, err) {
		termThere = request.LastLogTerm // It has been applied.
	} else if err != nil {
		n.fail(err)
		return answer{}, err
	}
	if termThere == request.LastLogTerm || request.LastLogIndex <= n.disk.snapshots.index(0) {
		// This member has all that already. Raft would install it anyway, and
		// throw away later entries that the leader has counted as stored.
		_, err := io.Copy(io.Discard, contents)
		term := n.raft.Load().CurrentTerm()
		return answer{term, term <= request.Term}, err
	}

	n.log.Info("installing the leader's snapshot", "index", request.LastLogIndex, "bytes", request.Size)
	_, lastBefore := n.disk.log.bounds()
	response, err := callRaft[raft.InstallSnapshotResponse](n, request, contents)
	if err != nil {
		if n.disk.snapshots.index(0) == request.LastLogIndex {
			n.fail(fmt.Errorf("load the leader's snapshot: %w", err))
		}
		return answer{}, err
	}
	if response.Success {
		if err := n.disk.log.follow(request.LastLogIndex); err != nil {
			return answer{}, err
		}
	}
	if response.Success && lastBefore >= request.LastLogIndex {
		// Raft has emptied the log but remembers where it ended, and would
		// reject every append (hashicorp/raft#697). A new instance does not.
		if err := n.startRaft(); err != nil {
			n.fail(err)
			return answer{}, err
		}
	}
	return answer{response.Term, response.Success}, nil
}
