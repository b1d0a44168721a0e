package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/socket"
)

const (
	firstBackoff, longestBackoff = 5 * time.Millisecond, time.Second
	// firstPatience is the most that a silent server may cost on the first round.
	firstPatience = 2 * time.Second

	maxHandshakeBytes = 64 << 10
	maxReplyBytes     = 1 << 30
)

// A rotation goes round the servers, in an order of its own so that clients
// spread out. The one whose connection was just lost comes last.
type rotation struct {
	servers []string
	next    int
	// attempts counts dials since the last connection that was of any use.
	attempts int
}

func newRotation(servers []string) *rotation { return &rotation{servers: shuffled(servers)} }

func shuffled(items []string) []string {
	items = slices.Clone(items)
	rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func (r *rotation) forgive() { r.attempts = 0 }

// take returns the next server, after a pause if all have been tried in vain.
func (r *rotation) take(ctx context.Context, sessionTimeout time.Duration) string {
	if round := r.attempts / len(r.servers); round > 0 && r.attempts%len(r.servers) == 0 {
		backoff := min(firstBackoff<<min(round-1, 10), longestBackoff, sessionTimeout/10)
		select {
		case <-time.After(backoff/2 + rand.N(backoff/2+1)):
		case <-ctx.Done():
		}
	}
	r.attempts++
	r.next = (r.next + 1) % len(r.servers)
	return r.servers[r.next]
}

// dialAny tries the servers in turn until one takes the session or refuses it for good.
func (c *Client) dialAny(ctx context.Context, servers *rotation, deadline time.Time) (*conn, error) {
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	timeout := c.sessionTimeout
	if c.conn != nil {
		timeout = c.conn.timeout
	}
	// A dead server must leave time for the others, but a slow one must get its chance.
	patience := map[string]time.Duration{}
	failures := map[string]error{}
	for {
		address := servers.take(limited, timeout)
		if limited.Err() != nil {
			return nil, unreachable(ctx, failures)
		}
		attempt, cancel := context.WithTimeout(limited, max(patience[address], min(timeout/6, firstPatience)))
		began := time.Now()
		cn, err := c.dialOne(attempt, address)
		if err != nil && attempt.Err() != nil {
			patience[address], err = 2*time.Since(began), errors.New("no answer in time")
		}
		cancel()
		if err == nil || errors.Is(err, ErrSessionExpired) || errors.Is(err, ErrAuthFailed) {
			return cn, err
		}
		if failures[address] == nil || limited.Err() == nil {
			failures[address] = err
		}
		c.log.Debug("cannot connect", "server", address, "error", err)
		if c.failFast && c.conn == nil && len(patience) == 0 && servers.attempts >= len(c.servers) {
			return nil, unreachable(ctx, failures)
		}
	}
}

func unreachable(ctx context.Context, failures map[string]error) error {
	var reasons []string
	for _, address := range slices.Sorted(maps.Keys(failures)) {
		reasons = append(reasons, fmt.Sprintf("%s: %v", address, failures[address]))
	}
	err := ErrUnreachable
	if len(reasons) > 0 {
		err = fmt.Errorf("%w (%s)", err, strings.Join(reasons, "; "))
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%w: %w", err, ctx.Err())
	}
	return err
}

// dialTCP resolves the name afresh, and tries its addresses in random order. In
// the resolver's order, one that accepts but cannot serve would hide the rest.
func dialTCP(ctx context.Context, address string) (raw net.Conn, err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ips, err := net.DefaultResolver.LookupHost(ctx, host)
	for _, ip := range shuffled(ips) {
		if raw, err = new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(ip, port)); err == nil {
			break
		}
	}
	return raw, err
}

func (c *Client) dialOne(ctx context.Context, address string) (*conn, error) {
	raw, err := c.dial(ctx, address)
	if err != nil {
		return nil, err
	}
	cn := &conn{client: c, address: address, raw: raw, socket: socket.Quick(raw)}
	if c.tls != nil {
		config := c.tls.Clone()
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(address)
		}
		cn.socket = tls.Client(cn.socket, config)
	}
	cn.frames = jute.NewFrameReader(cn, maxHandshakeBytes)
	stop := context.AfterFunc(ctx, cn.close)
	err = cn.greet()
	if !stop() && err == nil {
		err = ctx.Err()
	}
	if err != nil {
		cn.close()
		return nil, err
	}
	cn.frames.SetLimit(maxReplyBytes)
	return cn, nil
}
