package servertest

import (
	"context"
	"net"
	"slices"
	"sync"
	"syscall"
)

// Isolate cuts a member off from the other members. Its clients still reach it.
func (e *Ensemble) Isolate(member int) {
	e.network.mu.Lock()
	defer e.network.mu.Unlock()
	e.network.cutOff = append(e.network.cutOff, member)
	for l := range e.network.links {
		if l.from == member || l.to == member {
			_ = l.Conn.Close() // Its owner sees the failure.
		}
	}
}

// Heal ends all isolation.
func (e *Ensemble) Heal() {
	e.network.mu.Lock()
	defer e.network.mu.Unlock()
	e.network.cutOff = nil
}

// network keeps track of the links between members.
type network struct {
	mu     sync.Mutex
	cutOff []int
	links  map[*link]struct{}
}

func (n *network) isolated(member int) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Contains(n.cutOff, member)
}

type link struct {
	net.Conn
	network  *network
	from, to int
}

func (l *link) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	delete(l.network.links, l)
	return l.Conn.Close()
}

func (e *Ensemble) dial(ctx context.Context, from int, address string) (net.Conn, error) {
	to := slices.IndexFunc(e.members, func(m *member) bool { return m.peers.address() == address })
	if to < 0 {
		return nil, syscall.EHOSTUNREACH
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	n := &e.network
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case slices.Contains(n.cutOff, from) || slices.Contains(n.cutOff, to):
		err = syscall.EHOSTUNREACH
	case e.members[to].peers.listening() == nil:
		err = syscall.ECONNREFUSED
	default:
		l := &link{conn, n, from, to}
		if n.links == nil {
			n.links = map[*link]struct{}{}
		}
		n.links[l] = struct{}{}
		return l, nil
	}
	_ = conn.Close()
	return nil, err
}
