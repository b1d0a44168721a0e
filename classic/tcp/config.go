// Package tcp runs the classic machines among real processes. [NewLock] and
// [NewElection] wrap them for everyday use, and [Start] runs any machine.
//
// Most of the algorithms assume that nothing is lost and that nobody forgets.
// So a broken connection is redialled and resumes where it left off, no machine
// starts until it has met every peer, and a peer that restarts is refused until
// the whole group has stopped. What the algorithms cannot survive, they still
// cannot: see each one's package.
package tcp

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"

	"github.com/coordd/coordd/classic"
)

// Config describes one peer and its group.
type Config struct {
	// Peers holds every peer's host:port, in order of ID.
	Peers []string
	Self  classic.ID
	// Listener, if set, is used instead of listening on Peers[Self]. The node
	// closes it, even if it fails to start.
	Listener net.Listener
	// TLS is required unless all the addresses are loopback ones. It serves both
	// ends of a connection and must verify client certificates. Whoever has an
	// accepted certificate is trusted as any peer.
	TLS *tls.Config
	// AllowRestarts is for algorithms that survive both restarts and lost
	// messages, as bully does. The machine starts at once, and messages for a
	// peer that cannot be reached are dropped.
	AllowRestarts bool
	// Logger is told of peers that are missing, refused or given up. The
	// default is slog.Default.
	Logger *slog.Logger
}

// Place returns the place for which this peer's machine must be made.
func (c Config) Place() classic.Place { return classic.Place{Self: c.Self, Size: len(c.Peers)} }

// listen checks the configuration, and sees to it that it has a listener.
func (c *Config) listen() error {
	err := c.validate()
	if err != nil && c.Listener != nil {
		c.Listener.Close()
	}
	if err == nil && c.Listener == nil {
		c.Listener, err = net.Listen("tcp", c.Peers[c.Self])
	}
	if err != nil {
		return fmt.Errorf("start peer %d: %w", c.Self, err)
	}
	return nil
}

func (c *Config) validate() error {
	if c.Self < 0 || int(c.Self) >= len(c.Peers) {
		return fmt.Errorf("the ID %d is not an index of the %d addresses in Peers", c.Self, len(c.Peers))
	}
	if c.TLS != nil && c.TLS.ClientAuth != tls.RequireAndVerifyClientCert {
		return errors.New("TLS would let anyone join: set its ClientAuth to tls.RequireAndVerifyClientCert")
	}
	for id, address := range c.Peers {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fmt.Errorf("peer %d: %q is not host:port", id, address)
		}
		if first := slices.Index(c.Peers, address); first != id {
			return fmt.Errorf("peers %d and %d have the same address, %q", first, id, address)
		}
		if c.TLS == nil && !isLoopback(address) {
			return fmt.Errorf("peer %d is at %q, off loopback, where anyone could pose as a peer: set TLS", id, address)
		}
	}
	if c.TLS == nil && c.Listener != nil && !isLoopback(c.Listener.Addr().String()) {
		return fmt.Errorf("the listener is at %q, off loopback, where anyone could pose as a peer: set TLS", c.Listener.Addr())
	}
	return nil
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}
