package server

import (
	"errors"
	"io"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/coordd/coordd/internal/consensus"
	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/watch"
	"github.com/coordd/coordd/znode"
)

// Apply writes to a few connections itself, and hands more to other cores in groups.
const fewConns, groupOfConns = 4, 128

var (
	errEvicted  = errors.New("the session has ended or moved")
	errRestored = errors.New("the member caught up by snapshot")
)

// A replica is this member's copy of the state, and the connections that see it.
//
// Every reply and event joins its connection's outbox while mu is held, by a
// reader or by Apply. That alone puts an event after the reply that set its
// watch, and before any reply that shows its change.
type replica struct {
	log   *slog.Logger
	stats *stats
	audit *audit // nil if there is none
	// Until caughtUp, what is applied may be old news.
	caughtUp atomic.Bool
	// checkpoints holds the newest that has yet to be hashed.
	checkpoints chan checkpoint

	mu      sync.RWMutex
	machine *state.Machine
	history *watch.History

	// Each has room for the one costly request of its kind whose turn it is.
	replaying, removing chan struct{}

	// Changing conns takes both mu and joining, so either is enough to read it.
	joining sync.Mutex
	conns   map[session.ConnID]*conn

	// watching is needed as well as mu, unless mu is held for writing.
	watching sync.Mutex
	watches  watch.Table[*conn]

	// Scratch space for Apply.
	now      session.Instant
	touched  []*conn
	watchers []*conn
	expired  []expiry
	// The last client to be refused by a full tree, and to go over a soft quota.
	refused, overQuota *conn
	quotaPath          string
	event              []byte
}

func newReplica(log *slog.Logger, stats *stats, historyBytes int) *replica {
	return &replica{
		log: log, stats: stats, machine: state.New(), history: watch.NewHistory(historyBytes), conns: map[session.ConnID]*conn{},
		replaying: make(chan struct{}, 1), removing: make(chan struct{}, 1),
		checkpoints: make(chan checkpoint, 1),
	}
}

func (r *replica) add(c *conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.joining.Lock()
	defer r.joining.Unlock()
	r.conns[c.id] = c
}

func (r *replica) remove(c *conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watches.RemoveAll(c)
	r.joining.Lock()
	defer r.joining.Unlock()
	delete(r.conns, c.id)
}

// allConns yields the connections. The loop's body must not take mu.
func (r *replica) allConns() iter.Seq[*conn] {
	return func(yield func(*conn) bool) {
		r.joining.Lock()
		defer r.joining.Unlock()
		maps.Values(r.conns)(yield)
	}
}

// Apply implements consensus.StateMachine. It never waits for a client.
func (r *replica) Apply(batch consensus.Batch) {
	r.mu.Lock()
	r.now = now()
	r.machine.Apply(state.Entry{Commands: batch.Data, Term: batch.Term, UnixMillis: batch.Time.UnixMilli(), Now: r.now}, r.deliver)
	r.mu.Unlock()

	if r.audit != nil {
		r.audit.flush()
	}
	r.flushTouched()
	for _, e := range r.expired {
		r.stats.expiries.Add(1)
		e.explain(r.log)
	}
	if c := r.refused; c != nil {
		r.refused = nil
		c.server.warnOfClient(c.socket, "refused a write: the tree has reached maxTreeBytes", slog.Int64("limit", c.server.cfg.MaxTreeBytes))
	}
	if c := r.overQuota; c != nil {
		r.overQuota = nil
		c.server.warnOfClient(c.socket, "a write went over a soft quota", slog.String("path", r.quotaPath))
	}
	clear(r.touched)
	r.touched, r.expired = r.touched[:0], r.expired[:0]
	r.stats.batchBytes.record(int64(len(batch.Data)), 1)
}

// flushTouched gives each connection one write per batch. Waking the writer of
// each would cost a fifth more.
func (r *replica) flushTouched() {
	flush := func(conns []*conn) {
		for _, c := range conns {
			if c.out.size() < largeReplyBytes {
				c.out.flush(false)
			} else {
				c.out.wake()
			}
		}
	}
	for _, c := range r.touched {
		c.touched = false
	}
	if len(r.touched) <= fewConns {
		flush(r.touched)
		return
	}
	for group := range slices.Chunk(slices.Clone(r.touched), groupOfConns) {
		go flush(group)
	}
}

func (r *replica) deliver(outcome *state.Outcome) {
	if !r.watches.Empty() {
		for i, change := range outcome.Changes {
			r.announce(change, int32(i+1))
		}
	}
	if r.audit != nil {
		r.audit.note(outcome, r.machine.Zxid())
	}
	r.history.Record(r.machine.Zxid(), outcome.Changes)
	switch c := r.conns[outcome.Command.Conn]; {
	case outcome.Command.Kind == state.Expire && outcome.Verdict == state.Expired:
		if r.caughtUp.Load() {
			r.expired = append(r.expired, expiryOf(outcome))
		}
	case outcome.Command.Kind == state.Checkpoint:
		r.offerCheckpoint(outcome.Command.Round)
	case c == nil:
	case outcome.Reply != nil:
		c.out.addReply(outcome.Reply)
		if outcome.TreeFull {
			r.refused = c
		} else if outcome.OverQuota != "" {
			r.overQuota, r.quotaPath = c, outcome.OverQuota
		}
		if outcome.Evicted == 0 {
			c.pipeline.answer(outcome.Reply.Opcode, r.now, c.answerLocally)
		}
		r.touch(c)
	case outcome.Verdict != state.NoVerdict:
		c.verdict <- outcome.Verdict
	}
	if outcome.Evicted != 0 {
		if c := r.conns[outcome.Evicted]; c != nil {
			c.close(errEvicted)
		}
	}
}

func (r *replica) announce(change znode.Change, position int32) {
	r.watchers = r.watches.Fire(r.watchers[:0], change.Type, change.Path)
	if len(r.watchers) == 0 {
		return
	}
	event := wire.Event{Zxid: r.machine.Zxid(), Type: change.Type, Path: change.Path}
	plain := event.Append(r.event[:0])
	event.Position = position
	r.event = event.Append(plain)
	for _, c := range r.watchers {
		if change.Policy.Allows(&c.identity.Load().Caller, znode.PermRead) {
			if c.wantsPositions {
				c.out.addFrame(r.event[len(plain):])
			} else {
				c.out.addFrame(plain)
			}
			r.touch(c)
		}
	}
	clear(r.watchers)
}

func (r *replica) touch(c *conn) {
	if !c.touched {
		c.touched, r.touched = true, append(r.touched, c)
	}
}

// Snapshot implements consensus.StateMachine.
func (r *replica) Snapshot() func(io.Writer) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.machine.Snapshot().Encode
}

// Restore implements consensus.StateMachine. The connections have missed replies
// and events, so they are closed, and their clients catch up as they reconnect.
func (r *replica) Restore(snapshot io.Reader) error {
	machine, err := state.Restore(snapshot, now())
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.machine = machine
	r.history.Restart(machine.Zxid())
	for _, c := range r.conns {
		c.close(errRestored)
	}
	return nil
}

// owner returns the connection that has a session, as far as this member knows.
func (r *replica) owner(id session.ID) session.ConnID {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if lease := r.machine.Sessions.Get(id); lease != nil {
		return lease.Owner
	}
	return 0
}

func (r *replica) zxid() znode.Zxid {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.machine.Zxid()
}
