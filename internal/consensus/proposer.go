package consensus

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/coordd/coordd/internal/jute"
)

const (
	// MaxProposalBytes is the size of the largest proposal.
	MaxProposalBytes = 17 << 20
	// A batch takes no more proposals once it is this large.
	batchBytes = 256 << 10
	// While this many batches are on their way, proposals gather in the next.
	// That is all the batching there is: no timer, and no delay when idle.
	batchesInFlight = 2
	// Propose waits while this much is queued.
	queueBytes = 8 << 20
)

// A proposer queues this member's batches until they have been applied here.
type proposer struct {
	header entryHeader // of the newest batch; only its sequence changes
	room   *semaphore.Weighted

	// sendable is raised when there may be more to send, and skipped when a
	// batch was logged ahead of its turn, so that an earlier one must be lost.
	sendable, skipped signal
	// caughtUp is closed when the first batch has been applied, and with it
	// all that was committed before this member started.
	caughtUp chan struct{}

	mu       sync.Mutex
	queue    []*batch // in order of sequence, without gaps
	lastSize int
	// crowd follows the most proposals that recent batches had.
	crowd int
	// confirmed is when the last batch applied was sent. Some leader had a majority after that.
	confirmed time.Time
}

type batch struct {
	sequence  uint64
	entry     []byte
	created   time.Time
	room      int64
	proposals int
	// sent is when it was first sent, after which it must not change.
	sent time.Time
}

func newProposer(header entryHeader) *proposer {
	return &proposer{
		header: header, room: semaphore.NewWeighted(queueBytes),
		sendable: newSignal(), skipped: newSignal(), caughtUp: make(chan struct{}),
	}
}

// Propose queues data to be applied on every member, once, and after all that
// this member proposed before. It is sent again for as long as the Node runs,
// through any number of elections. Propose waits only for room in the queue,
// first come first served; if ctx ends first, nothing was proposed.
func (n *Node) Propose(ctx context.Context, data []byte) error {
	if len(data) > MaxProposalBytes {
		return fmt.Errorf("a proposal of %d bytes is over the limit of %d", len(data), MaxProposalBytes)
	}
	room := int64(min(len(data), queueBytes))
	if err := n.proposer.room.Acquire(ctx, room); err != nil {
		return err
	}
	n.proposer.add(data, room)
	return nil
}

// ProposeNow is Propose without the wait, for small proposals whose number the
// caller bounds.
func (n *Node) ProposeNow(data []byte) { n.proposer.add(data, 0) }

func (p *proposer) add(data []byte, room int64) {
	p.mu.Lock()
	last := len(p.queue) - 1
	if last < 0 || !p.queue[last].sent.IsZero() || len(p.queue[last].entry) >= batchBytes {
		p.header.sequence++
		// Batches come in runs of similar size.
		c := jute.Encoder(make([]byte, 0, 64+max(len(data), min(p.lastSize, batchBytes))))
		p.header.code(&c)
		p.queue = append(p.queue, &batch{sequence: p.header.sequence, entry: c.Buffer(), created: time.Now()})
		last++
	}
	open := p.queue[last]
	open.entry, open.room = append(open.entry, data...), open.room+room
	if open.proposals++; p.mayGo(last) {
		p.sendable.raise()
	}
	p.mu.Unlock()
}

// next seals and returns the first batch after the given one, if it may be sent.
func (p *proposer) next(after uint64) *batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := 0; p.mayGo(i); i++ {
		if b := p.queue[i]; b.sequence > after {
			if p.lastSize = len(b.entry); b.sent.IsZero() {
				b.sent, p.crowd = time.Now(), max(b.proposals, p.crowd*7/8)
			}
			return b
		}
	}
	return nil
}

// mayGo reports whether there is a batch at that place in the queue that may be
// sent. One that would take the last place in flight with only the first of a
// crowd in it waits for more of them, or for the batch ahead.
func (p *proposer) mayGo(place int) bool {
	if place >= min(len(p.queue), batchesInFlight) {
		return false
	}
	b := p.queue[place]
	return place == 0 || !b.sent.IsZero() || b.proposals >= p.crowd*3/4 || len(b.entry) >= batchBytes
}

// logged notes that one of this member's batches came up in the log, after
// which its last applied batch is the one given.
func (p *proposer) logged(seen, applied mark) {
	incarnation := p.header.incarnation
	if applied.incarnation != incarnation {
		applied = mark{}
	}
	if seen.incarnation == incarnation && seen.sequence > applied.sequence {
		p.skipped.raise()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	done := 0
	for ; done < len(p.queue) && p.queue[done].sequence <= applied.sequence; done++ {
		if p.queue[done].sequence == 1 {
			close(p.caughtUp)
		}
		p.room.Release(p.queue[done].room)
		p.confirmed = p.queue[done].sent
	}
	if p.queue = slices.Delete(p.queue, 0, done); len(p.queue) > 0 && done > 0 {
		p.sendable.raise()
	}
}

func (p *proposer) lastConfirmed() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.confirmed
}

// oldest returns the batch that has waited longest, or nil.
func (p *proposer) oldest() *batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == 0 {
		return nil
	}
	return p.queue[0]
}
