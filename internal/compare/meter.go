package compare

import (
	"context"
	"encoding/binary"
	"net"
	"sync/atomic"
	"time"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/wire"
)

// A meter counts what crosses the links of an ensemble, at the end that dialled.
type meter struct {
	// pings includes their replies, which replies does not.
	requests, replies, events, pings atomic.Int64
	replication                      atomic.Int64
}

// traffic is a reading of a meter, or the difference of two.
type traffic struct{ requests, replies, events, pings, replication int64 }

func (m *meter) since(t traffic) traffic {
	return traffic{
		m.requests.Load() - t.requests, m.replies.Load() - t.replies, m.events.Load() - t.events,
		m.pings.Load() - t.pings, m.replication.Load() - t.replication,
	}
}

func (t traffic) work() int64 { return t.requests + t.replies + t.events }

// settle waits until the clients have fallen quiet, and takes a reading. It
// counts polls, since a pause of the whole process would look like quiet too.
func (m *meter) settle(ctx context.Context) (t traffic) {
	// A request whose connection broke is never answered.
	const whenAnswered, regardless = 10, 1000
	for still := 0; ctx.Err() == nil && still < regardless && (still < whenAnswered || t.requests > t.replies); still++ {
		time.Sleep(2 * time.Millisecond)
		before := t
		if t = m.since(traffic{}); t.work() != before.work() {
			still = 0
		}
	}
	return t
}

// clientLink counts each frame of ZooKeeper's protocol as a message.
func (m *meter) clientLink(conn net.Conn) net.Conn {
	sorted := func(other *atomic.Int64) func([]byte) {
		return eachFrame(func(frame []byte) {
			var xid int32
			header := jute.Decoder(frame)
			switch jute.Int(&header, &xid); xid {
			case wire.XidPing:
				m.pings.Add(1)
			case wire.XidEvent:
				m.events.Add(1)
			default:
				other.Add(1)
			}
		})
	}
	return &tappedConn{conn, sorted(&m.requests), sorted(&m.replies)}
}

// memberLink counts writes on the way out, since an append is one write of
// several frames. Each answer is one frame.
func (m *meter) memberLink(conn net.Conn) net.Conn {
	add := func([]byte) { m.replication.Add(1) }
	return &tappedConn{conn, add, eachFrame(add)}
}

// eachFrame returns a function that takes a stream in pieces of any size.
func eachFrame(found func(frame []byte)) func(piece []byte) {
	var unread []byte
	return func(piece []byte) {
		for unread = append(unread, piece...); len(unread) >= jute.PrefixBytes; {
			end := jute.PrefixBytes + int(binary.BigEndian.Uint32(unread))
			if len(unread) < end {
				return
			}
			found(unread[jute.PrefixBytes:end])
			unread = unread[end:]
		}
	}
}

type tappedConn struct {
	net.Conn
	writing, read func([]byte)
}

func (c *tappedConn) Write(p []byte) (int, error) {
	c.writing(p)
	return c.Conn.Write(p)
}

func (c *tappedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.read(p[:n])
	return n, err
}
