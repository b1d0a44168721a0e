package server

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/coordd/coordd/internal/socket"
	"github.com/coordd/coordd/session"
)

// lingerTimeout is how long a closing connection has to take its last bytes.
const lingerTimeout = time.Second

// wake has the writer write what there is.
func (o *outbox) wake() { signal(o.filled) }

// flush is wake, but saves the hand-over by writing the oldest piece here. Unless
// it may wait, that is as much as the socket takes at once, and with TLS nothing.
func (o *outbox) flush(mayWait bool) {
	if o.writing.TryLock() {
		// What an earlier flush has left may be any length, and is the writer's.
		more := len(o.unwritten) > 0 || o.writePiece(mayWait)
		if o.writing.Unlock(); !more {
			return
		}
	}
	o.wake()
}

// run is the writer. When ctx ends it writes what is left and closes the socket.
func (o *outbox) run(ctx context.Context) {
	// An error here or from Close means that the socket has failed already.
	context.AfterFunc(ctx, func() {
		_ = o.socket.SetWriteDeadline(time.Now().Add(lingerTimeout))
		o.wake()
	})
	for open := true; open; {
		<-o.filled
		if open = ctx.Err() == nil; !open {
			o.seal()
		}
		o.writing.Lock()
		for o.writePiece(true) {
		}
		o.writing.Unlock()
	}
	_ = o.socket.Close()
}

// writePiece goes on with the oldest piece, if any, and reports whether there is more to write.
func (o *outbox) writePiece(mayWait bool) (more bool) {
	if len(o.unwritten) == 0 && !o.takePiece() {
		return false
	}
	o.noteWritten(socket.TryWrite(o.socket, o.unwritten...))
	for len(o.unwritten) > 0 {
		if !mayWait {
			return true
		}
		n, err := o.socket.Write(o.unwritten[0][:min(len(o.unwritten[0]), 2*pieceBytes)])
		if err != nil {
			o.unwritten = nil
			o.discard(err)
			return false
		}
		o.noteWritten(n)
	}
	clear(o.parts[:])
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.current.encoded != nil {
		returnBuffer(o.current.encoded)
	}
	o.backlog.release(&o.current)
	if o.last.written = session.Instant(o.waitingSince.Load()); len(o.pieces) == 0 {
		o.waitingSince.Store(0)
	}
	return len(o.pieces) > 0
}

// takePiece makes the oldest piece the current one, if there is any.
func (o *outbox) takePiece() bool {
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
	o.mu.Unlock()
	if o.size()+next.bytes >= fullOutboxShares*leastShareBytes { // It may have been full.
		signal(o.progress)
	}

	o.traffic.countSent(int64(next.frames))
	if next.large != nil {
		o.parts = next.large.frame().Readdress(next.xid, next.zxid)
		o.unwritten = o.parts[:]
	} else {
		o.unwritten = append(o.parts[:0], *next.encoded)
	}
	return true
}

// noteWritten notes that the client has taken that many bytes. Even if that is
// none, it passes over empty parts, which no write would ever finish.
func (o *outbox) noteWritten(bytes int) {
	left := bytes
	for len(o.unwritten) > 0 && left >= len(o.unwritten[0]) {
		left, o.unwritten = left-len(o.unwritten[0]), o.unwritten[1:]
	}
	if left > 0 {
		o.unwritten[0] = o.unwritten[0][left:]
	}
	if bytes == 0 {
		return
	}
	if o.waitingSince.Store(int64(now())); o.full() {
		o.drained()
	}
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
func reset(raw net.Conn) {
	// An error means that the socket has failed already.
	if tcp, ok := raw.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = raw.Close()
}
