package server

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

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
	// lingerTimeout is how long a closing connection has to take its last bytes.
	lingerTimeout = time.Second
)

var errSlowClient = fmt.Errorf("%w: the client is not reading its replies and events", errOverload)

// An outbox holds what a connection has yet to write. Adding to it never blocks.
type outbox struct {
	socket net.Conn
	// raw is the socket without any TLS, whose own Close can wait for the client.
	raw     net.Conn
	stats   *stats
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

	mu     sync.Mutex
	pieces []piece
	// current is the piece being written, while the backlog counts it.
	current piece
	// usualBytes follows the size of recent pieces.
	usualBytes int
	// These change under mu, and may be read without it.
	sealed atomic.Bool
	bytes  atomic.Int64
	// waitingSince is when the client last took something or had nothing to
	// take. It is zero while that is so.
	waitingSince atomic.Int64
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

// seal makes the outbox ignore all that is added from now on.
func (o *outbox) seal() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sealed.Store(true)
}

// wake has the writer write what there is.
func (o *outbox) wake() { signal(o.filled) }

// flush is wake for the connection's reader, which saves the hand-over by doing
// a short write itself. A long one is left to the writer, in case the client
// is itself busy writing.
func (o *outbox) flush() {
	if o.size() < largeReplyBytes && o.writing.TryLock() {
		more := o.writePiece()
		if o.writing.Unlock(); !more {
			return
		}
	}
	o.wake()
}

// run is the writer. When ctx ends it writes what is left and closes the socket.
func (o *outbox) run(ctx context.Context) {
	// An error here or from Close means that the socket has failed already.
	context.AfterFunc(ctx, func() { _ = o.socket.SetWriteDeadline(time.Now().Add(lingerTimeout)) })
	for open := true; open; {
		select {
		case <-o.filled:
		case <-ctx.Done():
			o.seal()
			open = false
		}
		o.writing.Lock()
		for o.writePiece() {
		}
		o.writing.Unlock()
	}
	_ = o.socket.Close()
}

// writePiece writes the oldest piece, if any, and reports whether more were waiting.
func (o *outbox) writePiece() (more bool) {
	o.mu.Lock()
	if len(o.pieces) == 0 {
		o.mu.Unlock()
		return false
	}
	next := o.pieces[0]
	o.current, o.pieces = next, slices.Delete(o.pieces, 0, 1)
	o.bytes.Add(-int64(next.bytes))
	if next.large == nil {
		o.usualBytes = max(next.bytes, o.usualBytes/2)
	}
	more = len(o.pieces) > 0
	o.mu.Unlock()
	if o.size()+next.bytes >= fullOutboxShares*leastShareBytes { // It may have been full.
		signal(o.progress)
	}

	o.stats.sent.Add(int64(next.frames))
	var err error
	if next.large != nil {
		head, rest := wire.Readdress(next.large.frame(), next.xid, next.zxid)
		if err = o.write(head); err == nil {
			err = o.write(rest)
		}
	} else {
		err = o.write(*next.encoded)
		returnBuffer(next.encoded)
	}
	if err != nil {
		o.discard(err)
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.backlog.release(&o.current)
	if len(o.pieces) == 0 {
		o.waitingSince.Store(0)
	}
	return more
}

func (o *outbox) write(data []byte) error {
	for chunk := range slices.Chunk(data, 2*pieceBytes) {
		if _, err := o.socket.Write(chunk); err != nil {
			return err
		}
		if o.waitingSince.Store(int64(now())); o.full() {
			o.drained()
		}
	}
	return nil
}

// discard drops all that is unwritten, and so has to close the socket at once.
func (o *outbox) discard(cause error) {
	o.fail(cause)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sealed.Store(true)
	// Closing comes first, since the client must not see what follows a gap.
	reset(o.raw)
	o.backlog.release(&o.current)
	for i := range o.pieces {
		o.backlog.release(&o.pieces[i])
	}
	o.pieces = nil
	o.bytes.Store(0)
	o.waitingSince.Store(0)
}

// reset closes a socket without waiting for its peer. After an ordinary close,
// a slow client would hear of it only after all that the kernel holds.
func reset(socket net.Conn) {
	// An error means that the socket has failed already.
	if tcp, ok := socket.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = socket.Close()
}
