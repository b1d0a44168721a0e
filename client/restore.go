package client

import (
	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/wire"
)

// restoreBytes is about the size of one setWatches request.
const restoreBytes = 128 << 10

// A cursor is the point up to which the streams have had all events: a change
// within a transaction, or with position zero all of it. It is zero if the last
// server gave no positions.
type cursor struct {
	zxid     Zxid
	position int32
}

// restoreWatches queues the requests that set every watch on a new connection.
// The server fires the one-shot ones whose nodes have changed.
func (c *Client) restoreWatches(cn *conn) {
	resumed := c.resumeStreams(cn)
	if !resumed {
		c.watches.announceGap()
	}
	var batch watchBatch
	flush := func() {
		batch.Since = c.lastZxid
		send(c.life, cn, &wire.Request{Op: wire.Op{Opcode: wire.OpSetWatches2}, Watches: batch.Watches}, batch.restored)
		batch = watchBatch{}
	}
	for key, shared := range c.watches.shared {
		if shared.armed = len(shared.watchers) > 0; !shared.armed || resumed && key.persistent() {
			continue
		}
		if batch.bytes > 0 && batch.bytes+len(key.path) > min(restoreBytes, c.maxRequestBytes/2) {
			flush()
		}
		batch.add(key, shared.missing)
	}
	if batch.bytes > 0 {
		flush()
	}
}

// resumeStreams asks for what the persistent watches have missed, and reports
// whether it could. They must fit in one request, so that events stay in order.
func (c *Client) resumeStreams(cn *conn) bool {
	if !cn.offers.resumeWatches {
		c.cursor = cursor{}
		return false
	}
	var batch watchBatch
	for key, shared := range c.watches.shared {
		if key.persistent() && len(shared.watchers) > 0 {
			batch.add(key, false)
		}
	}
	const otherFieldsBytes = 64
	possible := c.cursor.zxid > 0 && batch.bytes <= c.maxRequestBytes-otherFieldsBytes
	if !possible {
		batch = watchBatch{} // Even so, the request is what makes events carry positions.
	}
	batch.Since, batch.Position = c.cursor.zxid, c.cursor.position
	send(c.life, cn, &wire.Request{Op: wire.Op{Opcode: wire.OpResumeWatches}, Watches: batch.Watches}, func(call *call, reply *wire.Reply) (struct{}, error) {
		if cn.resumed = true; reply.Gap {
			c.watches.announceGap()
		}
		return batch.restored(call, reply)
	})
	return possible
}

func (t *watchTable) announceGap() {
	for key, shared := range t.shared {
		if key.persistent() {
			for w := range shared.watchers {
				w.stream.add(Event{Type: Gap})
			}
		}
	}
}

type watchBatch struct {
	wire.Watches
	keys  []watchKey
	bytes int
}

// restored ends the batch's watches if the server has refused them, as it does
// when it has too many.
func (b watchBatch) restored(call *call, reply *wire.Reply) (struct{}, error) {
	if c, err := call.client, reply.Code.Err(); err != nil {
		for _, key := range b.keys {
			if shared := c.watches.shared[key]; shared != nil {
				shared.end(err)
				c.tidyWatch(key, shared)
			}
		}
	}
	return noResult(call, reply)
}

func (b *watchBatch) add(key watchKey, missing bool) {
	list := &b.Data
	switch {
	case key.kind == wire.WatchChildren:
		list = &b.Children
	case key.kind == wire.WatchPersistent:
		list = &b.Persistent
	case key.kind == wire.WatchRecursive:
		list = &b.Recursive
	case missing:
		list = &b.Exist
	}
	*list, b.keys = append(*list, key.path), append(b.keys, key)
	b.bytes += jute.PrefixBytes + len(key.path)
}
