package server

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

const (
	// A connection is not read while this many times its share waits to be written.
	fullOutboxShares = 8
	// Events, and answers to what was already read, still arrive then. Past
	// this the connection is closed, since skipping one would hide it for good.
	maxOutboxBytes = 160 << 20
	// Output is held and written in pieces of about this size, so that a backlog
	// is never copied, and so as to see whether the client is taking it.
	pieceBytes = 256 << 10
	// A reply with this much in it is encoded only when its turn comes.
	largeReplyBytes = 64 << 10
)

var errSlowClient = fmt.Errorf("%w: the client is not reading its replies and events", errOverload)

// An outbox holds what a connection has yet to write. Adding to it never blocks.
type outbox struct {
	socket net.Conn
	// raw is the socket without any TLS, whose own Close can wait for the client.
	raw     net.Conn
	traffic *traffic
	backlog *backlog
	share   *atomic.Int64
	fail    func(error)
	// drained is called when the client has taken a piece while the outbox is
	// full. Its pings go unread then, so that is its only sign of life.
	drained func() session.Instant
	// filled wakes the writer, and progress the connection's reader.
	filled, progress chan struct{}

	// writing is held to take a piece and write it.
	writing sync.Mutex
	// unwritten is what is left of the current piece, in the memory of parts.
	unwritten [][]byte
	parts     wire.LargeFrame

	mu     sync.Mutex
	pieces []piece
	// current is the piece being written, while the backlog counts it.
	current piece
	last    replyMark
	// usualBytes follows the size of recent pieces.
	usualBytes int
	// These change under mu, and may be read without it.
	sealed atomic.Bool
	bytes  atomic.Int64
	// waitingSince is when the client last took something or had nothing to
	// take. It is zero while that is so.
	waitingSince atomic.Int64
}

// A replyMark is what monitoring shows of a connection's last reply.
type replyMark struct {
	opcode wire.Opcode
	// xid and zxid pass over replies that have special ones.
	xid     int32
	zxid    znode.Zxid
	written session.Instant
}

func (o *outbox) lastReply() replyMark {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.last
}

// A piece is some encoded frames, or else one large reply.
type piece struct {
	encoded *[]byte
	// charged is the size of encoded's memory.
	charged int

	large *largeReply
	xid   int32
	zxid  znode.Zxid

	frames, bytes int
}

func (o *outbox) addReply(reply *wire.Reply) {
	if !o.lock() {
		return
	}
	if o.last.opcode, o.last.zxid = reply.Opcode, max(o.last.zxid, reply.Zxid); reply.Xid >= 0 {
		o.last.xid = reply.Xid
	}
	if size := reply.ReadBytes(); size >= largeReplyBytes {
		o.push(piece{large: o.backlog.hold(reply, size), xid: reply.Xid, zxid: reply.Zxid, frames: 1, bytes: size})
		o.bytes.Add(int64(size))
	} else {
		last := o.openPiece()
		o.extend(last, reply.Append(*last.encoded))
	}
	o.unlock()
}

func (o *outbox) addFrame(frame []byte) {
	if o.lock() {
		last := o.openPiece()
		o.extend(last, append(*last.encoded, frame...))
		o.unlock()
	}
}

// lock reports false, and leaves mu unlocked, if nothing may be added.
func (o *outbox) lock() bool {
	if o.size() > maxOutboxBytes {
		o.discard(errSlowClient)
	}
	o.mu.Lock()
	if o.sealed.Load() {
		o.mu.Unlock()
		return false
	}
	return true
}

func (o *outbox) unlock() {
	o.mu.Unlock()
	if o.backlog.over() {
		o.backlog.shed()
	}
}

func (o *outbox) push(p piece) {
	if o.pieces = append(o.pieces, p); o.waitingSince.Load() == 0 {
		o.waitingSince.Store(int64(now()))
	}
}

func (o *outbox) openPiece() *piece {
	if last := len(o.pieces) - 1; last < 0 || o.pieces[last].large != nil || o.pieces[last].bytes >= pieceBytes {
		o.push(piece{encoded: borrowBuffer(o.usualBytes)})
	}
	return &o.pieces[len(o.pieces)-1]
}

// extend notes that a piece has grown by one frame.
func (o *outbox) extend(p *piece, encoded []byte) {
	o.bytes.Add(int64(len(encoded) - p.bytes))
	if cap(encoded) != p.charged {
		o.backlog.bytes.Add(int64(cap(encoded) - p.charged))
	}
	*p.encoded, p.frames, p.bytes, p.charged = encoded, p.frames+1, len(encoded), cap(encoded)
}

func (o *outbox) size() int  { return int(o.bytes.Load()) }
func (o *outbox) full() bool { return o.bytes.Load() >= fullOutboxShares*o.share.Load() }

// unread is size, with the piece that is being written.
func (o *outbox) unread() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.size() + o.current.bytes
}

// seal makes the outbox ignore all that is added from now on.
func (o *outbox) seal() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sealed.Store(true)
}
