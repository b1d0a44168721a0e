package history

import (
	"fmt"
	"path"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// A model is ZooKeeper's rules for the tree, as far as the workload uses them.
// It shares no logic with the server.
type model struct {
	tree Tree
	// changes is all that has happened, in order.
	changes []change
}

type change = wire.Event

// A draft is a transaction that has not touched the model yet.
type draft struct {
	base    Tree
	written map[string]*Node // nil for a deleted node
	zxid    znode.Zxid
	changes []change
}

func (m *model) draft(zxid znode.Zxid) *draft {
	return &draft{base: m.tree, written: map[string]*Node{}, zxid: zxid}
}

func (m *model) commit(d *draft) {
	for at, n := range d.written {
		if n == nil {
			delete(m.tree, at)
		} else {
			m.tree[at] = *n
		}
	}
	m.changes = append(m.changes, d.changes...)
}

// attempt returns the results of a write's parts, and its draft if all succeed.
func (m *model) attempt(op *Op, owner session.ID, zxid znode.Zxid) ([]wire.Result, *draft) {
	d, parts := m.draft(zxid), op.parts()
	results := make([]wire.Result, len(parts))
	for i, part := range parts {
		if results[i] = d.apply(part, owner); results[i].Code != wire.OK {
			clear(results[:i])
			for later := i + 1; later < len(parts); later++ {
				results[later].Code = wire.RuntimeInconsistency
			}
			return results, nil
		}
	}
	return results, d
}

func (m *model) endSession(id session.ID, zxid znode.Zxid) {
	d := m.draft(zxid)
	for _, at := range m.tree.paths(func(_ string, n Node) bool { return n.Stat.EphemeralOwner == id }) {
		d.remove(at)
	}
	m.commit(d)
}

func (m *model) read(op wire.Op) wire.Result {
	n, ok := m.tree[op.Path]
	if !ok {
		return wire.Result{Code: wire.NoNode}
	}
	result := wire.Result{Stat: n.Stat}
	switch op.Opcode {
	case wire.OpGetData:
		result.Data = []byte(n.Data)
	case wire.OpGetChildren2:
		for at := range m.tree {
			if dir, name := path.Split(at); dir == op.Path+"/" {
				result.Names = append(result.Names, name)
			}
		}
	}
	return result
}

// node returns a copy that the draft may change, or nil.
func (d *draft) node(at string) *Node {
	if _, known := d.written[at]; !known {
		if n, ok := d.base[at]; ok {
			d.written[at] = &n
		}
	}
	return d.written[at]
}

func (d *draft) apply(op wire.Op, owner session.ID) wire.Result {
	if op.Opcode == wire.OpCreate2 {
		return d.create(op, owner)
	}
	switch n := d.node(op.Path); {
	case n == nil:
		return wire.Result{Code: wire.NoNode}
	case op.Version != znode.AnyVersion && op.Version != n.Stat.Version:
		return wire.Result{Code: wire.BadVersion}
	case op.Opcode == wire.OpSetData:
		n.Data, n.Stat.DataLength, n.Stat.Mzxid = string(op.Data), int32(len(op.Data)), d.zxid
		n.Stat.Version++
		d.announce(znode.DataChanged, op.Path)
		return wire.Result{Stat: n.Stat}
	case op.Opcode == wire.OpDelete && n.Stat.NumChildren > 0:
		return wire.Result{Code: wire.NotEmpty}
	case op.Opcode == wire.OpDelete:
		d.remove(op.Path)
	}
	return wire.Result{}
}

func (d *draft) create(op wire.Op, owner session.ID) wire.Result {
	at, parent := op.Path, d.node(path.Dir(op.Path))
	if parent != nil && op.Mode.Sequential() {
		// Cversion counts creations and deletions, and NumChildren is their difference.
		at += fmt.Sprintf("%010d", (parent.Stat.Cversion+parent.Stat.NumChildren)/2)
	}
	switch {
	case parent == nil:
		return wire.Result{Code: wire.NoNode}
	case d.node(at) != nil:
		return wire.Result{Code: wire.NodeExists}
	case parent.Stat.EphemeralOwner != 0:
		return wire.Result{Code: wire.NoChildrenForEphemerals}
	}
	n := &Node{string(op.Data), znode.Stat{Czxid: d.zxid, Mzxid: d.zxid, Pzxid: d.zxid, DataLength: int32(len(op.Data))}}
	if op.Mode.Ephemeral() {
		n.Stat.EphemeralOwner = owner
	}
	d.written[at] = n
	d.announce(znode.Created, at)
	d.countChild(at, +1)
	return wire.Result{Path: at, Stat: n.Stat}
}

func (d *draft) remove(at string) {
	d.written[at] = nil
	d.announce(znode.Deleted, at)
	d.countChild(at, -1)
}

func (d *draft) countChild(child string, added int32) {
	parent := &d.node(path.Dir(child)).Stat
	parent.NumChildren, parent.Cversion, parent.Pzxid = parent.NumChildren+added, parent.Cversion+1, d.zxid
	d.announce(znode.ChildrenChanged, path.Dir(child))
}

func (d *draft) announce(event znode.EventType, at string) {
	d.changes = append(d.changes, change{Zxid: d.zxid, Type: event, Path: at, Position: int32(len(d.changes) + 1)})
}
