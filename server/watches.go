package server

import (
	"cmp"
	"fmt"
	"log/slog"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/watch"
	"github.com/coordd/coordd/znode"
)

var errWatchesLost = fmt.Errorf("%w: maxWatches left no room to restore the client's watches", errOverload)

// watch sets a watch, if there is room for it.
func (c *conn) watch(path string, mode watch.Mode) error {
	r, limit := c.server.replica, c.server.cfg.MaxWatches
	r.watching.Lock()
	own, total := r.watches.Load(c)
	// Counting its own twice keeps one connection from taking all the room.
	fits := own+total+2*watch.Weight(path) <= limit || r.watches.Modes(c, path) != 0
	if fits {
		r.watches.Add(c, path, mode)
	}
	r.watching.Unlock()
	if !fits {
		c.server.warnOfClient(c.socket, "refused a watch: maxWatches leaves this client no more room", slog.Int("limit", limit))
		return znode.ErrQuotaExceeded
	}
	return nil
}

var (
	addedModes    = map[wire.WatchKind]watch.Mode{wire.AddPersistent: watch.Persistent, wire.AddRecursive: watch.Recursive}
	selectedModes = map[wire.WatchKind]watch.Mode{
		wire.WatchChildren: watch.Children, wire.WatchData: watch.Data, wire.WatchAny: watch.Any,
		wire.WatchPersistent: watch.Persistent, wire.WatchRecursive: watch.Recursive,
	}
)

func (c *conn) manageWatch(op *wire.Op) error {
	modes := selectedModes
	if op.Opcode == wire.OpAddWatch {
		modes = addedModes
	}
	mode, known := modes[op.WatchKind]
	switch {
	case !known:
		return wire.ErrMarshalling
	case op.Opcode == wire.OpAddWatch:
		return c.watch(op.Path, mode)
	}
	r := c.server.replica
	r.watching.Lock()
	defer r.watching.Unlock()
	switch {
	case r.watches.Modes(c, op.Path)&mode == 0:
		return wire.ErrNoWatcher
	case op.Opcode == wire.OpRemoveWatches:
		r.watches.Remove(c, op.Path, mode)
	}
	return nil
}

// restoreWatches sets the watches that a client had on its last connection,
// firing at once each one-shot watch whose node has changed since. Clients
// ignore the reply, so if a watch cannot be set the connection closes.
//
// A watch on a node that the client may not read always fires. By varying
// Since, the client could otherwise work out when the node last changed.
func (c *conn) restoreWatches(w *wire.Watches, who *identity) (err error) {
	tree := c.server.replica.machine.Tree
	fire := func(event znode.EventType, path string) {
		c.out.addFrame((&wire.Event{Zxid: wire.NoZxid, Type: event, Path: path}).Append(nil))
	}
	set := func(path string, mode watch.Mode) { err = cmp.Or(err, c.watch(path, mode)) }
	for _, path := range w.Data {
		switch n := tree.Lookup(path); {
		case n == nil:
			fire(znode.Deleted, path)
		case n.Stat().Mzxid > w.Since || !n.Policy().Allows(&who.Caller, znode.PermRead):
			fire(znode.DataChanged, path)
		default:
			set(path, watch.Data)
		}
	}
	for _, path := range w.Exist {
		if tree.Lookup(path) != nil {
			fire(znode.Created, path)
		} else {
			set(path, watch.Data)
		}
	}
	for _, path := range w.Children {
		switch n := tree.Lookup(path); {
		case n == nil:
			fire(znode.Deleted, path)
		case n.Stat().Pzxid > w.Since || !n.Policy().Allows(&who.Caller, znode.PermRead):
			fire(znode.ChildrenChanged, path)
		default:
			set(path, watch.Children)
		}
	}
	for _, path := range w.Persistent {
		set(path, watch.Persistent)
	}
	for _, path := range w.Recursive {
		set(path, watch.Recursive)
	}
	if err != nil {
		c.close(errWatchesLost)
	}
	return err
}

// resumeWatches sets persistent watches, and first sends the events that they
// would have had since the client's last, unless the history no longer has them.
func (c *conn) resumeWatches(w *wire.Watches, who *identity) (gap bool, err error) {
	c.wantsPositions = true
	if err := c.restoreWatches(w, who); err != nil {
		return false, err
	}
	if len(w.Persistent)+len(w.Recursive) == 0 {
		return false, nil
	}
	var resumed watch.Table[*conn]
	for _, path := range w.Persistent {
		resumed.Add(c, path, watch.Persistent)
	}
	for _, path := range w.Recursive {
		resumed.Add(c, path, watch.Recursive)
	}
	missed, complete := c.server.replica.history.After(watch.Place{Zxid: w.Since, Position: w.Position})
	var told []*conn
	var frame []byte
	for place, change := range missed {
		if told = resumed.Fire(told[:0], change.Type, change.Path); len(told) > 0 && change.Policy.Allows(&who.Caller, znode.PermRead) {
			frame = (&wire.Event{Zxid: place.Zxid, Type: change.Type, Path: change.Path, Position: place.Position}).Append(frame[:0])
			c.out.addFrame(frame)
		}
	}
	return !complete, nil
}
