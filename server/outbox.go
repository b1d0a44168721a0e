package server

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
)

const (
	// A connection is not read while this much waits to be written.
	fullOutboxBytes = 1 << 20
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

var errSlowClient = errors.New("the client is not reading")

// An outbox holds what a connection has yet to write. Adding to it never blocks.
type outbox struct {
	socket net.Conn
	stats  *stats
	fail   func(error)
	// drained is called when the client has taken a piece while the outbox is
	// full. Its pings go unread then, so that is its only sign of life.
	drained func() session.Instant
	// filled wakes the writer, and progress the connection's reader.
	filled, progress chan struct{}

	// writing is held to take a piece and write it.
	writing sync.Mutex

	mu     sync.Mutex
	pieces []piece
	// These two change under mu, and may be read without it.
	sealed atomic.Bool
	bytes  atomic.Int64
}

// A piece is some encoded frames, or else one large reply. That only points at
// data which never changes, so adding it costs little time under the replica's
// lock, and little memory while it waits.
type piece struct {
	encoded       *[]byte
	reply         *wire.Reply
	frames, bytes int
}

func (o *outbox) addReply(reply *wire.Reply) {
	if !o.lock() {
		return
	}
	defer o.mu.Unlock()
	if size := reply.ReadBytes(); size >= largeReplyBytes {
		o.pieces = append(o.pieces, piece{reply: new(*reply), frames: 1, bytes: size})
		o.bytes.Add(int64(size))
		return
	}
	last := o.openPiece()
	o.extend(last, reply.Append(*last.encoded))
}

func (o *outbox) addFrame(frame []byte) {
	if o.lock() {
		defer o.mu.Unlock()
		last := o.openPiece()
		o.extend(last, append(*last.encoded, frame...))
	}
}

// lock reports false, and leaves mu unlocked, if nothing may be added.
func (o *outbox) lock() bool {
	o.mu.Lock()
	if o.size() > maxOutboxBytes {
		o.sealed.Store(true)
		o.fail(errSlowClient)
	}
	if o.sealed.Load() {
		o.mu.Unlock()
		return false
	}
	return true
}

func (o *outbox) openPiece() *piece {
	if last := len(o.pieces) - 1; last < 0 || o.pieces[last].reply != nil || o.pieces[last].bytes >= pieceBytes {
		o.pieces = append(o.pieces, piece{encoded: borrowBuffer()})
	}
	return &o.pieces[len(o.pieces)-1]
}

// extend notes that a piece has grown by one frame.
func (o *outbox) extend(p *piece, encoded []byte) {
	o.bytes.Add(int64(len(encoded) - p.bytes))
	*p.encoded, p.frames, p.bytes = encoded, p.frames+1, len(encoded)
}

func (o *outbox) size() int  { return int(o.bytes.Load()) }
func (o *outbox) full() bool { return o.size() >= fullOutboxBytes }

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
	next, wasFull := o.pieces[0], o.full()
	o.pieces = slices.Delete(o.pieces, 0, 1)
	o.bytes.Add(-int64(next.bytes))
	more = len(o.pieces) > 0
	o.mu.Unlock()
	if wasFull {
		signal(o.progress)
	}

	if next.reply != nil {
		next.encoded = borrowBuffer()
		*next.encoded = next.reply.Append(*next.encoded)
	}
	defer returnBuffer(next.encoded)
	o.stats.sent.Add(int64(next.frames))
	for chunk := range slices.Chunk(*next.encoded, 2*pieceBytes) {
		if _, err := o.socket.Write(chunk); err != nil {
			o.abort(err)
			return false
		}
		if o.full() {
			o.drained()
		}
	}
	return more
}

// abort closes the socket at once, since nothing may follow part of a frame.
func (o *outbox) abort(err error) {
	if socket, ok := o.socket.(*net.TCPConn); ok {
		// Otherwise a slow client hears of it only after all that the kernel holds.
		_ = socket.SetLinger(0)
	}
	_ = o.socket.Close()
	o.fail(err)
}
