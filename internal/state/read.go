package state

import (
	"strings"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// MaxMultiReadBytes bounds the reply to a multiRead, which could otherwise ask
// for one large node tens of thousands of times.
const MaxMultiReadBytes = 64 << 20

// Read evaluates an operation that looks at one node, into result.
func (m *Machine) Read(op *wire.Op, caller *znode.Caller, result *wire.Result) error {
	perms := znode.PermRead
	switch {
	case op.Opcode == wire.OpGetACL:
		perms |= znode.PermAdmin
	case op.Opcode == wire.OpExists && strings.ContainsRune(op.Path, 0):
		return znode.ErrBadArguments
	}
	n, err := m.Tree.Access(op.Path, caller, perms)
	if err != nil {
		return err
	}
	result.Stat = n.Stat()
	switch op.Opcode {
	case wire.OpGetData:
		result.Data = n.Data()
	case wire.OpGetACL:
		result.ACL = n.Policy().EntriesFor(caller)
	case wire.OpGetChildren, wire.OpGetChildren2:
		result.Names = n.Children()
	case wire.OpGetAllChildrenNumber:
		result.Count = int32(n.Descendants())
	}
	return nil
}

// ReadMulti evaluates the parts of a multiRead, which fail independently.
func (m *Machine) ReadMulti(ops []wire.Op, caller *znode.Caller) ([]wire.Result, error) {
	results, size := make([]wire.Result, len(ops)), 0
	for i := range ops {
		result := &results[i]
		result.Opcode = ops[i].Opcode
		if err := m.Read(&ops[i], caller, result); err != nil {
			*result = wire.Result{Opcode: wire.OpError, Code: wire.CodeOf(err)}
		}
		if size += result.ReadBytes(); size > MaxMultiReadBytes {
			return nil, wire.ErrMarshalling
		}
	}
	return results, nil
}

// Ephemerals returns those of a session's nodes whose paths start with prefix.
func (m *Machine) Ephemerals(owner session.ID, prefix string) []string {
	// ZooKeeper trims the prefix, with Java's idea of space, for this test only.
	if trimmed := strings.TrimFunc(prefix, func(r rune) bool { return r <= ' ' }); trimmed == "" || trimmed == "/" {
		prefix = ""
	}
	return m.Tree.Ephemerals(owner, prefix)
}
