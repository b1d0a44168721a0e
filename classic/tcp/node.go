package tcp

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coordd/coordd/classic"
)

var (
	// ErrClosed is returned by calls on a node that has been closed.
	ErrClosed = errors.New("the node is closed")
	// ErrRefused stops a node that a peer will not have in its group.
	ErrRefused = errors.New("refused")
)

// A Node runs one machine, and connects it to its peers. It is safe for
// concurrent use.
type Node[M classic.Message] struct {
	config      Config
	group       group
	incarnation uint64
	peers       []*peer[M]
	inbox       chan classic.Event[M]
	calls       chan func()
	// welcomes gets one value for each peer, the first time that it accepts us.
	welcomes chan struct{}
	// joined is set once a refusal is more likely the other side's fault than ours.
	joined atomic.Bool

	// running ends when the machine is to stop. connected lasts a little
	// longer, so that the machine's last messages get out.
	running, connected context.Context
	stop               context.CancelCauseFunc
	done               chan struct{}

	// The rest belongs to the goroutine that steps the machine.
	machine classic.Machine[M]
	observe func(classic.Event[M])
	began   time.Time
	sent    uint64
	out     classic.Output[M]
	toSelf  []classic.Event[M]
	timers  map[classic.Timer]time.Time
}

// Start runs a machine, which must have been made for config.Place(). It does
// not wait for the peers.
//
// observe, if not nil, is called with each event before the event takes
// effect. It holds up the machine, so it must be quick and must not call the node.
func Start[M classic.Message](config Config, machine classic.Machine[M], observe func(classic.Event[M])) (*Node[M], error) {
	if err := config.listen(); err != nil {
		return nil, err
	}
	return start(config, machine, observe), nil
}

// start takes a configuration that is listening.
func start[M classic.Message](config Config, machine classic.Machine[M], observe func(classic.Event[M])) *Node[M] {
	config.Logger = cmp.Or(config.Logger, slog.Default()).With("self", config.Self)
	n := &Node[M]{
		config:      config,
		group:       group{protocolVersion, reflect.TypeFor[M]().String(), len(config.Peers), config.AllowRestarts},
		incarnation: rand.Uint64() | 1,
		peers:       make([]*peer[M], len(config.Peers)),
		inbox:       make(chan classic.Event[M], 1024),
		calls:       make(chan func()),
		welcomes:    make(chan struct{}, len(config.Peers)),
		done:        make(chan struct{}),
		machine:     machine, observe: observe, began: time.Now(), timers: map[classic.Timer]time.Time{},
	}
	for id := range config.Place().Others() {
		n.peers[id] = newPeer(n, id)
	}
	var disconnect context.CancelFunc
	n.running, n.stop = context.WithCancelCause(context.Background())
	n.connected, disconnect = context.WithCancel(context.Background())
	go n.live(disconnect)
	return n
}

// Do takes one step of the machine, such as a call of its Multicast. It waits
// until the machine has started. If it returns an error the step was not taken.
func (n *Node[M]) Do(ctx context.Context, step func(*classic.Output[M])) error {
	taken := make(chan struct{})
	select {
	case n.calls <- func() { n.step(step); close(taken) }:
		<-taken
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-n.running.Done():
		return n.Err()
	}
}

// Done is closed when the node stops, after which Err says why.
func (n *Node[M]) Done() <-chan struct{} { return n.running.Done() }

// Err returns nil while the node runs, and then why it stopped.
func (n *Node[M]) Err() error { return context.Cause(n.running) }

// Close stops the machine, which to its peers is a crash, and waits up to a
// second for them to take what it had sent. It returns the fault, if one had
// already stopped the node.
func (n *Node[M]) Close() error {
	n.stop(ErrClosed)
	<-n.done
	if err := n.Err(); !errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

// live starts and ends all of the node's goroutines.
func (n *Node[M]) live(disconnect context.CancelFunc) {
	defer close(n.done)
	var senders, receivers sync.WaitGroup
	receivers.Go(func() { n.accept(&receivers) })
	for id := range n.config.Place().Others() {
		senders.Go(n.peers[id].keepConnected)
	}
	if n.config.AllowRestarts || n.meetAll() {
		n.run()
	}
	for id := range n.config.Place().Others() {
		n.peers[id].finish()
	}
	impatience := time.AfterFunc(flushTimeout, disconnect)
	senders.Wait()
	impatience.Stop()
	disconnect()
	n.config.Listener.Close()
	receivers.Wait()
}

func (n *Node[M]) meetAll() bool {
	for range len(n.peers) - 1 {
		select {
		case <-n.welcomes:
		case <-n.running.Done():
			return false
		}
	}
	n.joined.Store(true)
	return true
}

func (n *Node[M]) run() {
	n.step(n.machine.Start)
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for n.running.Err() == nil {
		timer, due := n.nextTimer()
		if due.IsZero() {
			alarm.Stop()
		} else {
			alarm.Reset(time.Until(due))
		}
		select {
		case received := <-n.inbox:
			n.step(n.receive(received))
		case <-alarm.C:
			delete(n.timers, timer)
			n.step(func(out *classic.Output[M]) { n.machine.Timeout(timer, out) })
		case call := <-n.calls:
			call()
		case <-n.running.Done():
		}
	}
}

func (n *Node[M]) nextTimer() (next classic.Timer, due time.Time) {
	for timer, at := range n.timers {
		if due.IsZero() || at.Before(due) {
			next, due = timer, at
		}
	}
	return next, due
}

func (n *Node[M]) receive(received classic.Event[M]) func(*classic.Output[M]) {
	return func(out *classic.Output[M]) {
		n.report(received)
		n.machine.Receive(received.Peer, received.Message, out)
	}
}

// step takes a step, and then one for each message that the machine sends itself.
func (n *Node[M]) step(step func(*classic.Output[M])) {
	for {
		n.out.Reset()
		step(&n.out)
		for _, event := range n.out.Events {
			n.carryOut(event)
		}
		for _, alarm := range n.out.Alarms {
			n.timers[alarm.Timer] = time.Now().Add(alarm.After)
		}
		if len(n.toSelf) == 0 {
			return
		}
		step, n.toSelf = n.receive(n.toSelf[0]), slices.Delete(n.toSelf, 0, 1)
	}
}

func (n *Node[M]) carryOut(event classic.Event[M]) {
	if event.Kind != classic.Sent {
		n.report(event)
		return
	}
	n.sent++
	event.Number = n.sent
	n.report(event)
	if event.Peer == n.config.Self {
		event.Kind = classic.Received
		n.toSelf = append(n.toSelf, event)
	} else {
		n.peers[event.Peer].send(event.Number, event.Message)
	}
}

func (n *Node[M]) report(event classic.Event[M]) {
	if n.observe != nil {
		event.At, event.Node = time.Since(n.began), n.config.Self
		n.observe(event)
	}
}
