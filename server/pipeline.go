package server

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/coordd/coordd/internal/admin"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
)

const (
	// A connection is not read while it has this much awaiting answers.
	maxPipelineBytes = 1 << 20
	// Parked reads are answered all at once, inside Apply, so their weight is
	// what bounds both the outbox and the wait of every other client.
	maxParkedWeight = 128
	// A parked request weighs one more for each this many bytes of its own.
	parkedBytesPerWeight = 256
)

// A pipeline keeps one connection's replies in order. Its writes come back from
// the log in the order sent, so counting them is enough. A read behind an
// unanswered write is parked, and answered by Apply straight after that write:
// it sees the connection's earlier writes and none of its later ones, and
// those need not wait for it.
type pipeline struct {
	traffic   *traffic
	latencies *admin.Latencies
	// progress is signalled when there may be room again.
	progress chan struct{}

	mu                  sync.Mutex
	submitted, answered int
	proposals           []proposal
	parked              []parkedRequest
	bytes, parkedWeight int
	// awaited asks for progress to be signalled once all has been answered.
	awaited bool
	// tally has what has been answered along with the oldest proposal.
	tally admin.Tally
}

type proposal struct {
	lastWrite, writes, bytes int
	arrived                  session.Instant
}

type parkedRequest struct {
	localRequest
	afterWrite int
}

// park keeps a request if it must wait for writes: those already submitted, or
// the given number that are about to be.
func (p *pipeline) park(request localRequest, unsubmitted int) (parked, full bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.answered == p.submitted+unsubmitted {
		return false, false
	}
	request.frame = bytes.Clone(request.frame)
	request.weight += len(request.frame) / parkedBytesPerWeight
	p.parked = append(p.parked, parkedRequest{request, p.submitted + unsubmitted})
	p.bytes += len(request.frame)
	p.parkedWeight += request.weight
	return true, p.fullLocked()
}

// submit notes writes that are about to be proposed.
func (p *pipeline) submit(writes, bytes int, arrived session.Instant) (wasIdle bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.submitted += writes
	p.bytes += bytes
	p.proposals = append(p.proposals, proposal{p.submitted, writes, bytes, arrived})
	return len(p.proposals) == 1
}

// answer notes that the oldest write has been answered, and hands the requests
// that waited for it to respond.
func (p *pipeline) answer(opcode wire.Opcode, now session.Instant, respond func(localRequest)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wasFull := p.fullLocked()
	p.answered++
	p.tally.Add(opcode)
	ready := 0
	for ; ready < len(p.parked) && p.parked[ready].afterWrite == p.answered; ready++ {
		respond(p.parked[ready].localRequest)
		p.tally.Add(p.parked[ready].opcode)
		p.bytes -= len(p.parked[ready].frame)
		p.parkedWeight -= p.parked[ready].weight
	}
	oldest := p.proposals[0]
	if ready > 0 {
		p.parked = slices.Delete(p.parked, 0, ready)
		p.traffic.recordLatency(now-oldest.arrived, ready)
	}
	if oldest.lastWrite == p.answered {
		// The list is consumed from the front, but usually empties.
		if p.bytes -= oldest.bytes; len(p.proposals) == 1 {
			p.proposals = p.proposals[:0]
		} else {
			p.proposals = p.proposals[1:]
		}
		p.traffic.recordLatency(now-oldest.arrived, oldest.writes)
		p.latencies.Record(&p.tally, time.Duration(now-oldest.arrived))
	}
	if wasFull || p.awaited && p.answered == p.submitted {
		signal(p.progress)
	}
}

// idle reports whether all has been answered, and if not, signals when it has.
func (p *pipeline) idle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.awaited = p.answered < p.submitted
	return !p.awaited
}

func (p *pipeline) full() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fullLocked()
}

func (p *pipeline) fullLocked() bool {
	return p.bytes >= maxPipelineBytes || p.parkedWeight >= maxParkedWeight
}

func (p *pipeline) outstanding() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.submitted - p.answered + len(p.parked)
}

// signal wakes whoever waits on a channel with room for one, without blocking.
func signal(waiter chan<- struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}
