package client

import (
	"context"
	"fmt"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// An EventType says what an Event reports.
type EventType int32

// The things that a watch can report.
const (
	Created         = EventType(znode.Created)
	Deleted         = EventType(znode.Deleted)
	DataChanged     = EventType(znode.DataChanged)
	ChildrenChanged = EventType(znode.ChildrenChanged)
	// Gap says that a stream may have missed events. It is complete again from
	// here on, so read afresh whatever it watches.
	Gap EventType = iota + 100
	// Ended says that the watch will report nothing more, and Event.Err why.
	Ended
)

var eventNames = map[EventType]string{
	Created: "created", Deleted: "deleted", DataChanged: "changed", ChildrenChanged: "children", Gap: "gap", Ended: "ended",
}

func (t EventType) String() string {
	if name, known := eventNames[t]; known {
		return name
	}
	return fmt.Sprintf("EventType(%d)", int32(t))
}

// An Event is what a watch reports.
type Event struct {
	Type EventType
	Path string
	// Zxid is that of the change, or zero if it is not known.
	Zxid Zxid
	// Err is nil unless Type is Ended.
	Err error
}

// GetWatch is Get, and watches the node for being set or deleted. The channel
// gets exactly one Event: that change, even if it came while the Client was
// disconnected, or Ended when ctx or the session ends first.
func (c *Client) GetWatch(ctx context.Context, path string, options ...ReadOption) (Node, <-chan Event, error) {
	return watchOnce(c.get(ctx, path, true).with(options), wire.WatchData)
}

// ChildrenWatch is Children, and watches the node for being deleted, or gaining
// or losing a child. The channel is like GetWatch's.
func (c *Client) ChildrenWatch(ctx context.Context, path string, options ...ReadOption) ([]string, <-chan Event, error) {
	return watchOnce(c.children(ctx, path, true).with(options), wire.WatchChildren)
}

// ExistsWatch returns a node's metadata, or nil if there is no node, and watches
// the path for a node being created, set or deleted. The channel is like
// GetWatch's, except that a node that both comes and goes while the Client is
// disconnected is missed.
func (c *Client) ExistsWatch(ctx context.Context, path string, options ...ReadOption) (*Stat, <-chan Event, error) {
	f := onNode(ctx, c, "stat", wire.Op{Opcode: wire.OpExists, Path: path, Watch: true}, func(_ *call, reply *wire.Reply) (*Stat, error) {
		if reply.Code == wire.NoNode {
			return nil, nil
		}
		return new(reply.Stat), reply.Code.Err()
	})
	return watchOnce(f.with(options), wire.WatchData)
}

func watchOnce[T any](f *Future[T], kind wire.WatchKind) (T, <-chan Event, error) {
	w := newWatcher(&f.call, kind)
	w.once = make(chan Event, 1)
	value, err := f.run()
	if err != nil {
		return value, nil, err
	}
	return value, w.once, nil
}

// Watch reports, in order, every time that the node at path is created, set or
// deleted, or gains or loses a child. There need not be a node yet.
//
// After a lost connection, coordd replays what was missed. There is a Gap instead
// if its history is too short, on ZooKeeper, and when about 100,000 events are
// waiting to be taken. When ctx ends, the watch is removed from the server and the
// channel is closed. When the session ends, an Ended comes first.
func (c *Client) Watch(ctx context.Context, path string) (<-chan Event, error) {
	return c.watchAlways(ctx, path, wire.AddPersistent, wire.WatchPersistent)
}

// WatchTree is like Watch, but reports whenever the node at path or any below it
// is created, set or deleted. It never reports ChildrenChanged.
func (c *Client) WatchTree(ctx context.Context, path string) (<-chan Event, error) {
	return c.watchAlways(ctx, path, wire.AddRecursive, wire.WatchRecursive)
}

func (c *Client) watchAlways(ctx context.Context, path string, added, kind wire.WatchKind) (<-chan Event, error) {
	f := onNode(ctx, c, "watch", wire.Op{Opcode: wire.OpAddWatch, Path: path, WatchKind: added}, noResult)
	w := newWatcher(&f.call, kind)
	w.stream = &stream{path: path, filled: make(chan struct{}, 1)}
	if _, err := f.run(); err != nil {
		return nil, err
	}
	return w.stream.start(ctx), nil
}
