package server

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

var errShed = fmt.Errorf("%w: the member has reached maxBacklogBytes, and this client had left most unread for longest", errOverload)

// The backlog counts the memory of all outboxes together. Apply cannot wait for
// a client, so the only way to bound it is to close those that are to blame.
type backlog struct {
	limit int64
	conns iter.Seq[*conn]
	bytes atomic.Int64

	shedding sync.Mutex

	mu     sync.Mutex
	shared map[replyKey]*largeReply
}

func (b *backlog) init(limit int64, conns iter.Seq[*conn]) {
	b.limit, b.conns, b.shared = limit, conns, map[replyKey]*largeReply{}
}

// A largeReply is encoded only when it is first written. Until then it points
// at data which never changes, so it costs little time under the replica's
// lock. When a change sends every watcher to read one node, they share it.
type largeReply struct {
	key          replyKey
	frame        func() wire.LargeFrame
	bytes, users int
}

// A replyKey determines a reply's body.
type replyKey struct {
	opcode wire.Opcode
	path   string
	stat   znode.Stat
}

// hold returns a largeReply with reply's body, which must be released.
func (b *backlog) hold(reply *wire.Reply, size int) *largeReply {
	key := replyKey{reply.Opcode, reply.Path, reply.Stat}
	b.mu.Lock()
	defer b.mu.Unlock()
	large := b.shared[key]
	if large == nil {
		const stringBytes = 16
		kept := *reply
		large = &largeReply{key: key, bytes: size + stringBytes*len(reply.Names), frame: sync.OnceValue(kept.EncodeLarge)}
		b.bytes.Add(int64(large.bytes))
		if key.opcode == wire.OpGetData || key.opcode == wire.OpGetChildren || key.opcode == wire.OpGetChildren2 {
			b.shared[key] = large
		}
	}
	large.users++
	return large
}

// release stops counting a piece, and empties it.
func (b *backlog) release(p *piece) {
	b.bytes.Add(-int64(p.charged))
	if large := p.large; large != nil {
		b.mu.Lock()
		if large.users--; large.users == 0 {
			b.bytes.Add(-int64(large.bytes))
			delete(b.shared, large.key)
		}
		b.mu.Unlock()
	}
	*p = piece{}
}

func (b *backlog) over() bool { return b.bytes.Load() > b.limit }

// shed closes connections, the most to blame first, until there is enough room
// that it will not be needed again at once.
func (b *backlog) shed() {
	b.shedding.Lock()
	defer b.shedding.Unlock()
	for b.over() {
		// Others add to the backlog meanwhile. Going to the end of a stale list
		// would close clients that are reading in place of those.
		suspects := b.suspects()
		if len(suspects) == 0 {
			return
		}
		for _, s := range suspects[:(len(suspects)+1)/2] {
			if s.out.discard(errShed); b.bytes.Load() <= b.limit-b.limit/8 {
				return
			}
		}
	}
}

type suspect struct {
	out *outbox
	// blame is how much the client has left unread, times for how long.
	blame float64
}

func (b *backlog) suspects() (all []suspect) {
	began := int64(now())
	for c := range b.conns {
		if since := c.out.waitingSince.Load(); since != 0 {
			all = append(all, suspect{&c.out, float64(max(1, began-since)) * float64(c.out.unread())})
		}
	}
	slices.SortFunc(all, func(x, y suspect) int { return cmp.Compare(y.blame, x.blame) })
	return all
}
