package server

import (
	"errors"
	"fmt"

	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/watch"
	"github.com/coordd/coordd/znode"
)

// A localRequest is one that this member answers by itself.
type localRequest struct {
	frame    []byte
	identity *identity
	// refusal, unless OK, is the whole answer, and closes the connection.
	refusal wire.Code
	// weight is about how many megabytes answering can take, at worst.
	weight int
}

// admit sizes up a local request, and does the part of it that later requests
// depend on, which cannot wait for its turn to be answered.
func (c *conn) admit(opcode wire.Opcode, frame []byte) localRequest {
	request := localRequest{frame: frame, weight: 1}
	switch opcode {
	case wire.OpAuth:
		if !c.authenticate(frame) {
			request.refusal = wire.AuthFailed
		}
	case wire.OpGetData, wire.OpGetACL:
		request.weight += c.server.cfg.MaxRequestBytes >> 20
	case wire.OpGetChildren, wire.OpGetChildren2, wire.OpGetEphemerals, wire.OpSetWatches, wire.OpSetWatches2:
		request.weight = 16
	case wire.OpMultiRead:
		request.weight = state.MaxMultiReadBytes >> 20
	case wire.OpExists, wire.OpGetAllChildrenNumber, wire.OpWhoAmI,
		wire.OpAddWatch, wire.OpCheckWatches, wire.OpRemoveWatches, wire.OpSASL, wire.OpReconfig:
	default:
		request.refusal = wire.Unimplemented
	}
	request.identity = c.identity.Load()
	return request
}

// answerLocally adds the answer to the outbox. The replica's lock must be held.
func (c *conn) answerLocally(local localRequest) {
	if c.out.sealed.Load() {
		return
	}
	var request wire.Request
	err := request.Decode(local.frame)
	reply := wire.Reply{Xid: request.Xid, Zxid: c.server.replica.machine.Zxid(), Result: wire.Result{Opcode: request.Opcode}}
	switch {
	case request.Opcode == wire.OpAuth || request.Opcode == wire.OpSASL:
		reply.Zxid, reply.Code = 0, local.refusal
	case local.refusal != wire.OK:
		reply.Zxid, reply.Code = wire.NoZxid, local.refusal
	case request.Opcode == wire.OpReconfig:
		reply.Code = wire.ReconfigDisabled
	case err != nil:
		reply.Code = wire.CodeOf(err)
	default:
		reply.Code = wire.CodeOf(c.evaluate(&request, local.identity, &reply))
	}
	c.out.addReply(&reply)
	if local.refusal != wire.OK {
		c.close(fmt.Errorf("opcode %d was refused with %v", request.Opcode, local.refusal))
	}
}

func (c *conn) evaluate(request *wire.Request, who *identity, reply *wire.Reply) (err error) {
	r := c.server.replica
	switch request.Opcode {
	case wire.OpMultiRead:
		reply.Results, err = r.machine.ReadMulti(request.Ops, &who.Caller)
	case wire.OpGetEphemerals:
		reply.Names = r.machine.Ephemerals(c.session, request.Path)
	case wire.OpWhoAmI:
		reply.Identities = who.describe()
	case wire.OpAddWatch, wire.OpCheckWatches, wire.OpRemoveWatches:
		err = c.manageWatch(&request.Op)
	case wire.OpSetWatches, wire.OpSetWatches2:
		c.restoreWatches(&request.Watches)
	default:
		err = r.machine.Read(&request.Op, &who.Caller, &reply.Result)
		if request.Watch && (err == nil || request.Opcode == wire.OpExists && errors.Is(err, znode.ErrNoNode)) {
			mode := watch.Data
			if request.Opcode == wire.OpGetChildren || request.Opcode == wire.OpGetChildren2 {
				mode = watch.Children
			}
			c.watch(request.Path, mode)
		}
	}
	return err
}

func (c *conn) watch(path string, mode watch.Mode) {
	r := c.server.replica
	r.watching.Lock()
	defer r.watching.Unlock()
	r.watches.Add(c, path, mode)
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
	if !known {
		return wire.ErrMarshalling
	}
	r := c.server.replica
	r.watching.Lock()
	defer r.watching.Unlock()
	switch {
	case op.Opcode == wire.OpAddWatch:
		r.watches.Add(c, op.Path, mode)
	case r.watches.Modes(c, op.Path)&mode == 0:
		return wire.ErrNoWatcher
	case op.Opcode == wire.OpRemoveWatches:
		r.watches.Remove(c, op.Path, mode)
	}
	return nil
}

// restoreWatches sets the watches that a client had on its last connection,
// firing at once each one-shot watch whose node has changed since.
func (c *conn) restoreWatches(w *wire.Watches) {
	tree := c.server.replica.machine.Tree
	fire := func(event znode.EventType, path string) {
		c.out.addFrame((&wire.Event{Zxid: wire.NoZxid, Type: event, Path: path}).Append(nil))
	}
	for _, path := range w.Data {
		switch n := tree.Lookup(path); {
		case n == nil:
			fire(znode.Deleted, path)
		case n.Stat().Mzxid > w.Since:
			fire(znode.DataChanged, path)
		default:
			c.watch(path, watch.Data)
		}
	}
	for _, path := range w.Exist {
		if tree.Lookup(path) != nil {
			fire(znode.Created, path)
		} else {
			c.watch(path, watch.Data)
		}
	}
	for _, path := range w.Children {
		switch n := tree.Lookup(path); {
		case n == nil:
			fire(znode.Deleted, path)
		case n.Stat().Pzxid > w.Since:
			fire(znode.ChildrenChanged, path)
		default:
			c.watch(path, watch.Children)
		}
	}
	for _, path := range w.Persistent {
		c.watch(path, watch.Persistent)
	}
	for _, path := range w.Recursive {
		c.watch(path, watch.Recursive)
	}
}
