package znode

import (
	"iter"

	"github.com/tidwall/btree"

	"github.com/coordd/coordd/session"
)

// A Node is one znode. A pointer to one is valid until the tree next changes.
//
// Its fields fill a 96-byte allocation, and a tree holds millions of them.
type Node struct {
	data   []byte // never changed in place, so it can be handed out
	policy *Policy
	family *family // nil until the first child is created

	czxid, mzxid Zxid
	ctime, mtime int64
	// lifetime is the owning session of an Ephemeral node, and the
	// milliseconds to live of a TTL node.
	lifetime          int64
	version, aversion int32

	// A node older than the tree's generation may be part of a View, and is
	// copied before it changes.
	generation uint32
	kind       Kind
}

// family is what only a parent needs.
type family struct {
	children btree.Map[string, *Node]
	history
	// below is the Usage of all descendants.
	below Usage
}

// history is what a parent remembers of children that may since have gone.
type history struct {
	// creations counts the children ever created. It is the next sequence
	// number.
	creations int64
	pzxid     Zxid
}

// Data returns the node's data, which the caller may keep but not change.
// Nil is ZooKeeper's null, which differs from empty.
func (n *Node) Data() []byte { return n.data }

// Policy returns the node's ACL.
func (n *Node) Policy() *Policy { return n.policy }

// Stat returns the node's metadata.
func (n *Node) Stat() Stat {
	history, children := n.history(), n.numChildren()
	stat := Stat{
		Czxid: n.czxid, Mzxid: n.mzxid, Pzxid: history.pzxid,
		Ctime: n.ctime, Mtime: n.mtime,
		Version: n.version, Aversion: n.aversion,
		// Creations plus deletions, where deletions are creations less survivors.
		Cversion:    int32(2*history.creations - int64(children)),
		DataLength:  int32(len(n.data)),
		NumChildren: int32(children),
	}
	if n.kind == Ephemeral {
		stat.EphemeralOwner = session.ID(n.lifetime)
	}
	return stat
}

// Children returns the names of the node's children, sorted.
func (n *Node) Children() []string {
	if n.family == nil {
		return nil
	}
	return n.family.children.Keys()
}

// ChildrenAfter yields, in order, the children whose names sort after the given one.
func (n *Node) ChildrenAfter(after string) iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		if n.family != nil {
			n.family.children.Ascend(after, func(name string, child *Node) bool { return name == after || yield(name, child) })
		}
	}
}

// Descendants returns the number of nodes below this one.
func (n *Node) Descendants() int {
	if n.family == nil {
		return 0
	}
	return int(n.family.below.Nodes)
}

func (n *Node) numChildren() int {
	if n.family == nil {
		return 0
	}
	return n.family.children.Len()
}

func (n *Node) history() history {
	if n.family == nil {
		return history{pzxid: n.czxid}
	}
	return n.family.history
}

// Child returns the child with the given name, or nil.
func (n *Node) Child(name string) *Node {
	if n.family == nil {
		return nil
	}
	child, _ := n.family.children.Get(name)
	return child
}

// thawed returns a copy of a frozen node that may be changed. The two share
// their list of children until either side writes to it.
func (n *Node) thawed(generation uint32) *Node {
	thawed := *n
	thawed.generation = generation
	if n.family != nil {
		// Copy marks its receiver too, so it must not see the frozen family.
		family := *n.family
		family.children = *family.children.Copy()
		thawed.family = &family
	}
	return &thawed
}
