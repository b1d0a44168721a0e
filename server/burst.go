package server

import (
	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
)

const (
	// A burst ends after this many bytes of writes, or of replies to reads.
	burstBytes = 128 << 10
	// A connection with nothing else under way may propose this much without
	// queueing, so that others' floods do not hold up its pings.
	expressBytes = 1 << 10
)

// A burst is the requests that arrived together. They share one proposal, one
// hold of the read lock, and one write to the socket.
type burst struct {
	*conn
	// last is set by a request after which the connection closes.
	last bool

	// writer is who the client was when it sent writes.
	writer           *identity
	writes           []byte
	writeCount       int
	answered         int
	reading, parking bool
	proposal         []byte
}

func (b *burst) run() error {
	frame, err := b.frames.Next()
	if err != nil {
		return err
	}
	arrived, received := now(), int64(1)
	b.lastRequest.Store(int64(arrived))
	for err = b.take(frame); err == nil && b.canGoOn(); received++ {
		if frame, err = b.frames.Next(); err == nil {
			err = b.take(frame)
		}
	}
	if b.reading {
		b.server.replica.mu.RUnlock()
	}
	b.server.stats.received.Add(received)
	if b.answered > 0 {
		b.server.stats.recordLatency(now()-arrived, b.answered)
		b.out.flush()
	}
	if b.writeCount > 0 && err == nil {
		err = b.propose(arrived)
	}
	*b = burst{conn: b.conn, last: b.last, writes: reuse(b.writes), proposal: reuse(b.proposal)}
	return err
}

func reuse(buf []byte) []byte {
	if cap(buf) > burstBytes {
		return nil
	}
	return buf[:0]
}

func (b *burst) canGoOn() bool {
	return b.frames.Ready() && !b.last && len(b.writes) < burstBytes && b.out.size() < burstBytes &&
		(b.writer == nil || b.writer == b.identity.Load()) && (!b.parking || !b.pipeline.full())
}

func (b *burst) take(frame []byte) error {
	var header wire.Request
	if err := header.DecodeHeader(frame); err != nil {
		return err
	}
	if state.Logged(header.Opcode) {
		b.writer = b.identity.Load()
		writes := jute.Encoder(b.writes)
		jute.Bytes(&writes, &frame)
		b.writes, b.writeCount, b.last = writes.Buffer(), b.writeCount+1, header.Opcode == wire.OpCloseSession
		return nil
	}

	request := localRequest{frame: frame, refusal: b.screen(header.Opcode, frame), identity: b.identity.Load()}
	b.last = request.refusal != wire.OK
	// Once the pipeline is empty it stays so until this goroutine adds to it.
	if !b.reading || b.writeCount > 0 {
		if b.parking = b.pipeline.park(request, b.writeCount); b.parking {
			return nil
		}
		b.server.replica.mu.RLock()
		b.reading = true
	}
	b.answerLocally(request)
	b.answered++
	return nil
}

func (b *burst) propose(arrived session.Instant) error {
	b.proposal = b.appendRequests(b.proposal, b.writer, b.writes)
	b.lastRenewal.Store(int64(arrived))
	if wasIdle := b.pipeline.submit(b.writeCount, len(b.proposal), arrived); wasIdle && len(b.proposal) <= expressBytes {
		b.server.node.ProposeNow(b.proposal)
		return nil
	}
	return b.server.node.Propose(b.ctx, b.proposal)
}
