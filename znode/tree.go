package znode

import (
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/coordd/coordd/session"
)

// A Tree is a hierarchy of znodes. Any number of goroutines may read it at
// once, but a transaction or Freeze must have it to itself.
type Tree struct {
	root       *Node
	generation uint32

	// The indexes are derived from the nodes, and kept in step by index and
	// unindex.
	policies       policyTable
	ephemerals     map[session.ID]map[string]struct{}
	unwanted       *btree.BTreeG[unwantedNode]
	ephemeralCount int
	nodeBytes      int64

	txn Txn
}

// An unwantedNode is a childless container or TTL node, which may be removed
// after the time due.
type unwantedNode struct {
	due  int64
	path string
}

// containerDue sorts the emptied containers ahead of all TTL nodes.
const containerDue = -1 << 63

// NewTree returns a tree that holds only the reserved nodes.
func NewTree() *Tree {
	t := newEmptyTree()
	open := NewPolicy(OpenACL())
	t.root = &Node{policy: open}
	t.root.setText("", []byte{})
	t.index("/", t.root)
	reserve := func(path string, n *Node) {
		_, name, _ := Split(path)
		n.setText(name, []byte{})
		t.attach(path, n)
	}
	reserve(systemPath, &Node{policy: open})
	reserve(quotaPath, &Node{policy: open})
	reserve(ConfigPath, &Node{policy: NewPolicy([]ACL{{PermRead, Anyone}}), aversion: -1})
	return t
}

func newEmptyTree() *Tree {
	earlier := func(a, b unwantedNode) bool { return a.due < b.due || a.due == b.due && a.path < b.path }
	return &Tree{
		policies:   policyTable{byKey: map[string]*sharedPolicy{}},
		ephemerals: map[session.ID]map[string]struct{}{},
		unwanted:   btree.NewBTreeGOptions(earlier, btree.Options{NoLocks: true}),
	}
}

// Len returns the number of nodes, the root included.
func (t *Tree) Len() int { return t.root.Descendants() + 1 }

// Bytes returns about how much memory the tree takes. It follows from the nodes
// alone, so every copy of a tree gives the same number.
func (t *Tree) Bytes() int64 { return t.nodeBytes + t.policies.bytes }

// Lookup returns the node at path, or nil. As in ZooKeeper, "" is the root too.
func (t *Tree) Lookup(path string) *Node {
	if path == "/" || path == "" {
		return t.root
	}
	if path[0] != '/' {
		return nil
	}
	n := t.root
	for name := range strings.SplitSeq(path[1:], "/") {
		if n = n.Child(name); n == nil {
			break
		}
	}
	return n
}

// Access returns the node at path if the caller has any of perms on it.
func (t *Tree) Access(path string, caller *Caller, perms Perms) (*Node, error) {
	switch n := t.Lookup(path); {
	case n == nil:
		return nil, ErrNoNode
	case !n.policy.Allows(caller, perms):
		return nil, ErrNoAuth
	default:
		return n, nil
	}
}

// EphemeralCount returns the number of ephemeral nodes.
func (t *Tree) EphemeralCount() int { return t.ephemeralCount }

// Ephemerals returns those paths of a session's nodes that start with prefix, sorted.
func (t *Tree) Ephemerals(owner session.ID, prefix string) []string {
	var paths []string
	for path := range t.ephemerals[owner] {
		if strings.HasPrefix(path, prefix) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// EmptiedContainers yields the containers whose last child has gone.
func (t *Tree) EmptiedContainers() iter.Seq[string] {
	return t.unwantedBetween(containerDue, containerDue+1)
}

// ExpiredTTLs yields the TTL nodes whose time is up at now, in Unix milliseconds.
func (t *Tree) ExpiredTTLs(now int64) iter.Seq[string] {
	return t.unwantedBetween(containerDue+1, now)
}

func (t *Tree) unwantedBetween(from, before int64) iter.Seq[string] {
	return func(yield func(string) bool) {
		t.unwanted.Ascend(unwantedNode{due: from}, func(n unwantedNode) bool {
			return n.due < before && yield(n.path)
		})
	}
}

// unwantedAfter returns the time after which n may be removed unasked.
func (n *Node) unwantedAfter() (due int64, ok bool) {
	switch n.Kind() {
	case Container:
		return containerDue, n.numChildren() == 0 && n.history().creations > 0
	case TTL:
		return n.mtime + n.lifetime(), n.numChildren() == 0
	default:
		return 0, false
	}
}

// own returns the node at path, which must exist, ready to be changed: it and
// its ancestors are first copied if frozen. Each of them is counted as having
// that much more below it.
func (t *Tree) own(path string, growth Usage) *Node {
	if t.root.generation != t.generation {
		t.root = t.root.thawed(t.generation)
	}
	n := t.root
	if path != "/" {
		for name := range strings.SplitSeq(path[1:], "/") {
			n.family.below.add(growth)
			at, child := n.family.find(name)
			if child.generation != t.generation {
				child = child.thawed(t.generation)
				n.family.replace(at, child)
			}
			n = child
		}
	}
	if growth != (Usage{}) {
		n.ownFamily().below.add(growth)
	}
	return n
}

// attach puts the childless n at path and returns its parent.
func (t *Tree) attach(path string, n *Node) *Node {
	parentPath, _, _ := Split(path)
	parent := t.own(parentPath, Usage{+1, int64(len(n.Data()))})
	t.unindexUnwanted(parentPath, parent)
	parent.family.insert(n)
	t.index(path, n)
	return parent
}

// detach removes n, the childless node at path, and returns its parent.
func (t *Tree) detach(path string, n *Node) *Node {
	parentPath, name, _ := Split(path)
	parent := t.own(parentPath, Usage{-1, -int64(len(n.Data()))})
	at, _ := parent.family.find(name)
	parent.family.remove(at)
	t.unindex(path, n)
	t.indexUnwanted(parentPath, parent)
	return parent
}

// resize notes that the data of the node at path has grown.
func (t *Tree) resize(path string, growth int) {
	if parentPath, _, _ := Split(path); growth != 0 && path != "/" {
		t.own(parentPath, Usage{Bytes: int64(growth)})
	}
}

// bytes is n's share of Tree.Bytes. The indexes hold the whole path of a node
// that is not Persistent.
func (n *Node) bytes(path string) int64 {
	const fixedBytes = 128
	if n.Kind() == Persistent {
		path = path[strings.LastIndexByte(path, '/')+1:]
	}
	return int64(fixedBytes + len(path) + len(n.Data()))
}

// index needs only the name of a Persistent node, not its path.
func (t *Tree) index(path string, n *Node) {
	t.nodeBytes += n.bytes(path)
	if shared := t.policies.retain(n.policy); shared != n.policy {
		n.policy = shared
	}
	t.indexUnwanted(path, n)
	if owner := session.ID(n.lifetime()); n.Kind() == Ephemeral {
		if t.ephemerals[owner] == nil {
			t.ephemerals[owner] = map[string]struct{}{}
		}
		t.ephemerals[owner][path] = struct{}{}
		t.ephemeralCount++
	}
}

func (t *Tree) unindex(path string, n *Node) {
	t.nodeBytes -= n.bytes(path)
	t.policies.release(n.policy)
	t.unindexUnwanted(path, n)
	if owner := session.ID(n.lifetime()); n.Kind() == Ephemeral {
		t.ephemeralCount--
		if delete(t.ephemerals[owner], path); len(t.ephemerals[owner]) == 0 {
			delete(t.ephemerals, owner)
		}
	}
}

func (t *Tree) indexUnwanted(path string, n *Node) {
	if due, ok := n.unwantedAfter(); ok {
		t.unwanted.Set(unwantedNode{due, path})
	}
}

func (t *Tree) unindexUnwanted(path string, n *Node) {
	if due, ok := n.unwantedAfter(); ok {
		t.unwanted.Delete(unwantedNode{due, path})
	}
}
