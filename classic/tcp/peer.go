package tcp

import (
	"net"
	"slices"
	"sync"

	"github.com/coordd/coordd/classic"
)

// A peer is what a node knows of one other.
type peer[M classic.Message] struct {
	node *Node[M]
	id   classic.ID
	// ready wakes the goroutine that sends to the peer, and redial the one that dials it.
	ready, redial chan struct{}
	// finished is closed once the machine will send nothing more.
	finished chan struct{}

	// reading is held for as long as a connection from the peer is read.
	reading sync.Mutex
	// received is the last Sequence to come from the incarnation receivedFrom.
	received, receivedFrom uint64

	mu sync.Mutex
	// incarnation is zero until we have met the peer.
	incarnation uint64
	// incoming is the newest connection from the peer.
	incoming net.Conn
	// backlog holds the frames not yet acknowledged, up to the one numbered sequence.
	backlog  []frame[M]
	sequence uint64
	// lost is set once the peer is taken to have crashed for good.
	lost bool
	// left is set once the peer has said that its machine has stopped.
	left bool
}

func newPeer[M classic.Message](node *Node[M], id classic.ID) *peer[M] {
	return &peer[M]{node: node, id: id, ready: make(chan struct{}, 1), redial: make(chan struct{}, 1), finished: make(chan struct{})}
}

// send never blocks: a dead peer must not hold up the machine.
func (p *peer[M]) send(number uint64, message M) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.backlog) == maxBacklog {
		p.backlog, p.lost = nil, !p.node.config.AllowRestarts
	}
	if !p.lost {
		p.sequence++
		p.backlog = append(p.backlog, frame[M]{Sequence: p.sequence, Number: number, Message: message})
	}
	wake(p.ready)
}

func (p *peer[M]) finish() { close(p.finished) }

// after returns the frames in the backlog that follow a sequence number.
func (p *peer[M]) after(sequence uint64) []frame[M] {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.backlog[p.countUpTo(sequence):])
}

// forget drops the frames up to a sequence number.
func (p *peer[M]) forget(sequence uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.backlog = p.backlog[p.countUpTo(sequence):]
}

func (p *peer[M]) countUpTo(sequence uint64) int {
	later := p.sequence - min(sequence, p.sequence)
	return len(p.backlog) - int(min(later, uint64(len(p.backlog))))
}

// meet reports whether this incarnation of the peer may take part.
func (p *peer[M]) meet(incarnation uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.incarnation == 0 || p.node.config.AllowRestarts {
		p.incarnation = incarnation
	}
	return p.incarnation == incarnation
}

func (p *peer[M]) isLost() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lost
}

func (p *peer[M]) leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.left = true
}

// isOwed reports whether the peer may yet need a frame of the backlog.
func (p *peer[M]) isOwed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.backlog) > 0 && !p.left
}

func wake(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
