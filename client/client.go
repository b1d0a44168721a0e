// Package client is a Go client for coordd and for ZooKeeper 3.9.
//
// A Client is one session. It reconnects by itself for as long as the session
// lives, and calls made meanwhile wait. Once the session has ended, its
// ephemeral nodes and watches are gone and every call fails; Run starts over
// with a new one.
//
// A Client is safe for concurrent use. Its requests take effect in the order in
// which they were made, and share one connection.
package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// closePatience is how long Close waits for a server to end the session.
const closePatience = 2 * time.Second

// A Client is a session with an ensemble.
type Client struct {
	settings
	id       session.ID
	password []byte
	lease    lease

	// life ends with the session, and its cause is Err.
	life    context.Context
	end     context.CancelCauseFunc
	stopped chan struct{}
	close   func() error

	mu      sync.Mutex
	conn    *conn // the latest, which may be lost
	closing bool
	queue   queue
	watches watchTable
	states  stateLog
	// lastZxid is that of the latest reply. A server that is behind it refuses
	// the session, and one that is ahead reports what the watches have missed.
	lastZxid znode.Zxid
	cursor   cursor
}

// Connect starts a session. The connect string lists servers, and may end in a
// chroot, under which all of the Client's paths then lie:
//
//	a.example:2181,b.example:2181,c.example:2181/apps/billing
//
// It keeps trying the servers until ctx ends or the session timeout has passed,
// and then fails with ErrUnreachable. Afterwards ctx has no effect.
func Connect(ctx context.Context, connectString string, options ...Option) (*Client, error) {
	settings, err := newSettings(connectString, options)
	if err != nil {
		return nil, &Error{Op: "connect", Err: err}
	}
	c := &Client{settings: settings, stopped: make(chan struct{})}
	c.life, c.end = context.WithCancelCause(context.Background())
	c.close = sync.OnceValue(c.closeSession)
	c.queue.filled, c.lease.wanted = make(chan struct{}, 1), make(chan struct{}, 1)

	servers := newRotation(c.servers)
	first, err := c.dialAny(ctx, servers, time.Now().Add(c.sessionTimeout))
	if err != nil {
		return nil, &Error{Op: "connect", Err: err}
	}
	c.id, c.password = first.session, first.password
	c.adopt(first)
	go c.keepConnected(first, servers)
	return c, nil
}

// keepConnected serves one connection after another until the session ends.
func (c *Client) keepConnected(cn *conn, servers *rotation) {
	defer close(c.stopped)
	defer c.shutDown()
	for {
		err := cn.serve()
		if errors.Is(err, ErrAuthFailed) {
			c.end(err)
		}
		if errors.Is(err, errFarewell) {
			c.recall(cn)
		}
		if c.drop(cn); c.Err() != nil {
			return
		}
		c.log.Warn("connection lost", "server", cn.address, "session", c.id.String(), "error", err)
		if cn.useful || time.Since(cn.opened) > longestBackoff {
			servers.forgive()
		}
		// By then an ensemble that works has expired the session. One that was
		// down will do so, since nobody resumes it.
		if cn, err = c.dialAny(c.life, servers, cn.lastHeard.Add(cn.timeout*4/3)); err != nil {
			if errors.Is(err, ErrUnreachable) {
				err = fmt.Errorf("%w: %w", ErrSessionExpired, err)
			}
			if c.isClosing() {
				err = ErrClosed // It may well be the reply to Close that was lost.
			}
			c.end(err)
			return
		}
		c.adopt(cn)
	}
}

func (c *Client) isClosing() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.closing
}

// adopt makes cn the Client's connection, and queues what it must send first.
func (c *Client) adopt(cn *conn) {
	c.log.Info("connected", "server", cn.address, "session", c.id.String(), "timeout", cn.timeout)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.restoreWatches(cn)
	cn.confirmSession(c.conn != nil)
	c.conn = cn
	c.states.toggle()
}

// drop deals with the requests that cn has left unanswered. Reads are sent
// again, unless that would let one see a write that was made after it.
func (c *Client) drop(cn *conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var again []*call
	writeBehind := false
	for _, call := range slices.Backward(slices.Concat(cn.sent.items(), cn.urgent.items())) {
		if call.class == classRead && !call.finished.Load() && (!writeBehind || !call.ordered) {
			call.sent, again = false, append(again, call)
			continue
		}
		writeBehind = writeBehind || call.class == classWrite
		call.fail(ErrConnectionLost)
		c.retire(call)
	}
	slices.Reverse(again)
	c.queue.unsent.pushFront(again)
	cn.sent, cn.urgent = fifo[*call]{}, fifo[*call]{}
	if c.Err() == nil {
		c.states.toggle()
	}
}

// shutDown tells everyone who waits that the session has ended.
func (c *Client) shutDown() {
	err := c.Err()
	if !errors.Is(err, ErrClosed) {
		c.log.Error("session ended", "session", c.id.String(), "error", err)
	}
	c.lease.revoke(err)
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.queue.unsent.len() > 0 {
		c.withdraw(c.queue.unsent.pop(), err)
	}
	c.watches.endAll(err)
	c.states.finish(err)
}

// Close ends the session, which removes its ephemeral nodes. Requests already
// made are carried out first. If no server confirms the end within two seconds
// it returns an error, and the nodes stay until the session expires.
func (c *Client) Close() error { return c.close() }

func (c *Client) closeSession() error {
	// The holders of locks must hear of it before their successors do.
	c.lease.revoke(ErrClosed)
	ctx, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	closed := newFuture(ctx, c, "close", "", &wire.Request{Op: wire.Op{Opcode: wire.OpCloseSession}}, noResult)
	c.mu.Lock()
	c.closing = true
	c.enqueue(&closed.call)
	c.conn.dispatch()
	c.mu.Unlock()
	_, err := closed.Wait()
	c.end(ErrClosed)
	<-c.stopped
	if errors.Is(err, c.Err()) {
		return nil // The session has ended, one way or another.
	}
	return err
}

// Done is closed when the session has ended.
func (c *Client) Done() <-chan struct{} { return c.life.Done() }

// Err returns nil while the session may be alive, and then an error that matches
// ErrSessionExpired, ErrAuthFailed or ErrClosed. A session counts as expired when
// a server says so, or when none has been heard for 4/3 of its timeout.
func (c *Client) Err() error { return context.Cause(c.life) }

// SessionID returns the id that the session's ephemeral nodes have as their owner.
func (c *Client) SessionID() session.ID { return c.id }

// SessionTimeout returns the timeout that the server granted.
func (c *Client) SessionTimeout() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.conn.timeout
}

// Server returns the address of the server in use, or of the last one.
func (c *Client) Server() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.conn.address
}
