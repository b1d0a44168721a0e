package tcp_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/tcp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func patience(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// A port stays bound for a whole test, so that no other program can take it
// while its peer is down. It passes connections on to the peer's listener.
type port struct {
	net.Listener
	// limit, unless zero, cuts each connection after so many bytes from its dialler.
	limit int64

	mu     sync.Mutex
	target string
	cuts   int
}

// A group is the addresses of some peers, which can come and go.
type group struct {
	t         *testing.T
	ports     []*port
	addresses []string
}

func newGroup(t *testing.T, size int, limit int64) *group {
	g := &group{t: t}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for range size {
		p := &port{Listener: must(net.Listen("tcp", "127.0.0.1:0"))(t), limit: limit}
		t.Cleanup(func() { p.Close() })
		g.ports, g.addresses = append(g.ports, p), append(g.addresses, p.Addr().String())
		running.Go(func() {
			for conn, err := p.Accept(); err == nil; conn, err = p.Accept() {
				running.Go(func() { p.relay(conn) })
			}
		})
	}
	return g
}

func (p *port) relay(dialler net.Conn) {
	defer dialler.Close()
	p.mu.Lock()
	if p.target == "" {
		p.mu.Unlock()
		return
	}
	listener, err := net.Dial("tcp", p.target)
	p.mu.Unlock()
	if err != nil {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.Copy(dialler, listener)
		dialler.Close()
	}()
	if p.limit == 0 {
		_, _ = io.Copy(listener, dialler)
	} else if _, err := io.CopyN(listener, dialler, p.limit); err == nil {
		p.mu.Lock()
		p.cuts++
		p.mu.Unlock()
	}
	listener.Close()
	<-done
}

func (p *port) lead(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// A backend takes itself off its port before it gives up its own address.
type backend struct {
	net.Listener
	port *port
}

func (b backend) Close() error {
	b.port.lead("")
	return b.Listener.Close()
}

// config returns the configuration for a new run of a peer.
func (g *group) config(id classic.ID) tcp.Config {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(g.t)
	g.ports[id].lead(listener.Addr().String())
	return tcp.Config{Peers: g.addresses, Self: id, Listener: backend{listener, g.ports[id]}, Logger: slog.New(slog.DiscardHandler)}
}

func (g *group) cuts() (n int) {
	for _, p := range g.ports {
		p.mu.Lock()
		n += p.cuts
		p.mu.Unlock()
	}
	return n
}

// closing returns a value that is closed at the end of the test.
func closing[T io.Closer](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(value, err)(t)
		t.Cleanup(func() { value.Close() })
		return value
	}
}
