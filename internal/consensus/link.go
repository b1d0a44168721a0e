package consensus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/socket"
)

const (
	maxGreetingBytes = 64 << 10
	// maxMessageBytes leaves room for a full batch topped up by the largest proposal.
	maxMessageBytes = MaxProposalBytes + 2*batchBytes
	flushBytes      = 256 << 10
)

// A link is one connection between two members. It is closed when the context
// that it was made with ends.
type link struct {
	conn    net.Conn // under any TLS, so that closing it never waits
	stream  net.Conn
	frames  *jute.FrameReader
	decoder jute.Codec
	release func() bool
	// peer is the other side's greeting.
	peer greeting

	sending sync.Mutex
	encoder jute.Codec
}

func newLink(ctx context.Context, conn, stream net.Conn) *link {
	return &link{
		conn: conn, stream: stream, frames: jute.NewFrameReader(stream, maxGreetingBytes),
		release: context.AfterFunc(ctx, func() { _ = conn.Close() }),
	}
}

func (l *link) close() {
	l.release()
	_ = l.conn.Close() // Nothing is lost that the protocol does not send again.
}

// A message codes one frame.
type message func(*jute.Codec)

func (kind messageKind) with(body message) message {
	return func(c *jute.Codec) {
		jute.Byte(c, &kind)
		body(c)
	}
}

// send writes frames with nothing else between them, in few system calls.
func (l *link) send(timeout time.Duration, messages ...message) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	for i, encode := range messages {
		start := l.encoder.BeginFrame()
		encode(&l.encoder)
		l.encoder.EndFrame(start)
		if buf := l.encoder.Buffer(); i == len(messages)-1 || len(buf) >= flushBytes {
			l.encoder = jute.Encoder(buf[:0])
			if err := l.stream.SetWriteDeadline(time.Now().Add(timeout)); err != nil {
				return err
			}
			if _, err := l.stream.Write(buf); err != nil {
				return err
			}
		}
	}
	return nil
}

// next waits for a frame, for ever if timeout is zero, and returns its decoder.
func (l *link) next(timeout time.Duration) (*jute.Codec, error) {
	if !l.frames.Ready() {
		var deadline time.Time
		if timeout > 0 {
			deadline = time.Now().Add(timeout)
		}
		if err := l.stream.SetReadDeadline(deadline); err != nil {
			return nil, err
		}
	}
	frame, err := l.frames.Next()
	l.decoder = jute.Decoder(frame)
	return &l.decoder, err
}

func (l *link) receive(timeout time.Duration, decode message) error {
	c, err := l.next(timeout)
	if err != nil {
		return err
	}
	decode(c)
	return c.Err()
}

// call sends a request and waits for its response.
func (l *link) call(timeout time.Duration, response message, request ...message) error {
	if err := l.send(timeout, request...); err != nil {
		return err
	}
	return l.receive(timeout, response)
}

// isOutage tells a failure of the network, or of a process, from a refusal.
func isOutage(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "remote error" && op.Op != "local error" // These are TLS alerts.
	}
	_, ofNetwork := errors.AsType[net.Error](err)
	return ofNetwork || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// dial opens a link to a member of this ensemble.
func (n *Node) dial(ctx context.Context, id raft.ServerID) (*link, error) {
	l, err := n.greet(ctx, n.locate(numberOf(id)), id)
	if err != nil {
		return nil, err
	}
	if l.peer.cluster != n.identity().Cluster || l.peer.from != id {
		l.close()
		if l.peer.cluster != "" && l.peer.cluster != n.identity().Cluster {
			return nil, errors.New("it belongs to another ensemble")
		}
		return nil, errors.New("it is new, or has lost its data, and has yet to join")
	}
	return l, nil
}

// probe asks whoever is at a member's address who it is.
func (n *Node) probe(ctx context.Context, number int64) (greeting, error) {
	l, err := n.greet(ctx, n.locate(number), "")
	if err != nil {
		return greeting{}, err
	}
	l.close()
	return l.peer, nil
}

func (n *Node) greet(ctx context.Context, m Member, to raft.ServerID) (*link, error) {
	dialing, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := n.cfg.Dial(dialing, m.Address)
	if err != nil {
		return nil, err
	}
	stream := socket.Quick(conn)
	if n.tls != nil {
		stream = tls.Client(stream, n.tls.Client(m.Address))
	}
	l, hello := newLink(ctx, conn, stream), n.greeting()
	hello.to = to
	if err = n.beginGreetings(l); err == nil {
		err = l.call(callTimeout, l.peer.code, hello.code)
	}
	if err == nil {
		err = l.finishGreetings()
	}
	if err == nil && numberOf(l.peer.from) != m.Number {
		err = fmt.Errorf("member %d answers at its address", numberOf(l.peer.from))
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

// welcome answers the greeting on an accepted link, and reports whether the
// link is to be used.
func (n *Node) welcome(l *link) (bool, error) {
	if err := n.beginGreetings(l); err != nil {
		return false, err
	}
	if err := l.receive(callTimeout, l.peer.code); err != nil {
		return false, err
	}
	self := n.greeting()
	if err := errors.Join(l.send(callTimeout, self.code), l.finishGreetings()); err != nil {
		return false, err
	}
	return self.cluster != "" && l.peer.cluster == self.cluster && l.peer.to == self.from, nil
}

func (n *Node) beginGreetings(l *link) error {
	if n.tls == nil && offLoopback(l.conn) {
		return ErrSecretRequired
	}
	// A TLS handshake both reads and writes, whichever call starts it.
	return l.conn.SetDeadline(time.Now().Add(callTimeout))
}

func (l *link) finishGreetings() error {
	if l.peer.oldest > newestProtocol || l.peer.newest < oldestProtocol {
		return fmt.Errorf("the peer speaks protocols %d to %d, and this build %d to %d",
			l.peer.oldest, l.peer.newest, oldestProtocol, newestProtocol)
	}
	l.frames.SetLimit(maxMessageBytes)
	return nil
}

func (n *Node) greeting() greeting {
	self := n.identity()
	return greeting{
		oldest: oldestProtocol, newest: newestProtocol, cluster: self.Cluster, from: self.ID,
		voters: n.configuredVoters(), bootstrap: self.Bootstrap, founders: seatsOf(self.Founders),
		caughtUp: n.caughtUp(),
	}
}

func (n *Node) locate(number int64) Member {
	return Member{Number: number, Address: n.addressOf(number)}
}

// addressOf prefers the configuration to the stored membership. That lets a
// member move, and lets each list itself as 0.0.0.0, as containers often do.
func (n *Node) addressOf(number int64) string {
	if m, ok := n.cfg.member(number); ok {
		return m.Address
	}
	for _, s := range n.seats() {
		if numberOf(s.id) == number {
			return s.address
		}
	}
	return ""
}
