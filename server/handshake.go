package server

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/coordd/coordd/internal/backup"
	"github.com/coordd/coordd/internal/operator"
	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
)

const (
	maxHandshakeBytes = 4 << 10
	// longestHandshake is the most time that a client gets to introduce itself.
	longestHandshake = 10 * time.Second
	// handshakePatience is how long a member may have been without a leader and
	// still keep a new client waiting. It covers an election; after that the
	// client does better to try another member.
	handshakePatience = 2 * time.Second
	// A handshake that another has overtaken is tried again only while this
	// young. Then the member was merely behind. Later, the other is more likely
	// the next attempt of a client whose hanging up here was lost on the way.
	handshakeRetries = 500 * time.Millisecond
	// hangUpWait is the time given to a read that only looks for what has
	// arrived already. With none at all, Go would not try it.
	hangUpWait = 2 * time.Millisecond
)

var (
	errNoLeader  = errors.New("the member cannot confirm a leader")
	errExpired   = errors.New("the session has expired, or the password is wrong")
	errOvertaken = errors.New("another handshake for the session came first")
	errAnswered  = errors.New("a four-letter word was answered")
)

// handshake reads the first frame and, unless it fails, establishes a session.
func (c *conn) handshake() error {
	cfg := &c.server.cfg
	if err := c.socket.SetReadDeadline(time.Now().Add(min(max(cfg.MinSessionTimeout, time.Second), longestHandshake))); err != nil {
		return err
	}
	prefix, err := c.frames.Prefix()
	if err != nil {
		return err
	}
	switch string(prefix) {
	case backup.Word:
		return c.serveBackup()
	case operator.StatusWord:
		return c.serveStatus()
	case operator.MembersWord:
		return c.serveMembers()
	}
	if text, ok := c.fourLetterWord(string(prefix)); ok {
		c.out.addFrame([]byte(text))
		return errAnswered
	}
	frame, err := c.frames.Next()
	if err != nil {
		return err
	}
	var request wire.ConnectRequest
	if err := errors.Join(request.Decode(frame), c.socket.SetReadDeadline(time.Time{})); err != nil {
		return err
	}
	c.traffic.countReceived(1)
	c.timeout = min(max(time.Duration(request.TimeoutMillis)*time.Millisecond, cfg.MinSessionTimeout), cfg.MaxSessionTimeout)
	if request.ReadOnly && c.server.readOnly() {
		return c.openReadOnly(&request)
	}
	if c.server.node.Unconfirmed() > c.patience() || c.server.leaving() {
		return errNoLeader
	}

	reply := wire.Handshake{Session: request.Session, Password: bytes.Clone(request.Password), HasReadOnly: request.HasReadOnly}
	switch verdict, err := c.claimSession(&request, &reply); {
	case err != nil:
		return err
	case verdict == state.FromTheFuture:
		c.server.warnOfClient(c.socket, "refused a client that has seen a later zxid than this ensemble has; it may belong to another",
			slog.String("zxid", request.LastZxidSeen.String()))
		return fmt.Errorf("the client has seen zxid %v", request.LastZxidSeen)
	case verdict == state.Crowded:
		return fmt.Errorf("%w: the ensemble has reached maxSessions, %d", errOverload, cfg.MaxSessions)
	case verdict == state.Expired:
		reply.Session, reply.Password = 0, make([]byte, wire.PasswordBytes)
		c.out.addFrame(reply.Append(nil))
		return errExpired
	}
	c.establish(&reply)
	return nil
}

func (c *conn) establish(reply *wire.Handshake) {
	c.session, reply.TimeoutMillis = reply.Session, int32(c.timeout.Milliseconds())
	c.established.Store(true)
	c.out.addFrame(reply.Append(nil))
	c.out.flush(true)
}

// claimSession opens or resumes a session through the log. By the time of the
// verdict this member has applied all that the client can have seen, and a
// verdict of Expired, which is final for the client, cannot come from lagging.
func (c *conn) claimSession(request *wire.ConnectRequest, reply *wire.Handshake) (state.Verdict, error) {
	c.server.replica.add(c)
	for began, again := now(), true; again; again = now() < began.Add(handshakeRetries) {
		command := state.Command{Kind: state.Resume, Conn: c.id, Timeout: c.timeout, LastZxidSeen: request.LastZxidSeen}
		command.MaxSessions = c.server.cfg.MaxSessions
		if request.Session == 0 {
			command.Kind, reply.Session, reply.Password = state.Open, session.ID(randomID()), randomBytes(wire.PasswordBytes)
		} else {
			command.PreviousOwner = c.server.replica.owner(request.Session)
			// A client hangs up before it tries elsewhere. So if it is still
			// here, that owner is not its next connection.
			if err := c.checkPresent(); err != nil {
				return state.NoVerdict, err
			}
		}
		command.Session, command.Password = reply.Session, session.HashPassword(reply.Password)
		c.server.node.ProposeNow(command.Append(nil))
		select {
		case <-c.ctx.Done():
			return state.NoVerdict, context.Cause(c.ctx)
		case verdict := <-c.verdict:
			if verdict != state.Overtaken {
				return verdict, nil
			}
		}
	}
	return state.NoVerdict, errOvertaken
}

// checkPresent fails if the client has hung up behind its handshake.
func (c *conn) checkPresent() error {
	if err := c.socket.SetReadDeadline(time.Now().Add(hangUpWait)); err != nil {
		return err
	}
	if err := c.frames.Prefetch(maxHandshakeBytes); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return c.socket.SetReadDeadline(time.Time{})
}

// patience is how long the member may go unconfirmed before it closes c. A
// third of the timeout leaves the client time to find out and to move, well
// before its session can expire.
func (c *conn) patience() time.Duration {
	if c.established.Load() {
		return c.timeout / 3
	}
	return min(c.timeout/3, handshakePatience)
}

// randomID returns a positive 63-bit number.
func randomID() int64 { return max(1, int64(binary.BigEndian.Uint64(randomBytes(8))>>1)) }

func randomBytes(n int) []byte {
	random := make([]byte, n)
	_, _ = rand.Read(random) // It never fails.
	return random
}
