package znode

import (
	"iter"
	"strings"
	"unsafe"

	"github.com/coordd/coordd/session"
)

// A Node is one znode. A pointer to one is valid until the tree next changes.
//
// Its fields fill an 80-byte allocation, and a tree holds millions of them.
type Node struct {
	// text is the name and, unless the data is null, a slash and the data.
	text   string
	policy *Policy
	family *family // nil in a Persistent node that never had a child

	czxid, mzxid      Zxid
	ctime, mtime      int64
	version, aversion int32

	// A node older than the tree's generation may be part of a View, and is
	// copied before it changes.
	generation uint32
	nameBytes  uint32
}

// family is what most nodes do without.
type family struct {
	children
	history
	// below is the Usage of all descendants.
	below Usage
	// lifetime is the owning session of an Ephemeral node, and the
	// milliseconds to live of a TTL node.
	lifetime int64
	kind     Kind
}

// history is what a parent remembers of children that may since have gone.
type history struct {
	// creations counts the children ever created. It is the next sequence
	// number.
	creations int64
	pzxid     Zxid
}

// setText copies both its arguments.
func (n *Node) setText(name string, data []byte) {
	if n.nameBytes = uint32(len(name)); data == nil {
		n.text = strings.Clone(name)
	} else {
		n.text = name + "/" + string(data)
	}
}

func (n *Node) name() string { return n.text[:n.nameBytes] }

// Data returns the node's data, which the caller may keep but not change.
// Nil is ZooKeeper's null, which differs from empty.
func (n *Node) Data() []byte {
	if int(n.nameBytes) == len(n.text) {
		return nil
	}
	// As a slice, text would make every node a fifth larger.
	return unsafe.Slice(unsafe.StringData(n.text), len(n.text))[n.nameBytes+1:]
}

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
		DataLength:  int32(len(n.Data())),
		NumChildren: int32(children),
	}
	if n.Kind() == Ephemeral {
		stat.EphemeralOwner = session.ID(n.lifetime())
	}
	return stat
}

// Children returns the names of the node's children, sorted. Each, like those
// from ChildrenAfter and ChildAt, keeps its node's present data in memory.
func (n *Node) Children() []string {
	if n.family == nil {
		return nil
	}
	names := make([]string, 0, n.family.count)
	for child := range n.family.from(place{}) {
		names = append(names, child.name())
	}
	return names
}

// ChildrenAfter yields, in order, the children whose names sort after the given one.
func (n *Node) ChildrenAfter(after string) iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		if n.family == nil {
			return
		}
		for child := range n.family.from(n.family.after(after)) {
			if !yield(child.name(), child) {
				return
			}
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
	return n.family.count
}

func (n *Node) history() history {
	if n.family == nil {
		return history{pzxid: n.czxid}
	}
	return n.family.history
}

func (n *Node) lifetime() int64 {
	if n.family == nil {
		return 0
	}
	return n.family.lifetime
}

// ownFamily returns the family of a node that may be changed, making it if need be.
func (n *Node) ownFamily() *family {
	if n.family == nil {
		n.family = &family{history: n.history()}
	}
	return n.family
}

// Child returns the child with the given name, or nil.
func (n *Node) Child(name string) *Node {
	if n.family == nil {
		return nil
	}
	_, child := n.family.find(name)
	return child
}

// thawed returns a copy of a frozen node that may be changed. The two share
// their list of children until either side writes to it.
func (n *Node) thawed(generation uint32) *Node {
	thawed := *n
	thawed.generation = generation
	if n.family != nil {
		family := *n.family
		family.children = family.thawed()
		thawed.family = &family
	}
	return &thawed
}
