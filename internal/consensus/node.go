// Package consensus replicates opaque bytes among the members of an ensemble,
// with hashicorp/raft. It holds all that touches that library: the stores, the
// links between members, forming and mending the membership, and the remedies
// for the library's known faults, each explained where it is applied.
//
// What it offers is small. Any member may propose. Every member applies each
// proposal exactly once, all in one order, and each member's in the order made.
package consensus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/time/rate"
)

const (
	maxAppendEntries = 32
	// An append is split after this many bytes.
	appendBytes = 4 << 20
	// A log write that hangs this long stops the member.
	fatalStall = time.Minute
)

// errClosed is the cause of a stop that was asked for.
var errClosed = errors.New("closed")

// A Node is one member of an ensemble.
type Node struct {
	cfg Config
	log *slog.Logger
	tls TLS // nil for links in the clear

	// ctx ends when the node stops, for the reason given to stop.
	ctx  context.Context
	stop context.CancelCauseFunc
	// tasks are started by the node, and peerTasks by Raft's goroutines.
	tasks, peerTasks sync.WaitGroup
	finished         chan error

	self             atomic.Pointer[identity]
	changingIdentity sync.Mutex
	disk             *disk
	transport        *transport
	proposer         *proposer
	fsm              *fsm

	// raft is nil until raftStarted is closed. It is replaced only by install.
	raft         atomic.Pointer[raft.Raft]
	raftStarted  chan struct{}
	observations chan raft.Observation

	// snapshotting is held to take or install a snapshot, and then logChange
	// to let a leader change the log.
	snapshotting, logChange sync.Mutex
	snapshotsInTransit      atomic.Int32

	// seating is held by a leader to change the membership.
	seating   sync.Mutex
	listening atomic.Bool

	submissions     submissions
	heardFromLeader moment
	leaderLinkLost  signal
	listenWarning   reminder
	fullWarning     reminder
	refusalWarning  rate.Sometimes
	damageWarning   rate.Sometimes
}

// Open loads the member's state into machine and starts taking part in the
// ensemble. It does not wait for the other members.
func Open(cfg Config, machine StateMachine) (_ *Node, err error) {
	n := &Node{
		cfg: cfg, log: cfg.Logger, finished: make(chan error, 1), raftStarted: make(chan struct{}),
		observations: make(chan raft.Observation, 1), leaderLinkLost: newSignal(),
		damageWarning: rate.Sometimes{Interval: time.Minute}, refusalWarning: rate.Sometimes{Interval: time.Minute},
	}
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	if cfg.Report == nil {
		n.cfg.Report = func() []byte { return nil }
	}
	if cfg.Dial == nil {
		n.cfg.Dial = newDialer(n.ctx).dial
	}
	defer func() {
		if err != nil {
			n.stop(err)
			n.closeUnusedListener()
		}
	}()
	if n.tls, err = linkTLS(&cfg); err != nil {
		return nil, err
	}
	if err := n.load(machine); err != nil {
		return nil, err
	}
	var listener net.Listener
	hasPeers := len(cfg.Members) > 1
	if hasPeers {
		if listener, err = n.listen(); err != nil {
			return nil, errors.Join(err, n.disk.close())
		}
	}
	n.heardFromLeader.store(time.Now())
	n.tasks.Go(func() {
		// A member that nobody can reach must not lead, so it waits to listen first.
		if !hasPeers || n.startAccepting(listener) {
			n.run()
		}
	})
	go n.finish()
	return n, nil
}

func (n *Node) load(machine StateMachine) error {
	d, self, err := openOrRepair(&n.cfg, n.fail, n.cfg.hasOtherVoters())
	if err != nil {
		return err
	}
	n.disk = d
	n.self.Store(&self)
	n.transport = &transport{node: n, rpcs: make(chan raft.RPC), peers: map[raft.ServerID]*peer{}}
	n.proposer = newProposer(entryHeader{n.cfg.Behaviour, self.ID, mark{incarnation: self.Incarnation}})
	n.fsm = &fsm{node: n, machine: machine, lastApplied: map[raft.ServerID]mark{}, snapshotDue: newSignal()}
	d.log.awaitRoom, d.log.bypass, d.snapshots.lost = n.awaitRoom, n.bypass, n.fsm.snapshotDue
	d.log.mayWriteLate, d.votes.syncLog = n.sharesTheVote, d.log.backlog.drain
	d.log.synced = n.cfg.Synced
	if d.loss.Start != nil {
		n.log.Warn("the log is damaged, but a snapshot holds what it lacks", "damage", d.loss.Start)
	}

	snapshots, _ := d.snapshots.List()
	if len(snapshots) == 0 {
		return nil
	}
	_, payload, err := d.snapshots.Open(snapshots[0].ID)
	if err == nil {
		err = errors.Join(n.fsm.Restore(payload), payload.Close())
	}
	if err != nil {
		return errors.Join(fmt.Errorf("load snapshot %s: %w", snapshots[0].ID, err), d.close())
	}
	return nil
}

func (n *Node) run() {
	if n.identity().Cluster == "" {
		if err := n.joinEnsemble(); err != nil {
			n.fail(err)
			return
		}
	}
	if err := n.startRaft(); err != nil {
		n.fail(err)
		return
	}
	// A server that is configured as a lone one may have been given peers since.
	if len(n.seats()) > 1 {
		if err := n.ensureListening(); err != nil {
			n.fail(err)
			return
		}
	}
	close(n.raftStarted)
	n.tasks.Go(n.followLeader)
	n.tasks.Go(n.hastenElections)
	n.tasks.Go(n.takeSnapshots)
	n.tasks.Go(n.mendMembership)
	if n.repairing() {
		n.tasks.Go(n.finishRepair)
	}
	for sleep(n.ctx, time.Second) {
		if n.disk.log.stalledFor() > fatalStall {
			n.fail(fmt.Errorf("a write to the log in %s has hung for %v", n.cfg.LogDir, fatalStall))
		}
	}
}

// awaitRoom treats a full disk as one that has stalled: a leader gives way, and
// the member goes on where it left off if room is made in time.
func (n *Node) awaitRoom(full error) bool {
	if n.fullWarning.due("full") {
		n.log.Error("the disk is full; waiting for room", "error", full)
	}
	// It gives up first, since it knows the cause.
	return n.disk.log.stalledFor() < fatalStall-2*time.Second && sleep(n.ctx, retryPause)
}

// finish tidies up after the node has stopped.
func (n *Node) finish() {
	<-n.ctx.Done()
	// A change of membership can start a task, but not once it has seen the stop.
	n.seating.Lock()
	resized := n.resized(n.seats())
	n.seating.Unlock()
	n.tasks.Wait()
	n.closeUnusedListener()
	var err error
	if r := n.raft.Load(); r != nil {
		err = r.Shutdown().Error()
	}
	n.peerTasks.Wait()
	if errors.Is(context.Cause(n.ctx), errClosed) {
		self := n.identity()
		self.Resized = self.Resized || resized
		err = errors.Join(err, n.disk.noteStop(self))
	}
	n.finished <- errors.Join(err, n.disk.close())
}

// fail stops the node because of a fault. Only the first reason is kept.
func (n *Node) fail(err error) { n.stop(err) }

// Done is closed when the node has stopped, whether by a fault or by Close.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Close hands over the lead if this member has it, stops the node, and returns
// the fault that stopped it earlier, if any. It must be called once. Unless the
// disk has hung, the StateMachine is not used after it returns.
func (n *Node) Close() error {
	if n.ctx.Err() == nil {
		n.handOver()
	}
	n.stop(errClosed)
	fault := context.Cause(n.ctx)
	if errors.Is(fault, errClosed) {
		fault = nil
	}
	select {
	case err := <-n.finished:
		return errors.Join(fault, err)
	case <-time.After(transferTimeout):
		return errors.Join(fault, errors.New("gave up waiting for the disk"))
	}
}

func (n *Node) identity() identity { return *n.self.Load() }

func (n *Node) changeIdentity(change func(*identity)) error {
	n.changingIdentity.Lock()
	defer n.changingIdentity.Unlock()
	self := n.identity()
	change(&self)
	if err := n.disk.identityFile.save(self); err != nil {
		return fmt.Errorf("write member.db: %w", err)
	}
	n.self.Store(&self)
	return nil
}
