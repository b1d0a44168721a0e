package state

import (
	"errors"
	"strings"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// MaxMultiReadBytes bounds the reply to a multiRead, which could otherwise ask
// for one large node tens of thousands of times.
const MaxMultiReadBytes = 64 << 20

// notices are what getData finds at the paths where clients look for extensions.
var notices = map[string][]byte{
	wire.FeaturesPath:    []byte(wire.FeaturePingLease + " " + wire.FeatureListPage + " " + wire.FeatureResumeWatches + " " + wire.FeatureKeeper),
	wire.KeeperFlagsPath: {wire.KeeperFlags},
}

// Read evaluates an operation that looks at one node, into result.
func (m *Machine) Read(op *wire.Op, caller *znode.Caller, result *wire.Result) error {
	perms := znode.PermRead
	switch {
	case op.Opcode == wire.OpGetACL:
		perms |= znode.PermAdmin
	case op.Opcode == wire.OpExists && strings.ContainsRune(op.Path, 0):
		return znode.ErrBadArguments
	case op.Opcode == wire.OpFilteredList && op.Filter > wire.OnlyEphemeral:
		return znode.ErrBadArguments
	}
	n, err := m.Tree.Access(op.Path, caller, perms)
	if err != nil {
		// No list shows these, and a watch on one is for a real node.
		if notice := notices[op.Path]; notice != nil && op.Opcode == wire.OpGetData && !op.Watch && errors.Is(err, znode.ErrNoNode) {
			result.Data, result.Stat, err = notice, znode.Stat{DataLength: int32(len(notice))}, nil
		}
		return err
	}
	result.Stat = n.Stat()
	switch op.Opcode {
	case wire.OpGetData:
		if result.Data = n.Data(); znode.IsQuotaStats(op.Path) {
			result.Data, err = m.Tree.QuotaStats(op.Path, caller)
			result.Stat.DataLength = int32(len(result.Data))
		}
	case wire.OpExists:
		if znode.IsQuotaStats(op.Path) {
			stats, _ := m.Tree.QuotaStats(op.Path, caller) // They look empty to one who may not read them.
			result.Stat.DataLength = int32(len(stats))
		}
	case wire.OpGetACL:
		result.ACL = n.Policy().EntriesFor(caller)
	case wire.OpGetChildren, wire.OpGetChildren2:
		result.Names = n.Children()
		detach(result.Names, n)
	case wire.OpFilteredList:
		result.Names = filterChildren(n, op.Filter)
		detach(result.Names, n)
	case wire.OpListPage:
		result.Names, result.More = pageOfChildren(n, op.After, op.Limit)
		detach(result.Names, n)
	case wire.OpGetAllChildrenNumber:
		result.Count = int32(n.Descendants())
	}
	return err
}

// detach copies the names of a parent's children, unless they have little data.
// A reply that waits for a slow client would otherwise keep all that in memory.
func detach(names []string, parent *znode.Node) {
	const harmlessBytes = 128
	if parent.Usage().Bytes <= harmlessBytes*int64(len(names)+1) {
		return
	}
	copies := strings.Join(names, "")
	for i, name := range names {
		names[i], copies = copies[:len(name)], copies[len(name):]
	}
}

func filterChildren(n *znode.Node, filter wire.Filter) (names []string) {
	for name, child := range n.ChildrenAfter("") {
		if filter == wire.AllChildren || (filter == wire.OnlyEphemeral) == (child.Stat().EphemeralOwner != 0) {
			names = append(names, name)
		}
	}
	return names
}

func pageOfChildren(n *znode.Node, after string, limit uint32) (names []string, more bool) {
	size := 0
	for name := range n.ChildrenAfter(after) {
		size += jute.PrefixBytes + len(name)
		if len(names) > 0 && (uint32(len(names)) == limit || size > wire.MaxPageBytes) {
			return names, true
		}
		names = append(names, name)
	}
	return names, false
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
		if ops[i].Opcode == wire.OpFilteredList {
			const visitBytes = 16 // A child takes time even if it is left out.
			size += visitBytes * int(result.Stat.NumChildren)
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
