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
	// A long write is made in pieces, to see whether the client is taking it.
	pieceBytes = 256 << 10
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

	// writing is held to take the buffer and write it.
	writing sync.Mutex

	mu     sync.Mutex
	buf    *[]byte
	frames int64
	// These two change under mu, and may be read without it.
	sealed atomic.Bool
	bytes  atomic.Int64 // len(*buf)
}

func (o *outbox) addReply(reply *wire.Reply) {
	if buf := o.lock(); buf != nil {
		*buf = reply.Append(*buf)
		o.unlock()
	}
}

func (o *outbox) addFrame(frame []byte) {
	if buf := o.lock(); buf != nil {
		*buf = append(*buf, frame...)
		o.unlock()
	}
}

// lock returns the buffer to add one frame to, or nil, unlocked, if there is none.
func (o *outbox) lock() *[]byte {
	o.mu.Lock()
	if o.size() > maxOutboxBytes {
		o.sealed.Store(true)
		o.fail(errSlowClient)
	}
	if o.sealed.Load() {
		o.mu.Unlock()
		return nil
	}
	if o.buf == nil {
		o.buf = borrowBuffer()
	}
	return o.buf
}

func (o *outbox) unlock() {
	o.frames++
	o.bytes.Store(int64(len(*o.buf)))
	o.mu.Unlock()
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
	if o.size() <= burstBytes/2 && o.writing.TryLock() {
		o.writeLocked()
	} else {
		o.wake()
	}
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
		o.writeLocked()
	}
	_ = o.socket.Close()
}

func (o *outbox) writeLocked() {
	defer o.writing.Unlock()
	o.mu.Lock()
	buf, frames, wasFull := o.buf, o.frames, o.full()
	o.buf, o.frames = nil, 0
	o.bytes.Store(0)
	o.mu.Unlock()
	if buf == nil {
		return
	}
	if wasFull {
		signal(o.progress)
	}
	o.stats.sent.Add(frames)
	defer returnBuffer(buf)
	for piece := range slices.Chunk(*buf, pieceBytes) {
		if _, err := o.socket.Write(piece); err != nil {
			o.abort(err)
			return
		}
		if o.full() {
			o.drained()
		}
	}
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
