package ensemble

import (
	"errors"
	"net"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Direction is one of the two ways in which bytes cross a Proxy.
type Direction int

// Outward is from the side that dialled, and Back is to it.
const (
	Outward Direction = iota
	Back
)

// pieceBytes is the most that a Proxy passes on at once.
const pieceBytes = 8 << 10

// A Proxy passes TCP connections on to one address, as a network that can be
// made to fail. Each failure returns the function that ends it, and failures
// may overlap.
type Proxy struct {
	// Addr is where to connect instead of the target.
	Addr string

	t      testing.TB
	target string
	tasks  sync.WaitGroup

	listener net.Listener
	refusals int

	mu      sync.Mutex
	changed *sync.Cond
	holds   [2]int
	delay   time.Duration
	pipes   map[*pipe]struct{}
	closed  bool
}

// A pipe is one connection through a Proxy.
type pipe struct{ dialler, target net.Conn }

// NewProxy starts a Proxy that lasts until the test ends.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p := &Proxy{Addr: ReserveAddr(t), t: t, target: target, pipes: map[*pipe]struct{}{}}
	p.changed = sync.NewCond(&p.mu)
	p.listen()
	t.Cleanup(func() {
		p.listener.Close()
		p.update(func() { p.closed = true })
		p.Drop()
		p.tasks.Wait()
	})
	return p
}

// Hold lets nothing pass in one direction, not even the end of a connection.
// What was sent meanwhile arrives afterwards, as TCP would send it again.
func (p *Proxy) Hold(d Direction) (release func()) {
	p.update(func() { p.holds[d]++ })
	return func() { p.update(func() { p.holds[d]-- }) }
}

// Slow makes each piece of up to 8 KiB take that much longer, in both directions.
func (p *Proxy) Slow(delay time.Duration) (restore func()) {
	p.update(func() { p.delay += delay })
	return func() { p.update(func() { p.delay -= delay }) }
}

// Refuse answers new connections as a machine does on which nothing listens.
func (p *Proxy) Refuse() (accept func()) {
	if p.refusals++; p.refusals == 1 {
		must(p.t, p.listener.Close())
	}
	return func() {
		if p.refusals--; p.refusals == 0 {
			p.listen()
		}
	}
}

// Drop closes the open connections, and loses what they were holding.
func (p *Proxy) Drop() {
	p.update(func() {
		for c := range p.pipes {
			p.remove(c)
		}
	})
}

func (p *Proxy) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

func (p *Proxy) remove(c *pipe) {
	c.dialler.Close()
	c.target.Close()
	delete(p.pipes, c)
}

func (p *Proxy) listen() {
	// A process that another test is starting has a copy of every socket until it
	// execs, and so can keep the port's last listener open for a moment.
	var listener net.Listener
	var err error
	Eventually(p.t, p.Addr+" is free", func() bool {
		listener, err = net.Listen("tcp", p.Addr)
		return !errors.Is(err, syscall.EADDRINUSE)
	})
	must(p.t, err)
	p.listener = listener
	p.tasks.Go(func() {
		for {
			dialler, err := listener.Accept()
			if err != nil {
				return
			}
			p.tasks.Go(func() { p.serve(dialler) })
		}
	})
}

func (p *Proxy) serve(dialler net.Conn) {
	target, err := net.DialTimeout("tcp", p.target, Patience)
	if err != nil {
		dialler.Close()
		return
	}
	c := &pipe{dialler, target}
	p.update(func() {
		if p.pipes[c] = struct{}{}; p.closed {
			p.remove(c)
		}
	})
	p.tasks.Go(func() { p.pump(c, Outward, dialler, target) })
	p.pump(c, Back, target, dialler)
}

func (p *Proxy) pump(c *pipe, d Direction, from, to net.Conn) {
	defer p.update(func() { p.remove(c) })
	piece := make([]byte, pieceBytes)
	for {
		n, readErr := from.Read(piece)
		time.Sleep(p.awaitPassage(c, d))
		if _, err := to.Write(piece[:n]); err != nil || readErr != nil {
			return
		}
	}
}

// awaitPassage waits until the way is free or c is gone, and returns the delay.
func (p *Proxy) awaitPassage(c *pipe, d Direction) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		if _, open := p.pipes[c]; !open || p.holds[d] == 0 {
			return p.delay
		}
		p.changed.Wait()
	}
}
