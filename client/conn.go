package client

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/socket"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
)

const (
	// One write to the socket takes requests until it has this much. A heartbeat
	// waits for no more than that, however long the queue is.
	batchBytes = 128 << 10

	xidAuth int32 = -4
)

// A conn is one connection of a session. One goroutine reads it, one writes it,
// and one sends heartbeats.
type conn struct {
	client  *Client
	address string
	// socket is raw, or TLS over it.
	raw, socket net.Conn
	frames      *jute.FrameReader

	// These come from the handshake, which was sent at opened.
	opened   time.Time
	session  session.ID
	password []byte
	timeout  time.Duration
	offers   features

	// hurried is set while a lease depends on ZooKeeper, and so is a heartbeat shorter.
	hurried atomic.Bool
	// These belong to the reader. A connection is useful once it has answered a caller.
	lastHeard, deadline time.Time
	useful              bool

	// The Client's mutex guards the rest. Urgent calls go ahead of its queue.
	urgent, sent fifo[*call]
	lastXid      int32
	// While the writer is idle, batch is not its own, and unwritten is the part
	// of it that a caller has left for it.
	idle             bool
	batch, unwritten []byte
	// lone says that the last batch had the only request under way.
	lone bool
	// resumed is set once the server has replayed what the streams missed.
	resumed bool
}

// close does not say goodbye in TLS, which could block.
func (cn *conn) close() { _ = cn.raw.Close() }

// Read fails when the server has been silent for long enough to have missed a
// heartbeat and sat out an election, which leaves time to move the session.
func (cn *conn) Read(p []byte) (int, error) {
	patience := cn.timeout * 3 / 5
	if cn.hurried.Load() {
		patience = cn.timeout * 2 / 5
	}
	// Moving the deadline for every reply would cost more than it is worth.
	if deadline := cn.lastHeard.Add(patience); patience > 0 && deadline.Sub(cn.deadline).Abs() > patience/256 {
		if err := cn.raw.SetReadDeadline(deadline); err != nil {
			return 0, err
		}
		cn.deadline = deadline
	}
	n, err := cn.socket.Read(p)
	if n > 0 {
		cn.lastHeard = time.Now()
	}
	return n, err
}

// serve returns when the connection has failed or the session has ended.
func (cn *conn) serve() error {
	ctx, cancel := context.WithCancelCause(cn.client.life)
	context.AfterFunc(ctx, cn.close)
	var tasks sync.WaitGroup
	// A failed write is left for the reader to notice, since the server may have
	// said why before it hung up.
	tasks.Go(func() { cn.write(ctx) })
	tasks.Go(func() { cn.keepAlive(ctx) })
	cancel(cn.read())
	cn.close()
	tasks.Wait()
	return context.Cause(ctx)
}

// send queues a request ahead of the Client's own. The mutex must be held.
func send[T any](ctx context.Context, cn *conn, request *wire.Request, convert func(*call, *wire.Reply) (T, error)) *Future[T] {
	f := newFuture(ctx, cn.client, "keep the session", "", request, convert)
	f.class = classLocal
	cn.client.admit(&cn.urgent, &f.call)
	signal(cn.client.queue.filled)
	return f
}

func (cn *conn) write(ctx context.Context) {
	c := cn.client
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		cn.idle = false
	}()
	for {
		c.mu.Lock()
		batch := cn.unwritten
		if cn.unwritten = nil; len(batch) == 0 {
			batch = cn.takeBatch()
		}
		cn.idle = len(batch) == 0
		c.mu.Unlock()
		if len(batch) > 0 {
			if _, err := cn.socket.Write(batch); err != nil {
				return
			}
			continue
		}
		select {
		case <-c.queue.filled:
			// Callers who are about to add requests go first, and share the write.
			runtime.Gosched()
		case <-ctx.Done():
			return
		}
	}
}

// dispatch has what is queued written. A caller who makes one request at a time
// saves waking the writer, which would find nothing else to send with it.
func (cn *conn) dispatch() {
	if cn.idle && cn.lone && cn.sent.len() == 0 {
		batch := cn.takeBatch()
		if cn.unwritten = batch[socket.TryWrite(cn.socket, batch):]; len(cn.unwritten) == 0 {
			return
		}
		cn.idle = false
	}
	signal(cn.client.queue.filled)
}

// takeBatch returns the requests to write next, which count as sent.
func (cn *conn) takeBatch() []byte {
	c, batch := cn.client, cn.batch[:0]
	for _, line := range [...]*fifo[*call]{&cn.urgent, &c.queue.unsent} {
		for line.len() > 0 && len(batch) < batchBytes {
			call := line.pop()
			if err := call.ctx.Err(); err != nil || call.finished.Load() {
				call.fail(err)
				c.retire(call)
				continue
			}
			call.sent, call.xid = true, cn.xidFor(call.opcode)
			binary.BigEndian.PutUint32(call.frame[jute.PrefixBytes:], uint32(call.xid))
			batch = append(batch, call.frame...)
			cn.sent.push(call)
			cn.lone = cn.sent.len() == 1
		}
	}
	if cn.batch = batch; len(batch) == 0 && cap(batch) > 2*batchBytes {
		cn.batch = nil
	}
	return batch
}

func (cn *conn) xidFor(opcode wire.Opcode) int32 {
	switch opcode {
	case wire.OpPing:
		return wire.XidPing
	case wire.OpAuth:
		return xidAuth
	default:
		cn.lastXid = cn.lastXid%math.MaxInt32 + 1
		return cn.lastXid
	}
}

func (cn *conn) read() error {
	var reply wire.Reply
	for {
		frame, err := cn.frames.Next()
		if err != nil {
			return err
		}
		cn.client.mu.Lock()
		for err = cn.receive(frame, &reply); err == nil && cn.frames.Ready(); {
			if frame, err = cn.frames.Next(); err == nil {
				err = cn.receive(frame, &reply)
			}
		}
		cn.client.mu.Unlock()
		if err != nil {
			return err
		}
	}
}

func (cn *conn) receive(frame []byte, reply *wire.Reply) error {
	c := cn.client
	if wire.IsEvent(frame) {
		var event wire.Event
		if err := event.Decode(frame); err != nil {
			return err
		}
		if event.Path == wire.FeaturesPath {
			return errFarewell
		}
		c.deliver(&event, cn.offers.resumeWatches)
		return nil
	}
	call, err := cn.answered(frame)
	if err != nil {
		return err
	}
	if err := reply.Decode(frame, call.opcode); err != nil {
		return fmt.Errorf("reply to %s: %w", call.op, err)
	}
	if err := connectionFault(reply); err != nil {
		return err
	}
	cn.sent.pop()
	// Until every watch is restored, the next server must look as far back as this one.
	if reply.Zxid > 0 && call.class != classLocal {
		c.lastZxid, cn.useful = reply.Zxid, true
	}
	if reply.Zxid > 0 && cn.resumed {
		c.cursor = cursor{zxid: reply.Zxid}
	}
	if call.watcher != nil {
		call.watcher.noteReply(reply)
	}
	if !call.finished.Load() {
		call.finish(call.receiver.receive(reply))
	}
	c.retire(call)
	if call.opcode == wire.OpCloseSession {
		c.end(ErrClosed)
	}
	return nil
}

// answered brings the call that a reply answers to the head of sent. It is there
// already, except that ZooKeeper answers an auth ahead of its turn.
func (cn *conn) answered(frame []byte) (*call, error) {
	var xid int32
	header := jute.Decoder(frame)
	jute.Int(&header, &xid)
	sent := cn.sent.items()
	i := slices.IndexFunc(sent, func(call *call) bool { return call.xid == xid })
	if i < 0 || i > 0 && xid > 0 && sent[0].xid > 0 {
		return nil, errors.New("the server answered out of turn")
	}
	call := sent[i]
	copy(sent[1:], sent[:i])
	sent[0] = call
	return call, nil
}
