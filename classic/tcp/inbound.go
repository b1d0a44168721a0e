package tcp

import (
	"context"
	"crypto/tls"
	"encoding/gob"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/coordd/coordd/classic"
)

func (n *Node[M]) accept(receivers *sync.WaitGroup) {
	for n.connected.Err() == nil {
		conn, err := n.config.Listener.Accept()
		if err != nil {
			// Most likely out of descriptors, which may pass.
			select {
			case <-time.After(longestRedial):
				n.config.Logger.Warn("cannot accept connections; still trying", "error", err)
			case <-n.connected.Done():
			}
			continue
		}
		receivers.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(n.connected, func() { conn.Close() })()
			if n.config.TLS != nil {
				n.serve(tls.Server(conn, n.config.TLS))
			} else {
				n.serve(conn)
			}
		})
	}
}

// serve just returns if the connection fails: the sender is the one to redial, and to complain.
func (n *Node[M]) serve(conn net.Conn) {
	source := &watchedReader{Reader: conn}
	encoder, decoder := gob.NewEncoder(conn), gob.NewDecoder(source)
	var h hello
	if conn.SetDeadline(time.Now().Add(handshakeTimeout)) != nil || decoder.Decode(&h) != nil {
		return
	}
	if refusal := n.refusal(h, decoder.Decode(new(frame[M]))); refusal != "" {
		_ = encoder.Encode(welcome{Refusal: refusal})
		return
	}

	p := n.peers[h.From]
	p.takeOver(conn)
	defer p.reading.Unlock()
	if p.receivedFrom != h.Incarnation {
		p.received, p.receivedFrom = 0, h.Incarnation
	}
	if encoder.Encode(welcome{Incarnation: n.incarnation, Received: p.received}) != nil || conn.SetDeadline(time.Time{}) != nil {
		return
	}
	wake(p.redial)
	for {
		var f frame[M]
		if err := decoder.Decode(&f); err != nil {
			// Sending it again would not help, and it cannot be skipped.
			if !source.failed {
				n.stop(fmt.Errorf("decode a message from peer %d: %w", h.From, err))
			}
			return
		}
		if f.Last {
			p.leave()
			_ = encoder.Encode(p.received)
			return
		}
		select {
		case n.inbox <- classic.Event[M]{Kind: classic.Received, Peer: h.From, Number: f.Number, Message: f.Message}:
		case <-n.running.Done():
		}
		if p.received = f.Sequence; p.received%acknowledgeEvery == 0 && encoder.Encode(p.received) != nil {
			return
		}
	}
}

// A watchedReader tells a bad connection from a bad message.
type watchedReader struct {
	io.Reader
	failed bool
}

func (r *watchedReader) Read(b []byte) (int, error) {
	n, err := r.Reader.Read(b)
	r.failed = r.failed || err != nil
	return n, err
}

func (n *Node[M]) refusal(h hello, frameErr error) string {
	switch {
	case h.Group != n.group:
		return fmt.Sprintf("its group is %+v, not %+v", n.group, h.Group)
	case frameErr != nil:
		return fmt.Sprintf("it cannot decode these messages: %v", frameErr)
	case h.To != n.config.Self:
		return fmt.Sprintf("that address is peer %d's; list the peers in one order everywhere", n.config.Self)
	case h.From < 0 || int(h.From) >= len(n.peers) || h.From == h.To:
		return fmt.Sprintf("it has no peer %d", h.From)
	case !n.peers[h.From].meet(h.Incarnation):
		return fmt.Sprintf("it has met another peer %d; stop all the peers before restarting any", h.From)
	default:
		return ""
	}
}

// takeOver closes the older connection from the peer, and locks p.reading once
// that is no longer being read.
func (p *peer[M]) takeOver(conn net.Conn) {
	p.mu.Lock()
	older := p.incoming
	p.incoming = conn
	p.mu.Unlock()
	if older != nil {
		older.Close()
	}
	p.reading.Lock()
}
