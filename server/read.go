package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/watch"
	"github.com/coordd/coordd/znode"
)

// A localRequest is one that this member answers by itself.
type localRequest struct {
	frame    []byte
	identity *identity
	opcode   wire.Opcode
	// refusal, unless OK, is the whole answer, and closes the connection.
	refusal wire.Code
	// weight is about how many megabytes answering can take, at worst.
	weight int
	// token answers a step of SASL.
	token []byte
}

// admit sizes up a local request, and does the part of it that later requests
// depend on, which cannot wait for its turn to be answered.
func (c *conn) admit(opcode wire.Opcode, frame []byte) localRequest {
	request := localRequest{frame: frame, opcode: opcode, weight: 1}
	if !c.admitted && opcode != wire.OpAuth && opcode != wire.OpSASL {
		c.server.warnOfClient(c.socket, "refused a client that has not authenticated", slog.Any("schemes", c.server.cfg.RequiredSchemes))
		request.refusal = wire.AuthRequired
		return request
	}
	switch opcode {
	case wire.OpAuth:
		if !c.authenticate(frame) {
			c.server.stats.authFailures.Add(1)
			request.refusal = wire.AuthFailed
		}
	case wire.OpSASL:
		request.token, request.refusal = c.stepSASL(frame)
	case wire.OpGetData, wire.OpGetACL:
		request.weight += c.server.cfg.MaxRequestBytes >> 20
	case wire.OpGetChildren, wire.OpGetChildren2, wire.OpGetEphemerals, wire.OpSetWatches, wire.OpSetWatches2,
		wire.OpFilteredList:
		request.weight = 16
	case wire.OpListPage:
		request.weight = 2
	case wire.OpMultiRead:
		request.weight = state.MaxMultiReadBytes >> 20
	case wire.OpExists, wire.OpGetAllChildrenNumber, wire.OpWhoAmI,
		wire.OpAddWatch, wire.OpCheckWatches, wire.OpRemoveWatches, wire.OpResumeWatches, wire.OpReconfig:
	default:
		if !state.Logged(opcode) { // Those come here from read-only sessions.
			request.refusal = wire.Unimplemented
		}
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
	case request.Opcode == wire.OpAuth || request.Opcode == wire.OpSASL || local.refusal == wire.AuthRequired:
		reply.Zxid, reply.Code, reply.Data = 0, local.refusal, local.token
	case local.refusal != wire.OK:
		reply.Zxid, reply.Code = wire.NoZxid, local.refusal
	case c.readOnly && (state.Logged(request.Opcode) || request.Opcode == wire.OpReconfig):
		if request.Opcode != wire.OpPing && request.Opcode != wire.OpCloseSession {
			reply.Code = wire.NotReadOnly
		}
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
	} else if request.Opcode == wire.OpCloseSession {
		c.close(errEvicted)
	}
}

func (c *conn) evaluate(request *wire.Request, who *identity, reply *wire.Reply) (err error) {
	r := c.server.replica
	switch request.Opcode {
	case wire.OpMultiRead:
		reply.Results, err = r.machine.ReadMulti(request.Ops, &who.Caller)
		for i := 0; c.speaksKeeper && i < len(reply.Results); i++ {
			reply.Results[i].Opcode = request.Ops[i].Opcode // ClickHouse needs it on a failed part too.
		}
	case wire.OpGetEphemerals:
		if !c.readOnly { // Its id is whatever the client says.
			reply.Names = r.machine.Ephemerals(c.session, request.Path)
		}
	case wire.OpWhoAmI:
		reply.Identities = who.describe()
	case wire.OpAddWatch, wire.OpCheckWatches, wire.OpRemoveWatches:
		err = c.manageWatch(&request.Op)
	case wire.OpSetWatches, wire.OpSetWatches2:
		err = c.restoreWatches(c.takeFarewell(&request.Watches), who)
	case wire.OpResumeWatches:
		reply.Gap, err = c.resumeWatches(&request.Watches, who)
	default:
		if request.Watch && request.Path == wire.FeaturesPath {
			c.wantsFarewell, request.Watch = true, false // With a watch, the read would be of a real node.
		}
		err = r.machine.Read(&request.Op, &who.Caller, &reply.Result)
		reply.Path = request.Path // Not sent, but it tells the backlog which replies are alike.
		if request.Path == wire.KeeperFlagsPath && request.Opcode == wire.OpGetData && err == nil && reply.Stat.Czxid == 0 {
			c.speaksKeeper = true
		}
		if request.Watch && (err == nil || request.Opcode == wire.OpExists && errors.Is(err, znode.ErrNoNode)) {
			mode := watch.Children
			if request.Opcode == wire.OpExists || request.Opcode == wire.OpGetData {
				mode = watch.Data
			}
			err = cmp.Or(c.watch(request.Path, mode), err)
		}
	}
	return err
}

// takeFarewell takes the watch on our features out of those to be restored. There
// is no such node, so it would fire at once, and its event would be a false farewell.
func (c *conn) takeFarewell(w *wire.Watches) *wire.Watches {
	for _, paths := range [...]*[]string{&w.Data, &w.Exist, &w.Children} {
		before := len(*paths)
		*paths = slices.DeleteFunc(*paths, func(path string) bool { return path == wire.FeaturesPath })
		c.wantsFarewell = c.wantsFarewell || len(*paths) < before
	}
	return w
}
