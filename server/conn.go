package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// A conn is one client connection. One goroutine reads it, answers what it can
// from the local tree and proposes the rest; another writes what Apply has
// left in the outbox.
type conn struct {
	server *Server
	socket net.Conn
	frames *jute.FrameReader
	id     session.ConnID
	ctx    context.Context
	cancel context.CancelCauseFunc

	identity atomic.Pointer[identity]
	out      outbox
	pipeline pipeline
	traffic  traffic
	opened   session.Instant

	// These belong to the reader. Until admitted, a client may only authenticate.
	admitted bool
	sasl     SASLExchange

	// timeout and readOnly are set before the connection joins the replica, and
	// session before it is established.
	readOnly    bool
	timeout     time.Duration
	session     session.ID
	established atomic.Bool
	// verdict has room for the answer to the one handshake under way.
	verdict chan state.Verdict

	// lastActive is when the client last showed that it is alive, and
	// lastRenewal when a renewal was last proposed.
	lastActive, lastRenewal atomic.Int64
	// heldBack is set while the connection is not being read, pings included.
	heldBack atomic.Bool
	// receivingSince is when a frame that is still arriving got its room in the intake.
	receivingSince atomic.Int64

	// These are set once the client has used resumeWatches, has read Keeper's
	// flags, and has watched our own. The replica's lock guards them.
	wantsPositions, speaksKeeper, wantsFarewell bool

	touched bool // belongs to Apply
}

// newConn returns a connection that speaks over socket, which is raw or wraps it.
func newConn(s *Server, raw, socket net.Conn, ip netip.Addr) *conn {
	c := &conn{
		server: s, socket: socket, frames: jute.NewFrameReader(socket, maxHandshakeBytes),
		id: session.ConnID(randomID()), verdict: make(chan state.Verdict, 1),
	}
	c.ctx, c.cancel = context.WithCancelCause(s.ctx)
	c.traffic.member, c.opened = &s.stats.traffic, now()
	c.become(s.stranger(ip))
	progress := make(chan struct{}, 1)
	c.out = outbox{
		socket: socket, raw: raw, traffic: &c.traffic, backlog: &s.backlog, share: &s.admission.share, fail: c.cancel, drained: c.noteActivity,
		filled: make(chan struct{}, 1), progress: progress,
	}
	c.pipeline = pipeline{traffic: &c.traffic, latencies: &s.stats.latencies, progress: progress}
	return c
}

// close ends the connection once what is in its outbox has been written.
// Nothing is added after it returns. It never blocks.
func (c *conn) close(cause error) {
	c.out.seal()
	c.cancel(cause)
}

// serve is given the subject of the client's certificate, if it has one.
func (c *conn) serve(subject string) {
	if subject != "" {
		c.addIdentity(znode.Identity{Scheme: znode.SchemeX509, ID: subject})
	}
	c.server.tasks.Go(func() { c.out.run(c.ctx) })
	err := c.handshake()
	if err == nil {
		err = c.seeOff(c.serveRequests())
		c.renew()
	}
	c.close(err)
	c.server.replica.remove(c)
	if _, tooLarge := errors.AsType[*jute.FrameSizeError](err); tooLarge && c.established.Load() {
		// The client is told nothing, so this is the only place to find out.
		c.server.warnOfClient(c.socket, "closed a connection that sent a request over jute.maxbuffer", slog.Any("error", err))
	} else if cause := context.Cause(c.ctx); errors.Is(cause, errOverload) {
		c.server.warnOfClient(c.socket, "closed a connection", slog.Any("reason", cause))
	} else {
		c.server.log.Debug("connection closed", "client", c.socket.RemoteAddr().String(), "reason", context.Cause(c.ctx))
	}
}

func (c *conn) serveRequests() error {
	c.frames.SetLimit(c.server.cfg.MaxRequestBytes)
	for !c.out.sealed.Load() {
		last, err := c.serveBurst()
		if err != nil {
			return err
		}
		for last || c.out.full() {
			if err := c.awaitProgress(); err != nil {
				return err
			}
		}
		c.heldBack.Store(false)
	}
	return context.Cause(c.ctx)
}

// maxCredentialBytes is enough for a Kerberos ticket. A client that has yet to
// authenticate may not take more of the room that others wait for.
const maxCredentialBytes = 64 << 10

// serveBurst waits for requests and handles those that have arrived.
func (c *conn) serveBurst() (last bool, err error) {
	share := int(c.server.admission.share.Load())
	c.frames.SetReadAhead(share)
	length, err := c.frames.Length()
	if err != nil {
		return false, err
	}
	if !c.admitted && length > maxCredentialBytes {
		return false, wire.ErrAuthRequired
	}
	if length > share {
		if err := c.enterIntake(length); err != nil {
			return false, err
		}
		defer c.server.intake.room.Release(int64(length))
	}
	frame, err := c.frames.Next()
	c.receivingSince.Store(0)
	if err != nil {
		return false, err
	}
	b := burst{conn: c, arrived: c.noteActivity(), share: share, inIntake: length > share}
	c.heldBack.Store(true)
	for err = b.run(frame); err == nil && c.pipeline.full(); {
		err = c.awaitProgress()
	}
	return b.last, err
}

// awaitProgress leaves the socket unread, which is all the back-pressure that a
// client needs.
func (c *conn) awaitProgress() error {
	select {
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	case <-c.pipeline.progress:
		return nil
	}
}

func (c *conn) noteActivity() session.Instant {
	at := now()
	c.lastActive.Store(int64(at))
	return at
}

// appendRequests appends the command that renews the session and carries out frames.
func (c *conn) appendRequests(buf []byte, sender *identity, frames []byte) []byte {
	command := state.Command{
		Kind: state.Requests, Session: c.session, Conn: c.id,
		Caller: sender.Caller, DisableTTL: c.server.cfg.DisableTTL, EnforceQuota: c.server.cfg.EnforceQuota,
		MaxTreeBytes: c.server.cfg.MaxTreeBytes, Frames: frames,
	}
	return command.Append(buf)
}

// renew proposes a renewal if only reads have arrived since the last.
func (c *conn) renew() {
	if !c.readOnly && c.lastActive.Load() > c.lastRenewal.Load() {
		c.lastRenewal.Store(int64(now()))
		c.server.node.ProposeNow(c.appendRequests(nil, &identity{}, nil))
	}
}
