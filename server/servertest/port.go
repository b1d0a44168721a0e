package servertest

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
)

// A port stays bound while its member is stopped, so that nothing else can take
// it. Connections that arrive meanwhile are closed.
type port struct {
	socket  net.Listener
	current atomic.Pointer[tenancy]
	running sync.WaitGroup
}

func openPort() (*port, error) {
	socket, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &port{socket: socket}
	p.running.Go(p.accept)
	return p, nil
}

func (p *port) address() string { return p.socket.Addr().String() }

func (p *port) accept() {
	for {
		conn, err := p.socket.Accept()
		if err != nil {
			return
		}
		if t := p.listening(); t != nil {
			select {
			case t.conns <- conn:
				continue
			case <-t.ctx.Done():
			}
		}
		_ = conn.Close()
	}
}

func (p *port) close() error {
	if p == nil {
		return nil
	}
	defer p.running.Wait()
	return p.socket.Close()
}

// listen lends the port to one run of a server.
func (p *port) listen() net.Listener {
	t := &tenancy{addr: p.socket.Addr(), conns: make(chan net.Conn)}
	t.ctx, t.end = context.WithCancel(context.Background())
	p.current.Store(t)
	return t
}

// listening returns the tenancy that is open, or nil.
func (p *port) listening() *tenancy {
	if t := p.current.Load(); t != nil && t.ctx.Err() == nil {
		return t
	}
	return nil
}

type tenancy struct {
	addr  net.Addr
	conns chan net.Conn
	ctx   context.Context
	end   context.CancelFunc
}

func (t *tenancy) Addr() net.Addr { return t.addr }

func (t *tenancy) Accept() (net.Conn, error) {
	select {
	case conn := <-t.conns:
		return conn, nil
	case <-t.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (t *tenancy) Close() error {
	t.end()
	return nil
}
