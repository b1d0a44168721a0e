package keystore

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"github.com/coordd/coordd/internal/keystore/x509name"
)

// handshakeRecord is the first byte of every TLS connection. A plaintext one
// starts with a letter, or with the top byte of a short frame's length.
const handshakeRecord = 0x16

// ErrPlaintext reports a client without TLS on a port that requires it.
var ErrPlaintext = errors.New("the client does not speak TLS")

// Accept carries out the server's side of a TLS handshake on a new socket.
// With allowPlaintext, which is ZooKeeper's port unification, a client that
// starts with anything else is passed through.
//
// It returns the connection to use from here on, and the x509 identity of a
// client whose certificate was verified, or else "". It waits for the client,
// so it does not belong in an accept loop. If it fails, or ctx ends before it
// returns, the socket is closed.
func Accept(ctx context.Context, socket net.Conn, config *tls.Config, allowPlaintext bool) (conn net.Conn, identity string, err error) {
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn, identity, err = accept(ctx, socket, config, allowPlaintext)
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = socket.Close() // The first error is the one to report.
		return nil, "", err
	}
	return conn, identity, nil
}

func accept(ctx context.Context, socket net.Conn, config *tls.Config, allowPlaintext bool) (net.Conn, string, error) {
	peeked := &peekedConn{Conn: socket, unread: make([]byte, 1)}
	if _, err := io.ReadFull(socket, peeked.unread); err != nil {
		return nil, "", err
	}
	if peeked.unread[0] != handshakeRecord {
		if !allowPlaintext {
			return nil, "", ErrPlaintext
		}
		return peeked, "", nil
	}
	conn := tls.Server(peeked, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, "", err
	}
	chains := conn.ConnectionState().VerifiedChains
	if len(chains) == 0 {
		return conn, "", nil
	}
	identity, err := x509name.Of(chains[0][0])
	return conn, identity, err
}

// A peekedConn gives back what was read ahead.
type peekedConn struct {
	net.Conn
	unread []byte
}

func (c *peekedConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}
