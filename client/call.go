package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/wire"
)

const (
	// Past this much in unanswered requests, a new one waits for room.
	maxQueuedBytes = 64 << 20
	// callBytes is about what a call takes beside its frame.
	callBytes = 256
)

// Most requests fit in a smallFrame, and those are reused.
type smallFrame [256]byte

var smallFrames = sync.Pool{New: func() any { return new(smallFrame) }}

// A class says what becomes of a request that is sent and never answered.
type class uint8

const (
	// classRead is safe to repeat, so it is sent again on the next connection.
	classRead class = iota
	// classWrite fails with ErrOutcomeUnknown.
	classWrite
	// classLocal concerns only one connection, and fails with it.
	classLocal
)

// A call is one request on its way. From submission on, the Client's mutex
// guards what changes.
type call struct {
	client   *Client
	ctx      context.Context
	op, path string
	opcode   wire.Opcode
	class    class
	// ordered says that the caller did not wait, and so may have made later
	// requests that must not overtake this one.
	ordered bool
	// barrier is sent just ahead of a linearizable read.
	barrier *call
	// watcher is the watch that the request sets.
	watcher  *watcher
	receiver interface{ receive(*wire.Reply) error }

	frame []byte // nil once retired
	xid   int32
	sent  bool

	// Once finished is set, the result may be read without the mutex.
	finished atomic.Bool
	err      error
	// done is made only for a caller who has to wait.
	done chan struct{}
	// unhook undoes Future.Done's hold on ctx.
	unhook func() bool
}

// A Future is the result of a request that is on its way. It is safe for
// concurrent use, and need not be waited for.
type Future[T any] struct {
	call
	convert func(*call, *wire.Reply) (T, error)
	value   T
}

// Wait returns the result once there is one, or fails when the context of the
// request ends.
func (f *Future[T]) Wait() (T, error) {
	if !f.finished.Load() {
		f.client.mu.Lock()
		done := f.doneChannel()
		f.client.mu.Unlock()
		select {
		case <-done:
		case <-f.ctx.Done():
			f.abandon()
		}
	}
	return f.value, f.err
}

// Done is closed when Wait will return at once.
func (f *Future[T]) Done() <-chan struct{} {
	f.client.mu.Lock()
	defer f.client.mu.Unlock()
	if !f.finished.Load() && f.unhook == nil {
		f.unhook = context.AfterFunc(f.ctx, f.abandon)
	}
	return f.doneChannel()
}

func (call *call) doneChannel() <-chan struct{} {
	if call.done == nil {
		if call.done = make(chan struct{}); call.finished.Load() {
			close(call.done)
		}
	}
	return call.done
}

// newFuture prepares a request. It is sent by start or run.
func newFuture[T any](ctx context.Context, c *Client, op, path string, request *wire.Request, convert func(*call, *wire.Reply) (T, error)) *Future[T] {
	f := &Future[T]{convert: convert}
	f.client, f.ctx, f.op, f.path, f.opcode, f.receiver = c, ctx, op, path, request.Opcode, f
	const otherFieldsBytes = 56
	if size := len(request.Path) + len(request.Data) + otherFieldsBytes; size <= len(smallFrame{}) {
		f.frame = request.Append(smallFrames.Get().(*smallFrame)[:0])
	} else {
		f.frame = request.Append(make([]byte, 0, size))
	}
	if size := len(f.frame) - jute.PrefixBytes; size > c.maxRequestBytes {
		f.fail(fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, size, c.maxRequestBytes))
	}
	return f
}

// refused returns the Future of a request that is not worth sending.
func refused[T any](ctx context.Context, c *Client, op, path string, err error) *Future[T] {
	f := &Future[T]{call: call{client: c, ctx: ctx, op: op, path: path}}
	f.fail(err)
	return f
}

func noResult(_ *call, reply *wire.Reply) (struct{}, error) { return struct{}{}, reply.Code.Err() }

func (f *Future[T]) start() *Future[T] {
	f.ordered = true
	f.client.submit(&f.call)
	return f
}

func (f *Future[T]) run() (T, error) {
	f.client.submit(&f.call)
	return f.Wait()
}

func (f *Future[T]) receive(reply *wire.Reply) error {
	if f.barrier != nil && f.barrier.err != nil {
		return errors.Unwrap(f.barrier.err)
	}
	value, err := f.convert(&f.call, reply)
	if err == nil {
		f.value = value
	}
	return err
}

// finish gives the caller its result. Only the first counts.
func (call *call) finish(err error) {
	if call.finished.Load() {
		return
	}
	if err != nil {
		if _, named := errors.AsType[*Error](err); !named {
			err = &Error{call.op, call.path, err}
		}
	}
	call.err = err
	if call.finished.Store(true); call.done != nil {
		close(call.done)
	}
	if call.unhook != nil {
		call.unhook()
	}
}

// fail is finish for a request that has had no answer.
func (call *call) fail(err error) {
	if call.sent && call.class == classWrite {
		err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	call.finish(err)
}

// abandon gives up on a call whose context has ended.
func (call *call) abandon() {
	call.client.mu.Lock()
	defer call.client.mu.Unlock()
	if call.sent {
		call.fail(call.ctx.Err())
	} else {
		call.client.withdraw(call, call.ctx.Err())
	}
}

// A queue holds the requests that wait for a connection to take them.
type queue struct {
	unsent fifo[*call]
	filled chan struct{}
	// bytes counts all calls that are not retired, sent or not.
	bytes   int
	drained broadcast
}

func (c *Client) submit(call *call) {
	if call.finished.Load() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.queue.bytes >= maxQueuedBytes && call.ctx.Err() == nil {
		c.queue.drained.wait(call.ctx.Done(), &c.mu)
	}
	switch {
	case call.ctx.Err() != nil:
		call.fail(call.ctx.Err())
	case c.closing && c.life.Err() == nil:
		call.fail(ErrClosed)
	default:
		if call.barrier != nil {
			c.enqueue(call.barrier)
		}
		c.enqueue(call)
		c.conn.dispatch()
	}
}

func (c *Client) enqueue(call *call) {
	if c.life.Err() != nil {
		call.fail(c.Err())
		return
	}
	if call.watcher != nil {
		c.watches.expect(call.watcher)
	}
	c.admit(&c.queue.unsent, call)
}

func (c *Client) admit(line *fifo[*call], call *call) {
	c.queue.bytes += len(call.frame) + callBytes
	line.push(call)
}

// withdraw fails a call that has not been sent. The writer will skip it.
func (c *Client) withdraw(call *call, err error) {
	if !call.finished.Load() {
		call.fail(err)
		c.retire(call)
	}
}

// retire accounts, once, for a call of which no more will be heard.
func (c *Client) retire(call *call) {
	if call.frame == nil {
		return
	}
	c.queue.bytes -= len(call.frame) + callBytes
	if cap(call.frame) == len(smallFrame{}) {
		smallFrames.Put((*smallFrame)(call.frame[:cap(call.frame)]))
	}
	call.frame = nil
	if c.queue.bytes < maxQueuedBytes {
		c.queue.drained.raise()
	}
	if call.watcher != nil {
		c.settleWatch(call.watcher)
	}
}
