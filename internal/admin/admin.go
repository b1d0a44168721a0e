// Package admin answers ZooKeeper's monitoring commands, as four-letter words
// and over HTTP, in the shapes that existing tools parse. It also serves
// Prometheus metrics and health checks.
package admin

import (
	"net/netip"
	"time"

	"github.com/coordd/coordd/internal/consensus"
	"github.com/coordd/coordd/internal/serverline"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// A Source is the member that is asked about. Each call takes its own
// measurement, and all may be made at once.
type Source interface {
	// Mode and Settings never wait for the tree.
	Mode() Mode
	Settings() Settings
	Status() Status
	// Ensemble asks every member. Its result is shared, and must not be changed.
	Ensemble() Ensemble
	// Descriptors returns zeros where open files cannot be counted.
	Descriptors() (open, limit int)
	Connections() []Connection
	// These leave out what the asker could not find by reading the tree. A nil
	// asker could find nothing. Membership is the data of /zookeeper/config.
	Membership(asker *znode.Caller) string
	Watches(asker *znode.Caller) []Watch
	Sessions(asker *znode.Caller) []Session
	// Digests has the last hashes of the whole state, oldest first.
	Digests() []Digest
	// LastSnapshot returns the zero time if there is none.
	LastSnapshot() (znode.Zxid, time.Time)
	// Observers are those without a vote that a leader has heard from lately.
	Observers() []consensus.Member
	ResetStats()
	ResetConnectionStats()
}

// A Mode is the part that a member plays, in ZooKeeper's words.
type Mode string

// The modes.
const (
	NotServing Mode = ""
	Standalone Mode = "standalone"
	Leader     Mode = "leader"
	Follower   Mode = "follower"
	Observer   Mode = "observer"
	ReadOnly   Mode = "read-only"
)

// Status is how a member stands.
type Status struct {
	Mode   Mode
	Uptime time.Duration
	Zxid   znode.Zxid
	// Leader is a member's id, or -1 if none is known.
	Leader int64
	// Followers and Observers are those that a leader has heard from lately.
	Followers, Observers int
	Voters               int
	Raft                 consensus.Progress

	Traffic
	Connections, Sessions  int
	AuthFailures, Expiries int64
	// Confirmed counts the digests that a majority shared. Disputed is as in a Report.
	Confirmed int64
	Disputed  bool
	// These go on counting, and ResetStats leaves them alone.
	Latencies *Latencies
	Fsyncs    *Histogram
	// Proposals has the sizes of log entries.
	Proposals Series

	Nodes, Ephemerals               int
	TreeBytes, BacklogBytes         int64
	Watchers, WatchedPaths, Watches int
}

// Traffic sums up the requests of a member or of a connection.
type Traffic struct {
	Received, Sent int64
	Outstanding    int
	LatencyMicros  Series
}

// A Digest is the start of a member's hash of its state.
type Digest struct {
	Zxid int64 `json:"zxid"`
	Sum  int64 `json:"digest"`
}

// A Series sums up measurements.
type Series struct{ Last, Least, Most, Total, Count int64 }

// Settings is the part of a member's configuration that it tells. It has no credential.
type Settings struct {
	// Version is in ZooKeeper's form, and Release is coordd's own.
	Version, Release                     string
	MaxTreeBytes                         int64
	ID                                   int64
	ClientPort, SecurePort               int // -1 if there is none
	DataDir, LogDir                      string
	MinSessionTimeout, MaxSessionTimeout time.Duration
	MaxConnectionsPerIP                  int
	// Members are those of now, and Configured those that it was started with.
	Members, Configured []serverline.Member
}

// A Connection is one that has a session.
type Connection struct {
	Client          netip.AddrPort
	Secure, Reading bool
	Session         session.ID
	Timeout         time.Duration
	Established     time.Time
	Traffic
	// These are of its last reply.
	LastOpcode wire.Opcode
	LastXid    int32
	LastZxid   znode.Zxid
	LastReply  time.Time
}

// A Watch is a session's watch on a path, of whatever kinds.
type Watch struct {
	Session session.ID
	Path    string
}

// A Session is one of the ensemble's.
type Session struct {
	ID session.ID
	// Expiry is when it would lapse by this member's count.
	Expiry     time.Time
	Ephemerals []string
}
