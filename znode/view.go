package znode

import (
	"errors"
	"fmt"
	"iter"
	"strings"
)

// A View is a tree as it stood at one moment. It can be read while the tree
// goes on changing.
type View struct{ root *Node }

// Freeze returns a View in constant time. The cost comes later and piecemeal:
// the first change to each node copies it.
func (t *Tree) Freeze() View {
	t.generation++
	return View{t.root}
}

// A Record is all that a tree holds about one node.
type Record struct {
	Name   string
	Depth  int32 // zero for the root
	Data   []byte
	Policy *Policy
	Kind   Kind
	// Lifetime is the owning session of an Ephemeral node, and the
	// milliseconds to live of a TTL node.
	Lifetime            int64
	Czxid, Mzxid, Pzxid Zxid
	Ctime, Mtime        int64
	Version, Aversion   int32
	// Creations counts the children ever created.
	Creations int64
}

// Len returns the number of nodes, the root included.
func (v View) Len() int { return v.root.Descendants() + 1 }

// Records yields every node, each followed by its children in order of name.
// A Record is valid until the next is yielded.
func (v View) Records() iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		var record Record
		var visit func(n *Node, depth int32) bool
		visit = func(n *Node, depth int32) bool {
			history := n.history()
			record = Record{
				Name: n.name(), Depth: depth, Data: n.Data(), Policy: n.policy, Kind: n.Kind(), Lifetime: n.lifetime(),
				Czxid: n.czxid, Mzxid: n.mzxid, Pzxid: history.pzxid, Ctime: n.ctime, Mtime: n.mtime,
				Version: n.version, Aversion: n.aversion, Creations: history.creations,
			}
			if !yield(&record) {
				return false
			}
			if n.family != nil {
				for child := range n.family.from(place{}) {
					if !visit(child, depth+1) {
						return false
					}
				}
			}
			return true
		}
		visit(v.root, 0)
	}
}

// Load builds a tree from records in the order that Records yields them.
func Load(records iter.Seq2[*Record, error]) (*Tree, error) {
	l := loader{tree: newEmptyTree()}
	for record, err := range records {
		if err == nil {
			err = l.add(record)
		}
		if err != nil {
			return nil, err
		}
	}
	if l.tree.root == nil {
		return nil, errors.New("the tree has no root")
	}
	l.finishBelow(0)
	return l.tree, nil
}

type loader struct {
	tree *Tree
	// nodes and names lead from the root to the node last added.
	nodes []*Node
	names []string
}

func (l *loader) add(r *Record) error {
	depth := int(r.Depth)
	if depth < 0 || depth > len(l.nodes) || (depth == 0) != (l.tree.root == nil) || r.Kind > TTL {
		return fmt.Errorf("node %q is out of place", r.Name)
	}
	l.finishBelow(depth)
	n := &Node{policy: r.Policy, czxid: r.Czxid, mzxid: r.Mzxid, ctime: r.Ctime, mtime: r.Mtime, version: r.Version, aversion: r.Aversion}
	n.setText(r.Name, r.Data)
	if recorded := (history{r.Creations, r.Pzxid}); recorded != n.history() || r.Kind != Persistent {
		n.family = &family{history: recorded, kind: r.Kind, lifetime: r.Lifetime}
	}
	if depth == 0 {
		l.tree.root = n
	} else {
		parent := l.nodes[depth-1]
		if r.Name <= parent.ownFamily().lastName() || strings.Contains(r.Name, "/") || parent.Kind() == Ephemeral {
			return fmt.Errorf("node %q cannot be where it is", r.Name)
		}
		parent.family.insert(n)
	}
	l.nodes, l.names = append(l.nodes, n), append(l.names, r.Name)
	return nil
}

// finishBelow indexes the nodes at depth and deeper, whose children are all in.
func (l *loader) finishBelow(depth int) {
	for last := len(l.nodes) - 1; last >= depth; last-- {
		n, path := l.nodes[last], l.names[last]
		if n.Kind() != Persistent { // No index holds the path of any other.
			path = strings.Join(l.names, "/")
		}
		l.tree.index(path, n)
		if last > 0 {
			l.nodes[last-1].family.below.add(n.Usage())
		}
		l.nodes, l.names = l.nodes[:last], l.names[:last]
	}
}
