package server

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
)

// lingerTimeout is how long a closing connection has to take its last bytes.
const lingerTimeout = time.Second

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

	o.traffic.countSent(int64(next.frames))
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
	if o.last.written = session.Instant(o.waitingSince.Load()); len(o.pieces) == 0 {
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
