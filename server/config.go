package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/coordd/coordd/internal/sasl"
	"github.com/coordd/coordd/znode"
)

// The values that stand in for a Config's zero fields.
const (
	DefaultAddress           = "127.0.0.1:2181"
	DefaultDataDir           = "coordd-data"
	DefaultMinSessionTimeout = 4 * time.Second
	DefaultMaxSessionTimeout = 60 * time.Second
	DefaultMaxRequestBytes   = 1<<20 - 1
	DefaultContainerSweep    = time.Minute
	DefaultDigestInterval    = time.Minute
	DefaultSnapshotBytes     = 64 << 20
	DefaultMaxConnections    = 100_000
	DefaultMaxSessions       = 1_000_000
	DefaultMaxWatches        = 10_000_000
	DefaultMaxTreeBytes      = 8 << 30
	DefaultMaxBacklogBytes   = 512 << 20
	DefaultWatchHistoryBytes = 16 << 20
)

// The limits on a Config's fields.
const (
	// RequestBytesLimit is the highest MaxRequestBytes.
	RequestBytesLimit = 16 << 20
	// WatchHistoryBytesLimit is the highest WatchHistoryBytes. One connection
	// must be able to hold the events of the whole history.
	WatchHistoryBytesLimit = 96 << 20
	// MinSecretLength is the length of the shortest ClusterSecret.
	MinSecretLength = 16
)

// Config describes one member. The zero value is a lone server on loopback.
type Config struct {
	// Address is the host:port on which clients connect.
	Address string
	// Listener, if set, is used instead of Address. The server closes it.
	Listener net.Listener

	// TLS is for the clients that speak it. The subject of a verified client
	// certificate is an identity in the x509 scheme.
	TLS *tls.Config
	// SecureAddress, if set, is a host:port on which clients must speak TLS.
	SecureAddress string
	// SecureListener, if set, is used instead of SecureAddress. The server closes it.
	SecureListener net.Listener
	// SecureOnly leaves out Address, so that there is no port without TLS.
	SecureOnly bool
	// PortUnification accepts TLS on Address too.
	PortUnification bool

	// DataDir holds all that the member stores. It is created if missing.
	DataDir string
	// LogDir holds the Raft log, for those who give it a disk of its own.
	// The default is DataDir.
	LogDir string

	// ID says which of Members this is. A lone server needs neither.
	ID int64
	// Members lists the whole ensemble. Once that has formed, the list only says
	// where each member is: who belongs and who votes changes only by reconfig.
	Members []Member
	// Reconfig lets a client that may write /zookeeper/config change the members.
	Reconfig bool
	// ClusterSecret authenticates members to each other and encrypts their
	// links. It is required unless all of Members are on loopback.
	ClusterSecret string
	// PeerTLS, if set, does that with certificates instead.
	PeerTLS PeerTLS
	// PeerAddress is the host:port on which this member listens for the
	// others. The default is its own address in Members.
	PeerAddress string
	// PeerListener, if set, is used instead of PeerAddress. The server closes it.
	PeerListener net.Listener
	// DialPeer, if set, replaces TCP for reaching the other members.
	DialPeer func(ctx context.Context, address string) (net.Conn, error)

	// MinSessionTimeout and MaxSessionTimeout bound the timeout that a
	// client can negotiate.
	MinSessionTimeout, MaxSessionTimeout time.Duration
	// MaxRequestBytes limits a request frame, as jute.maxbuffer does in ZooKeeper.
	MaxRequestBytes int
	// MaxConnectionsPerIP limits the connections from one address. Zero means no limit.
	MaxConnectionsPerIP int
	// MaxConnections limits all of this member's client connections together.
	// It is lowered to leave the process some file descriptors for its data.
	MaxConnections int
	// MaxSessions is the number of sessions in the ensemble at which this
	// member opens no more.
	MaxSessions int64
	// MaxWatches limits the watches on this member. One connection may take
	// half of the room that the others leave.
	MaxWatches int
	// MaxTreeBytes is the size of the tree in memory past which this member's
	// clients cannot make it grow.
	MaxTreeBytes int64
	// MaxBacklogBytes limits the replies and events that wait for all clients
	// together. Past it, those that have gone longest without reading are closed.
	MaxBacklogBytes int64
	// WatchHistoryBytes is the memory for recent changes, from which a
	// persistent watch catches up when its client reconnects.
	WatchHistoryBytes int

	// SuperDigest is the digest identity, "user:hash", that passes every ACL check.
	SuperDigest string
	// SuperUsers are the sasl and x509 identities that do so too.
	SuperUsers []znode.Identity
	// SASL, if set, authenticates the clients that ask for it.
	SASL SASL
	// AllowFailedSASL keeps a client whose SASL exchange fails, without an
	// identity, unless RequiredSchemes has "sasl".
	AllowFailedSASL bool
	// RequiredSchemes, if any, admit only clients with an identity in one of them.
	RequiredSchemes []string
	// ACLSchemes may name "sasl" and "x509", to allow them in ACLs although
	// this member has no SASL or no TLS.
	ACLSchemes []string
	// SkipACL lets this member's clients pass every ACL check.
	SkipACL bool
	// DisableTTL makes this member refuse to create TTL nodes.
	DisableTTL bool
	// EnforceQuota holds this member's clients to the hard limits under
	// /zookeeper/quota, and logs when they pass the soft ones.
	EnforceQuota bool
	// ReadOnlyMode lets clients that ask for it read from this member while it
	// has no quorum, however stale its tree is.
	ReadOnlyMode bool
	// FourLetterWords lists the monitoring commands to answer beside "srvr",
	// which is always allowed. An entry "*" allows all, and nil those that show
	// no client, path or directory and change nothing.
	FourLetterWords []string
	// Admin answers all of them over HTTP.
	Admin Admin

	// ContainerSweep is the time between removals of emptied container nodes.
	ContainerSweep time.Duration
	// DigestInterval is the least time between comparisons of the members' states.
	DigestInterval time.Duration
	// SnapshotBytes is how much is logged between snapshots, at least. A
	// tree larger than that waits until its own size has been logged.
	SnapshotBytes int64

	// Logger receives the server's log. The default is slog.Default().
	Logger *slog.Logger
	// Audit, if set, receives a record of each write in the ensemble. The
	// member waits for it.
	Audit *slog.Logger
}

// PeerTLS configures the links between members. Each end must authenticate the other.
type PeerTLS interface {
	// Server is for the end that accepts.
	Server() *tls.Config
	// Client is for one connection to the member with the given Address.
	Client(address string) *tls.Config
}

// SASL is one mechanism of authentication.
type SASL interface {
	Begin(client netip.Addr) SASLExchange
}

// A SASLExchange authenticates one connection. Its one method is
//
//	Step(token []byte) (reply []byte, id string, err error)
//
// which returns the client's id in the sasl scheme with the last reply.
type SASLExchange = sasl.Exchange

// Member is one server of an ensemble.
type Member struct {
	// ID is the member's number, ZooKeeper's myid.
	ID int64
	// Address is the host:port at which the other members reach it. A host
	// name is resolved at every dial.
	Address string
	// Observer marks a member that serves clients but does not vote.
	Observer bool
	// ElectionPort and ClientAddress, which are optional, are only published
	// in /zookeeper/config. Curator moves to the client addresses it finds there.
	ElectionPort  int
	ClientAddress string
}

func (c Config) withDefaults() Config {
	c.Address = cmp.Or(c.Address, DefaultAddress)
	c.DataDir = cmp.Or(c.DataDir, DefaultDataDir)
	c.LogDir = cmp.Or(c.LogDir, c.DataDir)
	c.MaxSessionTimeout = cmp.Or(c.MaxSessionTimeout, max(DefaultMaxSessionTimeout, c.MinSessionTimeout))
	c.MinSessionTimeout = cmp.Or(c.MinSessionTimeout, min(DefaultMinSessionTimeout, c.MaxSessionTimeout))
	c.MaxRequestBytes = cmp.Or(c.MaxRequestBytes, DefaultMaxRequestBytes)
	c.MaxConnections = cmp.Or(c.MaxConnections, DefaultMaxConnections)
	c.MaxSessions = cmp.Or(c.MaxSessions, DefaultMaxSessions)
	c.MaxWatches = cmp.Or(c.MaxWatches, DefaultMaxWatches)
	c.MaxTreeBytes = cmp.Or(c.MaxTreeBytes, DefaultMaxTreeBytes)
	c.MaxBacklogBytes = cmp.Or(c.MaxBacklogBytes, DefaultMaxBacklogBytes)
	c.WatchHistoryBytes = cmp.Or(c.WatchHistoryBytes, DefaultWatchHistoryBytes)
	c.ContainerSweep = cmp.Or(c.ContainerSweep, DefaultContainerSweep)
	c.DigestInterval = cmp.Or(c.DigestInterval, DefaultDigestInterval)
	c.SnapshotBytes = cmp.Or(c.SnapshotBytes, DefaultSnapshotBytes)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}
