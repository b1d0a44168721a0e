package compare

import (
	"context"
	"net"
	"slices"
	"sync"
	"syscall"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/client"
)

// A peer is one life of a client in a group.
type peer struct {
	group *group
	id    classic.ID
	ctx   context.Context
	stop  context.CancelFunc

	// The group's mutex guards these two.
	crashed bool
	// holding is the context of the grant under which the peer has entered.
	holding context.Context

	mu        sync.Mutex
	reachable []string
	conn      net.Conn
}

// A role is what a peer does in a session. When it returns, the peer opens
// another and plays it again.
type role func(context.Context, *peer, *client.Client) error

func (g *group) start(id classic.ID) {
	p, play := &peer{group: g, id: id, reachable: g.ensemble.Addrs()}, g.role(id)
	p.ctx, p.stop = context.WithCancel(g.ctx)
	g.mu.Lock()
	g.peers[id] = p
	g.mu.Unlock()
	g.running.Go(func() {
		for p.ctx.Err() == nil {
			// Faults cause errors. What counts is whether the peer gets on.
			_ = client.Run(p.ctx, g.ensemble.ConnectString(), func(ctx context.Context, c *client.Client) error {
				return play(ctx, p, c)
			}, client.WithSessionTimeout(g.sessionTimeout), client.WithDialer(p.dial))
		}
	})
}

func (p *peer) dial(ctx context.Context, address string) (net.Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.reachable, address) {
		return nil, syscall.EHOSTUNREACH
	}
	// Even a stopped member's port accepts. So an error is this machine's, such
	// as a lack of file descriptors, and must not pass for a stall.
	conn, err := new(net.Dialer).DialContext(context.WithoutCancel(ctx), "tcp", address)
	if err != nil {
		p.group.fail(err)
		return nil, err
	}
	p.conn = conn
	return p.group.clientLink(conn), nil
}

// confine cuts the peer off from all but the given members.
func (p *peer) confine(addresses []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reachable = addresses; p.conn != nil && !slices.Contains(addresses, p.conn.RemoteAddr().String()) {
		p.conn.Close()
	}
}

// report adds an event to the trace. A crashed peer has only a restart to report.
func (p *peer) report(kind classic.EventKind, other classic.ID) {
	p.group.mu.Lock()
	defer p.group.mu.Unlock()
	if !p.crashed || kind == classic.Restarted {
		p.group.record(p.id, kind, other)
	}
}

// A grant is what the comparison needs of a recipes.Grant.
type grant interface {
	Context() context.Context
	Release(context.Context) error
}

// use holds a grant until work returns or the grant's context ends, as the
// recipes ask of their users. It reports whether that was soon enough to enter.
func (p *peer) use(ctx context.Context, granted grant, work func(context.Context)) (entered bool) {
	g, held := p.group, granted.Context()
	g.mu.Lock()
	// A holder that has been told to stop may not have been scheduled since.
	for _, other := range g.peers {
		if other != nil && other.holding != nil && other.holding.Err() != nil {
			other.leave()
		}
	}
	if entered = !p.crashed && held.Err() == nil; entered {
		p.holding = held
		g.record(p.id, classic.Entered, 0)
	}
	g.mu.Unlock()

	working, cancel := context.WithCancel(held)
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	work(working)

	g.mu.Lock()
	p.leave()
	g.mu.Unlock()
	_ = granted.Release(ctx) // A grant that was lost has ended all the same.
	return entered
}

// leave needs the group's mutex.
func (p *peer) leave() {
	if p.holding != nil {
		p.holding = nil
		p.group.record(p.id, classic.Exited, 0)
	}
}

func await(ctx context.Context, signal <-chan struct{}) {
	select {
	case <-signal:
	case <-ctx.Done():
	}
}
