// Package server is a coordd member, ready to embed: it serves ZooKeeper's
// client protocol from a tree that it replicates with the other members.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coordd/coordd/internal/consensus"
	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/session"
)

// Version is coordd's own version.
const Version = "0.1.0"

// A Server is one running member.
type Server struct {
	cfg Config
	log *slog.Logger
	// Either listener may be nil, but not both.
	listener, secureListener net.Listener
	adminListener            net.Listener
	started                  time.Time
	node                     *consensus.Node
	replica                  *replica
	stats                    stats

	admission admission
	intake    intake
	backlog   backlog
	// clientWarnings holds a *rate.Sometimes for each message.
	clientWarnings sync.Map

	// ctx ends when the server stops serving clients.
	ctx    context.Context
	cancel context.CancelFunc
	tasks  sync.WaitGroup
	close  func() error

	// opened is closed once node is set. Other members may be asking by then.
	opened      chan struct{}
	operatorKey operatorKey
	surveyor    surveyor
	digests     digests
	// leavingUntil is when the member takes sessions again, after sending its clients away.
	leavingUntil atomic.Int64
	// snapshotZxid is that of the last snapshot written or loaded.
	snapshotZxid atomic.Int64
	// fault is why a task stopped the server. It may be read once all have ended.
	fault error
}

// Start opens the member's data and starts serving. It returns without waiting
// for the other members; see Ready. Even when it fails, it closes any listeners
// in cfg.
func Start(cfg Config) (*Server, error) {
	cfg = cfg.withDefaults()
	s := &Server{cfg: cfg, log: cfg.Logger, listener: cfg.Listener, secureListener: cfg.SecureListener, started: time.Now()}
	if err := s.open(); err != nil {
		for _, listener := range []net.Listener{s.listener, s.secureListener, s.adminListener, cfg.PeerListener} {
			if listener != nil {
				_ = listener.Close() // Nothing was accepted.
			}
		}
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.close = sync.OnceValue(s.shutDown)
	s.log.Info("listening for clients", "address", s.Addr().String(), "data_dir", cfg.DataDir, "version", Version)
	if len(cfg.Members) > 0 {
		// The first listing is ahead of every handshake, so no client sees it missing.
		s.node.ProposeNow(listing{}.replacement(cfg.lines()).Append(nil))
	}
	if s.listener != nil {
		s.tasks.Go(func() { s.accept(s.listener) })
	}
	if s.secureListener != nil {
		s.log.Info("accepting TLS", "address", s.secureListener.Addr().String())
		s.tasks.Go(func() { s.accept(s.secureListener) })
	}
	if s.adminListener != nil {
		s.tasks.Go(s.serveAdmin)
	}
	s.tasks.Go(s.tendConnections)
	s.tasks.Go(s.reap)
	s.tasks.Go(s.keepListing)
	s.tasks.Go(s.proposeCheckpoints)
	s.tasks.Go(s.verifyState)
	s.tasks.Go(s.followNode)
	return s, nil
}

func (s *Server) open() (err error) {
	if err := s.cfg.check(); err != nil {
		return err
	}
	if s.secureListener == nil && s.cfg.SecureAddress != "" {
		if s.secureListener, err = new(net.ListenConfig).Listen(context.Background(), "tcp", s.cfg.SecureAddress); err != nil {
			return fmt.Errorf("listen for clients with TLS: %w", err)
		}
	}
	if s.listener == nil && !s.cfg.SecureOnly {
		if s.listener, err = new(net.ListenConfig).Listen(context.Background(), "tcp", s.cfg.Address); err != nil {
			return fmt.Errorf("listen for clients: %w", err)
		}
	}
	if err := s.listenForAdmin(); err != nil {
		return err
	}
	s.replica = newReplica(s.log, &s.stats, s.cfg.WatchHistoryBytes)
	s.replica.audit = openAudit(&s.cfg)
	s.admission.init(&s.cfg)
	s.intake.init()
	s.backlog.init(s.cfg.MaxBacklogBytes, s.replica.allConns())
	peers := s.cfg.consensus()
	peers.Report, peers.Synced, s.opened = s.report, s.stats.fsyncs.Observe, make(chan struct{})
	peers.Dismiss = s.leaveEnsemble
	s.node, err = consensus.Open(peers, replicated{s.replica, s})
	if close(s.opened); errors.Is(err, consensus.ErrSecretRequired) {
		return fmt.Errorf("%w; %s", err, howToMakeSecret)
	} else if err != nil {
		return err
	}
	if err := ensureLocalSecret(s.cfg); err != nil {
		return errors.Join(err, s.node.Close())
	}
	return nil
}

// Bootstrap prepares an empty member to form a new ensemble as soon as a
// majority of the voters are up, instead of waiting for all of them. Use it
// once, on one stopped member, and only for an ensemble that has never run.
func Bootstrap(cfg Config) error {
	cfg = cfg.withDefaults()
	if err := cfg.check(); err != nil {
		return err
	}
	return consensus.Bootstrap(cfg.consensus())
}

func (c Config) check() error {
	if err := c.validate(); err != nil {
		return err
	}
	if err := CheckDiverged(c.DataDir); err != nil {
		return fmt.Errorf("%w; %s", err, howToMendDivergence)
	}
	return refuseZooKeeperData(c)
}

func (c Config) consensus() consensus.Config {
	members := make([]consensus.Member, len(c.Members))
	for i, m := range c.Members {
		members[i] = consensus.Member{Number: m.ID, Address: m.Address, Observer: m.Observer}
	}
	if len(members) == 0 && c.ID == 0 {
		c.ID = 1 // Should it ever be listed, this is where lists start.
	}
	return consensus.Config{
		DataDir: c.DataDir, LogDir: c.LogDir, Number: c.ID, Members: members, Secret: c.ClusterSecret, TLS: c.PeerTLS,
		ListenAddress: c.PeerAddress, Listener: c.PeerListener, Dial: c.DialPeer,
		Behaviour: state.Behaviour, SnapshotBytes: c.SnapshotBytes, Logger: c.Logger,
	}
}

// Addr returns the address on which clients connect. It is the secure one only
// if there is no other.
func (s *Server) Addr() net.Addr { return cmp.Or(s.listener, s.secureListener).Addr() }

// SecureAddr returns the address on which clients must speak TLS, or nil.
func (s *Server) SecureAddr() net.Addr {
	if s.secureListener == nil {
		return nil
	}
	return s.secureListener.Addr()
}

// Ready is closed when the member has first caught up with a leader.
func (s *Server) Ready() <-chan struct{} { return s.node.CaughtUp() }

// Done is closed when the member has stopped serving, whether because of Close
// or of a fault. After a fault, Close must still be called, and returns it.
func (s *Server) Done() <-chan struct{} { return s.ctx.Done() }

// Close answers the requests under way, closes the clients' connections, hands
// over the lead if this member has it, and releases the data directory. Sessions
// live on, to be resumed here or on another member. It may be called more than once.
func (s *Server) Close() error { return s.close() }

func (s *Server) shutDown() error {
	if s.ctx.Err() == nil {
		s.dismissClients()
	}
	s.cancel()
	s.tasks.Wait()
	return errors.Join(s.fault, s.node.Close(), s.replica.audit.close())
}

// followNode stops serving when the node stops, as it does on a fault.
func (s *Server) followNode() {
	defer s.cancel()
	for ready := s.Ready(); ; ready = nil {
		select {
		case <-ready:
			s.replica.resumeAudit()
			s.replica.caughtUp.Store(true)
			s.log.Info("serving", "zxid", s.replica.zxid().String())
		case <-s.node.Done():
			return
		case <-s.ctx.Done():
			return
		}
	}
}

var clockStart = time.Now()

// now reads the monotonic clock.
func now() session.Instant { return session.Instant(time.Since(clockStart)) }
