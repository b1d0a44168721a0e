package state

import (
	"cmp"
	"errors"
	"math"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// Logged reports whether a request goes through the log. Besides the writes
// that is sync, whose place in the log makes the reads after it linearizable,
// and ping, whose reply promises that the renewal has been committed.
func Logged(opcode wire.Opcode) bool {
	switch opcode {
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL, wire.OpDelete,
		wire.OpSetData, wire.OpSetACL, wire.OpMulti, wire.OpCloseSession, wire.OpSync, wire.OpPing,
		wire.OpCheckNotExists, wire.OpCreateIfNotExists, wire.OpRemoveRecursive:
		return true
	default:
		return false
	}
}

// write carries out one logged request, and fills in m.reply and m.outcome.
func (m *Machine) write(frame []byte, lease *session.Lease) {
	request, reply := &m.request, &m.reply
	err := request.Decode(frame)
	*reply = wire.Reply{Xid: request.Xid, Result: wire.Result{Opcode: request.Opcode}, Results: reply.Results[:0]}
	switch {
	case request.Opcode == wire.OpPing:
		reply.Xid = wire.XidPing
	case request.Opcode == wire.OpSync:
		reply.Path = request.Path
	case request.Opcode == wire.OpCloseSession:
		m.endSession(lease)
	case err != nil:
		m.zxid++ // As in ZooKeeper, a write that fails uses one too.
	default:
		m.zxid++
		err = m.transact(request, reply)
	}
	reply.Zxid, reply.Code = m.zxid, wire.CodeOf(err)
}

func (m *Machine) transact(request *wire.Request, reply *wire.Reply) (err error) {
	tx := m.Tree.Begin(m.zxid, m.entry.UnixMillis, &m.command.Caller)
	m.ceiling = max(cmp.Or(m.command.MaxTreeBytes, math.MaxInt64), m.Tree.Bytes())
	var succeeded bool
	if request.Opcode == wire.OpMulti {
		succeeded, err = m.multi(tx, request.Ops, reply)
	} else {
		err = m.operate(tx, &request.Op, &reply.Result)
		succeeded = err == nil
	}
	if succeeded {
		m.outcome.Changes = tx.Commit()
	} else {
		m.outcome.OverQuota = ""
		tx.Rollback()
	}
	return err
}

// multi reports the failure of a part in the reply's Results, not as an error.
func (m *Machine) multi(tx *znode.Txn, ops []wire.Op, reply *wire.Reply) (succeeded bool, err error) {
	for i := range ops {
		if err := settleOpcode(&ops[i]); err != nil {
			return false, err
		}
	}
	failure := wire.OK
	for i := 0; i < len(ops) && failure == wire.OK; i++ {
		result := wire.Result{Opcode: ops[i].Opcode}
		if result.Opcode == wire.OpCreateContainer || result.Opcode == wire.OpCreateTTL {
			result.Opcode = wire.OpCreate2
		}
		failure = wire.CodeOf(m.operate(tx, &ops[i], &result))
		reply.Results = append(reply.Results, result)
	}
	if failure == wire.OK {
		return true, nil
	}
	for i := range reply.Results {
		reply.Results[i] = wire.Result{Opcode: wire.OpError}
	}
	reply.Results[len(reply.Results)-1].Code = failure
	for len(reply.Results) < len(ops) {
		reply.Results = append(reply.Results, wire.Result{Opcode: wire.OpError, Code: wire.RuntimeInconsistency})
	}
	return false, nil
}

// settleOpcode makes a create inside a multi follow its mode, as ZooKeeper
// does there. On its own, a create follows its opcode.
func settleOpcode(op *wire.Op) error {
	switch op.Opcode {
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer:
		if !op.Mode.Valid() || op.Mode.TTL() {
			return wire.ErrMarshalling
		}
	case wire.OpCreateTTL:
		if !op.Mode.TTL() {
			op.Opcode = wire.OpCreate
		}
	default:
		return nil
	}
	if op.Mode == wire.ModeContainer {
		op.Opcode = wire.OpCreateContainer
	}
	return nil
}

func (m *Machine) operate(tx *znode.Txn, op *wire.Op, result *wire.Result) (err error) {
	before := m.Tree.Usage()
	switch op.Opcode {
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
		result.Path, result.Stat, err = m.create(tx, op)
	case wire.OpDelete:
		err = tx.Delete(op.Path, op.Version)
	case wire.OpSetData:
		result.Stat, err = tx.SetData(op.Path, op.Data, op.Version)
	case wire.OpSetACL:
		result.Stat, err = tx.SetACL(op.Path, op.ACL, op.Version)
	case wire.OpCheck:
		err = tx.Check(op.Path, op.Version)
	case wire.OpCheckNotExists:
		err = tx.CheckAbsent(op.Path, op.Version)
	case wire.OpCreateIfNotExists:
		if result.Path, _, err = m.create(tx, op); errors.Is(err, znode.ErrNodeExists) {
			result.Path, err = op.Path, nil
		}
	case wire.OpRemoveRecursive:
		err = tx.DeleteSubtree(op.Path, int(min(op.Limit, math.MaxInt32)))
	default:
		err = wire.ErrUnimplemented
	}
	switch {
	case err != nil:
	case m.Tree.Bytes() > m.ceiling:
		m.outcome.TreeFull, err = true, znode.ErrQuotaExceeded
	case !m.command.EnforceQuota:
	default:
		written := result.Path
		if op.Opcode == wire.OpSetData {
			written = op.Path
		}
		var over string
		over, err = m.Tree.CheckQuotas(written, before)
		m.outcome.OverQuota = cmp.Or(m.outcome.OverQuota, over)
	}
	return err
}

func (m *Machine) create(tx *znode.Txn, op *wire.Op) (string, znode.Stat, error) {
	switch {
	case op.Mode.TTL() && m.command.DisableTTL:
		return "", znode.Stat{}, wire.ErrUnimplemented
	case !op.Mode.Valid() || op.Mode.TTL() != (op.Opcode == wire.OpCreateTTL):
		return "", znode.Stat{}, znode.ErrBadArguments
	}
	spec := znode.Spec{Path: op.Path, Data: op.Data, ACL: op.ACL, Sequential: op.Mode.Sequential()}
	switch {
	case op.Opcode == wire.OpCreateContainer:
		spec.Kind = znode.Container
	case op.Opcode == wire.OpCreateTTL:
		spec.Kind, spec.TTLMillis = znode.TTL, op.TTLMillis
	case op.Mode.Ephemeral():
		spec.Kind, spec.Owner = znode.Ephemeral, m.command.Session
	}
	return tx.Create(spec)
}
