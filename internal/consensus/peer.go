package consensus

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/time/rate"

	"github.com/coordd/coordd/internal/jute"
)

// A peer is a leader's side of its links to one follower.
type peer struct {
	node *Node
	id   raft.ServerID
	ctx  context.Context
	stop context.CancelFunc

	// Heartbeats have a lane of their own so as not to queue behind entries.
	control, bulk lane

	// stored is how far the follower is known to have the log of the leader of a term.
	stored         atomic.Pointer[position]
	answered       moment
	unreachable    atomic.Bool
	refusalWarning rate.Sometimes

	committed      atomic.Pointer[position]
	commitAdvanced signal
}

// A lane is a link that is dialled when needed and carries one call at a time.
type lane struct {
	calling sync.Mutex
	link    atomic.Pointer[link]
}

// A moment is a time that can be shared between goroutines.
type moment struct{ at atomic.Pointer[time.Time] }

func (m *moment) store(t time.Time) { m.at.Store(&t) }

func (m *moment) load() time.Time {
	if t := m.at.Load(); t != nil {
		return *t
	}
	return time.Time{}
}

func startPeer(n *Node, id raft.ServerID) *peer {
	p := &peer{node: n, id: id, commitAdvanced: newSignal(), refusalWarning: rate.Sometimes{Interval: time.Minute}}
	p.ctx, p.stop = context.WithCancel(n.ctx)
	n.peerTasks.Go(p.sendCommitNotices)
	return p
}

func (p *peer) append(via *lane, timeout time.Duration, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	via.calling.Lock()
	defer via.calling.Unlock()
	l := via.link.Load()
	if l == nil {
		var err error
		if l, err = p.node.dial(p.ctx, p.id); err != nil {
			return err
		}
		via.link.Store(l)
	}
	count := int32(len(request.Entries))
	frames := append(make([]message, 0, 1+count), kindAppend.with(func(c *jute.Codec) { codeAppend(c, request, &count) }))
	for _, entry := range request.Entries {
		frames = append(frames, func(c *jute.Codec) { codeEntry(c, entry) })
	}
	sent := time.Now()
	if err := l.call(timeout, func(c *jute.Codec) { codeAppendResponse(c, response) }, frames...); err != nil {
		l.close()
		via.link.Store(nil)
		return err
	}
	if response.Success && !isHeartbeat(request) {
		p.stored.Store(&position{request.Term, request.PrevLogEntry + uint64(count)})
	}
	if response.Term == request.Term {
		p.answered.store(sent)
	}
	return nil
}

func (p *peer) heartbeat(request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	err := p.append(&p.control, callTimeout, request, response)
	if l := p.bulk.link.Load(); err != nil && l != nil {
		// Whatever broke one link has most likely broken the other, which
		// would take far longer to notice.
		l.close()
	}
	warn := func() { p.node.log.Warn("cannot reach a member", "member", numberOf(p.id), "error", err) }
	switch changed := p.unreachable.Swap(err != nil) != (err != nil); {
	case p.ctx.Err() != nil:
	case err != nil && !isOutage(err):
		// A member that was down may come back with a wrong certificate or secret.
		p.refusalWarning.Do(warn)
	case changed && err != nil:
		warn()
	case changed:
		p.node.log.Info("reached a member again", "member", numberOf(p.id))
	}
	return err
}

// sendCommitNotices tells the follower of each commit at once. Raft would tell
// it only with the next append, and a client's lone write would wait for that.
// A notice that is lost costs only that wait.
func (p *peer) sendCommitNotices() {
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-p.commitAdvanced:
		}
		if l := p.bulk.link.Load(); l != nil {
			if l.send(transferTimeout, kindCommitNotice.with(p.committed.Load().code)) != nil {
				l.close()
			}
		}
	}
}
