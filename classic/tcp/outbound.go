package tcp

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"net"
	"time"
)

var errBacklog = fmt.Errorf("it has left %d messages untaken", maxBacklog)

// keepConnected delivers the backlog, through as many connections as it takes.
func (p *peer[M]) keepConnected() {
	n := p.node
	log := n.config.Logger.With("peer", p.id, "address", n.config.Peers[p.id])
	welcomed, pause := false, firstRedial
	for {
		err := p.connect(func() {
			if !welcomed {
				n.welcomes <- struct{}{}
			}
			welcomed, pause = true, firstRedial
			if n.config.AllowRestarts {
				n.joined.Store(true)
			}
		})
		switch {
		case errors.Is(err, ErrRefused) && !n.joined.Load():
			n.stop(err)
			return
		case p.isLost():
			log.Error("gave up on a peer", "reason", errBacklog)
			return
		case n.config.AllowRestarts:
			p.forget(math.MaxUint64)
		}
		if !p.awaitRedial(pause) {
			return
		}
		// Peers come and go in moments. Speak once, when this one has stayed away.
		if pause < longestRedial && 2*pause >= longestRedial {
			log.Warn("cannot reach a peer; still trying", "error", err)
		}
		pause = min(2*pause, longestRedial)
	}
}

// awaitRedial pauses, and reports whether to dial again. The machine's last
// messages are worth dialling for even after it has stopped.
func (p *peer[M]) awaitRedial(pause time.Duration) bool {
	select {
	case <-time.After(pause):
	case <-p.redial:
	case <-p.finished:
		if !p.isOwed() {
			return false
		}
		time.Sleep(firstRedial)
	}
	return p.node.connected.Err() == nil
}

// connect dials the peer, and sends to it until the connection ends.
func (p *peer[M]) connect(welcomed func()) error {
	n := p.node
	conn, err := p.dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(n.connected, func() { conn.Close() })()

	// Encoding goes through a buffer to tell a bad message from a bad connection.
	var buffer bytes.Buffer
	encoder, decoder := gob.NewEncoder(&buffer), gob.NewDecoder(conn)
	var answer welcome
	if err := errors.Join(encoder.Encode(hello{n.group, n.config.Self, p.id, n.incarnation}), encoder.Encode(frame[M]{})); err != nil {
		return p.cannotEncode(err)
	}
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return err
	}
	if _, err := buffer.WriteTo(conn); err != nil {
		return err
	}
	switch err := decoder.Decode(&answer); {
	case err != nil:
		return fmt.Errorf("await its welcome: %w", err)
	case answer.Refusal != "":
		return fmt.Errorf("%w by peer %d: %q", ErrRefused, p.id, answer.Refusal)
	case !p.meet(answer.Incarnation):
		return errors.New("it has restarted, and cannot rejoin")
	}
	if err := conn.SetDeadline(time.Time{}); err != nil {
		return err
	}
	welcomed()
	p.forget(answer.Received)

	broken := make(chan struct{})
	go func() {
		defer close(broken)
		for received := uint64(0); decoder.Decode(&received) == nil; {
			p.forget(received)
		}
	}()
	err = p.pump(conn, encoder, &buffer, broken)
	conn.Close()
	<-broken
	return err
}

func (p *peer[M]) dial() (net.Conn, error) {
	config := &p.node.config
	ctx, cancel := context.WithTimeout(p.node.connected, handshakeTimeout)
	defer cancel()
	if config.TLS != nil {
		return (&tls.Dialer{Config: config.TLS}).DialContext(ctx, "tcp", config.Peers[p.id])
	}
	return new(net.Dialer).DialContext(ctx, "tcp", config.Peers[p.id])
}

// pump writes each frame of the backlog once, all that are waiting in one call.
func (p *peer[M]) pump(conn net.Conn, encoder *gob.Encoder, buffer *bytes.Buffer, broken <-chan struct{}) error {
	var written uint64
	for last := false; !p.isLost(); {
		frames := p.after(written)
		if last {
			frames = append(frames, frame[M]{Last: true})
		}
		for _, f := range frames {
			if err := encoder.Encode(f); err != nil {
				return p.cannotEncode(err)
			}
			written = f.Sequence
		}
		if _, err := buffer.WriteTo(conn); err != nil {
			return err
		}
		if last {
			<-broken
			return nil
		}
		select {
		case <-p.ready:
		case <-p.finished:
			last = true
		case <-broken:
			return errors.New("the connection closed")
		}
	}
	return errBacklog
}

// cannotEncode stops the node, since the message can be neither sent nor skipped.
func (p *peer[M]) cannotEncode(err error) error {
	p.node.stop(fmt.Errorf("encode a message: %w", err))
	return err
}
