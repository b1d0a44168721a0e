package keystore

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
)

// NewListener puts each of inner's connections through Accept when it is first
// read or written, and so under the deadlines that have been set on it by then.
func NewListener(inner net.Listener, config *tls.Config, allowPlaintext bool) net.Listener {
	return listener{inner, config, allowPlaintext}
}

type listener struct {
	net.Listener
	config         *tls.Config
	allowPlaintext bool
}

func (l listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &lazyConn{socket, sync.OnceValues(func() (net.Conn, error) {
		stream, _, err := Accept(context.Background(), socket, l.config, l.allowPlaintext)
		return stream, err
	})}, nil
}

type lazyConn struct {
	net.Conn
	stream func() (net.Conn, error)
}

func (c *lazyConn) Read(p []byte) (int, error) {
	stream, err := c.stream()
	if err != nil {
		return 0, err
	}
	return stream.Read(p)
}

func (c *lazyConn) Write(p []byte) (int, error) {
	stream, err := c.stream()
	if err != nil {
		return 0, err
	}
	return stream.Write(p)
}
