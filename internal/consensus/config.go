package consensus

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"slices"
	"time"
)

// Config describes one member.
type Config struct {
	// DataDir holds the member's identity, votes and snapshots, and LogDir its log.
	DataDir, LogDir string

	// Number says which of Members this is. With no Members it is alone.
	Number  int64
	Members []Member
	// Secret authenticates and encrypts the links between members. Without
	// one, all of them must be on loopback.
	Secret string
	// TLS, if set, does that with certificates, in place of Secret.
	TLS TLS

	// ListenAddress is where to listen for peers, if not at the member's own address.
	ListenAddress string
	// Listener and Dial, if set, stand in for TCP. The Node closes Listener.
	Listener net.Listener
	Dial     func(ctx context.Context, address string) (net.Conn, error)

	// Behaviour is stamped on this member's proposals. An entry with a higher
	// one stops the member, which would otherwise apply it by the wrong rules.
	Behaviour uint8
	// SnapshotBytes is the least that is logged between snapshots.
	SnapshotBytes int64

	// Report, if set, gives this member's answer to a Survey.
	Report func() []byte
	// Dismiss, if set, is called when this member is about to be removed. The
	// leader waits a little for it to return.
	Dismiss func()
	// Synced, if set, is told how long each append to the log took, with its fsync.
	Synced func(time.Duration)

	Logger *slog.Logger
}

// TLS configures the two ends of a link. Each must authenticate the other.
type TLS interface {
	Server() *tls.Config
	// Client is called for each dial, with the member's host:port.
	Client(address string) *tls.Config
}

// A Member is one server as the configuration lists it.
type Member struct {
	Number   int64
	Address  string
	Observer bool
}

// A StateMachine is what a Node replicates. Its methods are called one at a time.
type StateMachine interface {
	// Apply is given every committed batch once, in the same order on every member.
	Apply(Batch)
	// Snapshot captures the state cheaply. The function that it returns writes
	// it out while later batches are being applied.
	Snapshot() func(io.Writer) error
	// Restore replaces the state. The batches in between are never applied
	// here, even those that this member proposed.
	Restore(io.Reader) error
}

// A Batch is some proposals of one member, joined end to end.
type Batch struct {
	// Data must not be changed.
	Data []byte
	// Term and Time are those of the leader that logged the batch.
	Term uint64
	Time time.Time
}

const (
	// silenceTimeout is how long a follower goes without its leader before it
	// calls an election. Raft sends heartbeats five to ten times as often.
	silenceTimeout = 750 * time.Millisecond
	// leaderLease is how long a leader goes without a majority before it steps
	// down. Heartbeats queue behind a follower's fsync, so it is as long as
	// Raft allows, less the room that checkLeaderNow needs.
	leaderLease = silenceTimeout - 10*time.Millisecond

	// callTimeout bounds a dial, a heartbeat and a vote.
	callTimeout = time.Second
	// transferTimeout bounds the progress of each piece of bulk data.
	transferTimeout = 10 * time.Second
	// retryPause separates attempts to reach a peer.
	retryPause = 25 * time.Millisecond
)

func (c *Config) member(number int64) (Member, bool) {
	for _, m := range c.Members {
		if m.Number == number {
			return m, true
		}
	}
	return Member{}, false
}

// hasOtherVoters reports whether another member could lead.
func (c *Config) hasOtherVoters() bool {
	return slices.ContainsFunc(c.Members, func(m Member) bool { return !m.Observer && m.Number != c.Number })
}

// sleep waits for d, and reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// A signal wakes one goroutine. Raising it never blocks, and raises that have
// not been noticed yet merge.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
