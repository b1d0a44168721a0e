package client

import (
	"context"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// A watchKey names one watch on the server, which any number of watchers share.
type watchKey struct {
	path string // with the chroot
	kind wire.WatchKind
}

func (k watchKey) persistent() bool {
	return k.kind == wire.WatchPersistent || k.kind == wire.WatchRecursive
}

// A watcher is one caller's watch. It has either once or stream.
type watcher struct {
	watchKey
	call   *call
	once   chan Event
	stream *stream

	// armed says that the server set the watch, and missing that it found no node.
	armed, missing bool
	unhook         func() bool
}

func newWatcher(call *call, kind wire.WatchKind) *watcher {
	call.watcher = &watcher{watchKey: watchKey{call.client.serverPath(call.path), kind}, call: call}
	return call.watcher
}

func (w *watcher) noteReply(reply *wire.Reply) {
	w.missing = reply.Code == wire.NoNode && reply.Opcode == wire.OpExists
	w.armed = reply.Code == wire.OK || w.missing
}

func (w *watcher) tell(event Event) {
	if w.stream != nil {
		w.stream.add(event)
	} else {
		w.once <- event
	}
}

func (w *watcher) end(err error) {
	w.unhook()
	w.tell(Event{Type: Ended, Path: w.call.path, Err: &Error{"watch", w.call.path, err}})
}

// A watchTable is what the server should be watching for the session.
type watchTable struct {
	shared map[watchKey]*sharedWatch
	// recursive counts those of that kind, to spare most events a search.
	recursive int
}

type sharedWatch struct {
	watchers map[*watcher]struct{}
	// expected counts the requests under way that set this watch. While there are
	// any, removing it from the server could undo one of them.
	expected       int
	armed, missing bool
}

func (s *sharedWatch) end(err error) {
	for w := range s.watchers {
		w.end(err)
	}
	clear(s.watchers)
}

func (t *watchTable) expect(w *watcher) {
	shared := t.shared[w.watchKey]
	if shared == nil {
		if t.shared == nil {
			t.shared = map[watchKey]*sharedWatch{}
		}
		shared = &sharedWatch{watchers: map[*watcher]struct{}{}}
		t.shared[w.watchKey] = shared
		if w.kind == wire.WatchRecursive {
			t.recursive++
		}
	}
	shared.expected++
}

// settleWatch follows expect, when the watcher's request is retired.
func (c *Client) settleWatch(w *watcher) {
	shared := c.watches.shared[w.watchKey]
	shared.expected--
	if w.armed {
		shared.armed, shared.missing = true, w.missing
	}
	if w.call.err == nil {
		shared.watchers[w] = struct{}{}
		w.unhook = context.AfterFunc(w.call.ctx, func() { c.cancelWatch(w) })
	}
	c.tidyWatch(w.watchKey, shared)
}

func (c *Client) cancelWatch(w *watcher) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if shared := c.watches.shared[w.watchKey]; shared != nil {
		if _, waiting := shared.watchers[w]; waiting {
			delete(shared.watchers, w)
			if w.stream == nil {
				w.end(w.call.ctx.Err())
			}
			c.tidyWatch(w.watchKey, shared)
		}
	}
}

// tidyWatch forgets a watch that nobody wants, and takes it off the server.
func (c *Client) tidyWatch(key watchKey, shared *sharedWatch) {
	if len(shared.watchers) > 0 || shared.expected > 0 {
		return
	}
	delete(c.watches.shared, key)
	if key.kind == wire.WatchRecursive {
		c.watches.recursive--
	}
	if shared.armed {
		request := wire.Request{Op: wire.Op{Opcode: wire.OpRemoveWatches, Path: key.path, WatchKind: key.kind}}
		removal := newFuture(c.life, c, "remove the watch on", key.path, &request, noResult)
		removal.class = classLocal
		c.enqueue(&removal.call)
		signal(c.queue.filled)
	}
}

// deliver passes an event to all whom it concerns. The server sends just one,
// however many of its watches match.
func (c *Client) deliver(change *wire.Event, positioned bool) {
	event := Event{Type: EventType(change.Type), Path: c.clientPath(change.Path), Zxid: max(change.Zxid, 0)}
	if event.Type == Deleted || event.Type == ChildrenChanged {
		c.fire(watchKey{change.Path, wire.WatchChildren}, event)
	}
	if event.Type != ChildrenChanged {
		c.fire(watchKey{change.Path, wire.WatchData}, event)
	}
	if change.Position > 0 {
		c.cursor = cursor{change.Zxid, change.Position}
	} else if positioned {
		return // It is a one-shot watch catching up, and the streams have had a replay.
	}
	if c.fire(watchKey{change.Path, wire.WatchPersistent}, event); event.Type == ChildrenChanged {
		return
	}
	for path, more := change.Path, c.watches.recursive > 0; more; path, _, _ = znode.Split(path) {
		c.fire(watchKey{path, wire.WatchRecursive}, event)
		more = len(path) > len("/")
	}
}

func (c *Client) fire(key watchKey, event Event) {
	shared := c.watches.shared[key]
	if shared == nil {
		return
	}
	for w := range shared.watchers {
		if w.tell(event); w.once != nil {
			w.unhook()
		}
	}
	if !key.persistent() {
		clear(shared.watchers)
		shared.armed = false
		c.tidyWatch(key, shared)
	}
}

func (t *watchTable) endAll(err error) {
	for _, shared := range t.shared {
		shared.end(err)
	}
	*t = watchTable{}
}
