// Package wiretest is a bare protocol client for tests. Unlike a real client
// it does nothing by itself: it does not ping, reconnect, retry or check what
// it sends, and it shows replies and events in the order they arrived.
package wiretest

import (
	"bytes"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/wire"
)

// patience bounds every wait, so that a silent server fails a test.
const patience = 30 * time.Second

// A Conn is one connection. It is not safe for concurrent use.
type Conn struct {
	net.Conn
	// Handshake is the server's answer to the connect request.
	Handshake wire.Handshake
	// Events collects the events that Receive passes on its way to a reply.
	Events []wire.Event

	frames     *jute.FrameReader
	lastXid    int32
	unanswered []sent
	scratch    []byte
}

type sent struct {
	xid    int32
	opcode wire.Opcode
}

// Open connects with a new session.
func Open(address string, timeout time.Duration) (*Conn, error) {
	return Dial(address, wire.ConnectRequest{Handshake: wire.Handshake{
		TimeoutMillis: int32(timeout.Milliseconds()),
		Password:      make([]byte, wire.PasswordBytes),
	}})
}

// Dial connects with the given request. An answer of "expired" is no error:
// it leaves Handshake.Session zero.
func Dial(address string, request wire.ConnectRequest) (*Conn, error) {
	socket, err := net.DialTimeout("tcp", address, patience)
	if err != nil {
		return nil, err
	}
	return Over(socket, request)
}

// Over is Dial on a connection that is open already. It closes it on failure.
func Over(socket net.Conn, request wire.ConnectRequest) (_ *Conn, err error) {
	c := &Conn{Conn: socket, frames: jute.NewFrameReader(socket, math.MaxInt32)}
	var frame []byte
	if err = c.write(request.Append(nil)); err == nil {
		frame, err = c.read()
	}
	if err == nil {
		err = c.Handshake.Decode(frame)
	}
	if err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("handshake with %s: %w", socket.RemoteAddr(), err)
	}
	return c, nil
}

// Send writes requests in one piece, numbering those that have no Xid.
func (c *Conn) Send(requests ...wire.Request) error {
	c.scratch = c.scratch[:0]
	for _, r := range requests {
		if r.Opcode == wire.OpPing {
			r.Xid = wire.XidPing
		} else if r.Xid == 0 {
			c.lastXid++
			r.Xid = c.lastXid
		}
		c.scratch = r.Append(c.scratch)
		c.unanswered = append(c.unanswered, sent{r.Xid, r.Opcode})
	}
	return c.write(c.scratch)
}

// SendFrame writes any bytes as a frame, and expects a reply to the xid and
// opcode with which they begin.
func (c *Conn) SendFrame(contents []byte) error {
	var r wire.Request
	if r.DecodeHeader(contents) == nil {
		c.unanswered = append(c.unanswered, sent{r.Xid, r.Opcode})
	}
	encoder := jute.Encoder(nil)
	jute.Bytes(&encoder, &contents)
	return c.write(encoder.Buffer())
}

// Receive returns the next reply, which must answer the oldest open request.
func (c *Conn) Receive() (wire.Reply, error) {
	for {
		frame, err := c.read()
		if err != nil {
			return wire.Reply{}, err
		}
		if !wire.IsEvent(frame) {
			return c.decodeReply(frame)
		}
		var event wire.Event
		if err := event.Decode(frame); err != nil {
			return wire.Reply{}, fmt.Errorf("event %x: %w", frame, err)
		}
		c.Events = append(c.Events, event)
	}
}

// Call sends one request and waits for its reply.
func (c *Conn) Call(request wire.Request) (wire.Reply, error) {
	if err := c.Send(request); err != nil {
		return wire.Reply{}, err
	}
	return c.Receive()
}

func (c *Conn) decodeReply(frame []byte) (reply wire.Reply, err error) {
	if len(c.unanswered) == 0 {
		return reply, fmt.Errorf("reply %x answers nothing", frame)
	}
	oldest := c.unanswered[0]
	c.unanswered = c.unanswered[1:]
	err = reply.Decode(frame, oldest.opcode)
	switch c.scratch = reply.Append(c.scratch[:0]); {
	case err != nil:
		return reply, fmt.Errorf("reply %x to opcode %d: %w", frame, oldest.opcode, err)
	case reply.Xid != oldest.xid:
		return reply, fmt.Errorf("reply has xid %d, want %d", reply.Xid, oldest.xid)
	case len(c.scratch) != jute.PrefixBytes+len(frame):
		return reply, fmt.Errorf("reply %x to opcode %d has bytes left over", frame, oldest.opcode)
	}
	return reply, nil
}

func (c *Conn) write(buf []byte) error {
	if err := c.SetWriteDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := c.Write(buf)
	return err
}

func (c *Conn) read() ([]byte, error) {
	if !c.frames.Ready() {
		if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
			return nil, err
		}
	}
	frame, err := c.frames.Next()
	return bytes.Clone(frame), err
}
