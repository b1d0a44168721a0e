package server

import (
	"time"

	"github.com/coordd/coordd/internal/admin"
	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
)

const (
	// A burst ends when costly reads have kept Apply waiting for this long.
	burstDuration = time.Millisecond
	// A connection with nothing else under way may propose this much without
	// queueing, so that others' floods do not hold up its pings.
	expressBytes = 1 << 10
	// commandBytes is about what a command adds to the requests in it.
	commandBytes = 128
)

// A burst is the requests that arrived together. They share one proposal, one
// hold of the read lock, and one write to the socket.
type burst struct {
	*conn
	arrived session.Instant
	// A burst ends after share bytes of writes, or of replies to reads.
	share int
	// inIntake is set if others may be waiting for the burst's room.
	inIntake bool
	// enough is set by a request that ends the burst, and last by one after
	// which the connection closes.
	enough, last bool

	writes     *[]byte
	writeCount int
	// writer is who the client was when it sent the writes.
	writer *identity

	// reconfig is the last request, if it is one.
	reconfig []byte
	// costly is the last request, if it must be handled alone.
	costly []byte

	// answered counts the reads answered so far, under the read lock.
	answered int
	tally    admin.Tally
}

// run handles the first frame and those that came with it.
func (b *burst) run(frame []byte) (err error) {
	received := int64(1)
	for err = b.take(frame); err == nil && !b.enough && !b.last && b.frames.Ready(); received++ {
		if frame, err = b.frames.Next(); err == nil {
			err = b.take(frame)
		}
	}
	b.traffic.countReceived(received)
	if b.answered > 0 {
		b.server.replica.mu.RUnlock()
		b.recordAnswers()
		// A long write could wait for a client that is itself busy writing.
		b.out.flush(!b.inIntake && b.out.size() < largeReplyBytes)
	}
	if b.writeCount > 0 && err == nil {
		err = b.propose()
	}
	if b.reconfig != nil && err == nil {
		err = b.reconfigure(b.reconfig)
	}
	if b.costly != nil && err == nil {
		err = b.handleAlone(b.costly)
	}
	return err
}

// recordAnswers measures the reads that have been answered.
func (b *burst) recordAnswers() {
	latency := now() - b.arrived
	b.traffic.recordLatency(latency, b.answered)
	b.server.stats.latencies.Record(&b.tally, time.Duration(latency))
}

func (b *burst) take(frame []byte) error {
	var header wire.Request
	if err := header.DecodeHeader(frame); err != nil {
		return err
	}
	switch mayWrite := b.admitted && !b.readOnly; {
	case mayWrite && wire.MayRemoveSubtree(header.Opcode, frame), b.admitted && header.Opcode == wire.OpResumeWatches:
		b.costly, b.enough = frame, true
	case mayWrite && state.Logged(header.Opcode):
		b.takeWrite(frame)
		b.last = header.Opcode == wire.OpCloseSession
	case mayWrite && header.Opcode == wire.OpReconfig && b.server.cfg.Reconfig:
		b.reconfig, b.enough = frame, true
	default:
		b.takeLocal(header.Opcode, frame)
	}
	return nil
}

func (b *burst) takeWrite(frame []byte) {
	if b.writeCount++; b.writeCount == 1 {
		b.writes, b.writer = borrowBuffer(jute.PrefixBytes+len(frame)+b.frames.Buffered()), b.identity.Load()
	}
	writes := jute.Encoder(*b.writes)
	jute.Bytes(&writes, &frame)
	*b.writes = writes.Buffer()
	b.enough = len(*b.writes) >= b.share
}

func (b *burst) takeLocal(opcode wire.Opcode, frame []byte) {
	request := b.admit(opcode, frame)
	b.last = request.refusal != wire.OK
	// Once the pipeline is empty it stays so until this goroutine adds to it.
	if b.answered == 0 || b.writeCount > 0 {
		if parked, full := b.pipeline.park(request, b.writeCount); parked {
			// The writes of one proposal have one sender.
			b.enough = full || opcode == wire.OpAuth || opcode == wire.OpSASL
			return
		}
		b.server.replica.mu.RLock()
	}
	b.answerLocally(request)
	b.answered++
	b.tally.Add(opcode)
	b.enough = b.out.size() >= b.share || request.weight > 1 && now() > b.arrived.Add(burstDuration)
}

func (b *burst) propose() error {
	proposal := borrowBuffer(commandBytes + len(*b.writes))
	defer returnBuffer(proposal)
	*proposal = b.appendRequests(*proposal, b.writer, *b.writes)
	returnBuffer(b.writes)
	b.lastRenewal.Store(int64(b.arrived))
	if wasIdle := b.pipeline.submit(b.writeCount, len(*proposal), b.arrived); wasIdle && len(*proposal) <= expressBytes {
		b.server.node.ProposeNow(*proposal)
		return nil
	}
	return b.server.node.Propose(b.ctx, *proposal)
}
