package consensus

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/coordd/coordd/internal/socket"
)

// listen returns no listener and no error while the member's own host name
// does not resolve, or does not yet resolve to this machine.
func (n *Node) listen() (net.Listener, error) {
	if n.cfg.Listener != nil {
		return n.cfg.Listener, nil
	}
	address := cmp.Or(n.cfg.ListenAddress, n.addressOf(numberOf(n.identity().ID)))
	listener, err := new(net.ListenConfig).Listen(n.ctx, "tcp", address)
	if _, unresolved := errors.AsType[*net.DNSError](err); unresolved || errors.Is(err, syscall.EADDRNOTAVAIL) {
		if n.listenWarning.due(address) {
			n.log.Warn("waiting for this member's own address to resolve to this machine", "address", address, "error", err)
		}
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listen for members: %w", err)
	}
	return listener, nil
}

// startAccepting reports false if the node stops before it can listen.
func (n *Node) startAccepting(listener net.Listener) bool {
	for listener == nil {
		var err error
		if !sleep(n.ctx, 250*time.Millisecond) {
			return false
		}
		if listener, err = n.listen(); err != nil {
			n.fail(err)
			return false
		}
	}
	n.listening.Store(true)
	n.tasks.Go(func() { n.accept(listener) })
	return true
}

// ensureListening is for a lone server, which listens only once it has peers.
func (n *Node) ensureListening() error {
	if n.listening.Load() {
		return nil
	}
	listener, err := n.listen()
	if listener == nil {
		return cmp.Or(err, errors.New("listen for members: this member's address is not one of this machine's"))
	}
	n.startAccepting(listener)
	return nil
}

func (n *Node) closeUnusedListener() {
	if n.cfg.Listener != nil && !n.listening.Load() {
		_ = n.cfg.Listener.Close() // Nothing was accepted.
	}
}

func (n *Node) accept(listener net.Listener) {
	context.AfterFunc(n.ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		if err != nil {
			// Running out of descriptors passes; the end of the node is what ends this.
			if !sleep(n.ctx, retryPause) {
				_ = listener.Close()
				return
			}
			continue
		}
		n.tasks.Go(func() { n.servePeer(conn) })
	}
}

func (n *Node) servePeer(conn net.Conn) {
	stream := socket.Quick(conn)
	if n.tls != nil {
		stream = tls.Server(stream, n.tls.Server())
	}
	l := newLink(n.ctx, conn, stream)
	defer l.close()
	wanted, err := n.welcome(l)
	if err != nil && !isOutage(err) {
		n.refusalWarning.Do(func() {
			n.log.Warn("a connection to the members' port failed", "from", conn.RemoteAddr(), "error", err)
		})
	}
	if wanted {
		select {
		case <-n.raftStarted:
			in := inbound{node: n, link: l, header: rpcHeader(l.peer.from)}
			err = in.serve()
		case <-n.ctx.Done():
		}
	}
	if err != nil {
		// The dialling side reports what matters, knowing whom it meant to reach.
		n.log.Debug("a member's link ended", "from", conn.RemoteAddr(), "error", err)
	}
}

// A reminder spaces out a log message that would otherwise repeat.
type reminder struct {
	subject string
	logged  time.Time
}

func (r *reminder) due(subject string) bool {
	if subject == r.subject && time.Since(r.logged) < 30*time.Second {
		return false
	}
	r.subject, r.logged = subject, time.Now()
	return true
}
