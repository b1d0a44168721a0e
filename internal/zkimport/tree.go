package zkimport

import (
	"math"
	"strings"

	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// A node is a znode as ZooKeeper stores it.
type node struct {
	data     []byte
	policy   *znode.Policy
	children map[string]*node

	czxid, mzxid, pzxid znode.Zxid
	ctime, mtime        int64
	// owner is a session, or marks a container or a TTL node.
	owner             int64
	version, aversion int32
	// creations is ZooKeeper's stored cversion, and the next sequence number.
	creations int32
}

// The upper bits of an owner that is no session. Session ids hold the time
// there, so they differ even on servers numbered 128 and 255.
const (
	containerOwner = math.MinInt64
	ttlOwner       = ^int64(1<<56 - 1)
	// ZooKeeper 3.5.3 put a time to live beside the container's bit.
	oldTTLOwner = containerOwner
)

func (n *node) kind() (kind znode.Kind, lifetime int64) {
	switch mark := n.owner &^ znode.MaxTTLMillis; {
	case n.owner == 0:
		return znode.Persistent, 0
	case n.owner == containerOwner:
		return znode.Container, 0
	case mark == ttlOwner || mark == oldTTLOwner:
		return znode.TTL, n.owner & znode.MaxTTLMillis
	default:
		return znode.Ephemeral, n.owner
	}
}

// A tree is ZooKeeper's state during the replay. Unlike a znode.Tree it accepts
// changes that do not fit, as it must until the log has passed the snapshot.
type tree struct {
	root          *node
	timeoutMillis map[session.ID]int32
	// ephemerals may still list a path that went with an ancestor.
	ephemerals map[session.ID]map[string]struct{}
	// horizon is the last transaction that a snapshot is known to have seen.
	horizon znode.Zxid

	policies map[string]*znode.Policy // by their encoding in the log
	acl      []znode.ACL              // scratch space
}

func newTree() *tree {
	return &tree{
		timeoutMillis: map[session.ID]int32{}, ephemerals: map[session.ID]map[string]struct{}{},
		policies: map[string]*znode.Policy{},
	}
}

func (t *tree) saw(zxid znode.Zxid) {
	if counterOf(zxid) != 0 {
		t.horizon = max(t.horizon, zxid)
	}
}

func (t *tree) lookup(path string) *node {
	if path == "/" {
		return t.root
	}
	names, rooted := strings.CutPrefix(path, "/")
	if !rooted {
		return nil
	}
	n := t.root
	for name := range strings.SplitSeq(names, "/") {
		if n == nil {
			break
		}
		n = n.children[name]
	}
	return n
}

// put places n at path and returns its parent, if there is one.
func (t *tree) put(path string, n *node) (parent *node) {
	parentPath, name, _ := znode.Split(path)
	if parent = t.lookup(parentPath); parent == nil {
		return nil
	}
	if parent.children == nil {
		parent.children = map[string]*node{}
	}
	parent.children[name] = n
	if kind, _ := n.kind(); kind == znode.Ephemeral {
		owner := session.ID(n.owner)
		if t.ephemerals[owner] == nil {
			t.ephemerals[owner] = map[string]struct{}{}
		}
		t.ephemerals[owner][path] = struct{}{}
	}
	return parent
}

// remove deletes a node, along with any descendants, which are from its future.
func (t *tree) remove(path string, zxid znode.Zxid) {
	parentPath, name, _ := znode.Split(path)
	parent := t.lookup(parentPath)
	if parent == nil {
		return
	}
	if n := parent.children[name]; n != nil {
		delete(t.ephemerals[session.ID(n.owner)], path)
		delete(parent.children, name)
	}
	parent.pzxid = max(parent.pzxid, zxid)
}

// endSession returns the number of nodes that went with the session.
func (t *tree) endSession(id session.ID, zxid znode.Zxid) (removed int) {
	for path := range t.ephemerals[id] {
		if n := t.lookup(path); n != nil && n.owner == int64(id) {
			t.remove(path, zxid)
			removed++
		}
	}
	delete(t.ephemerals, id)
	delete(t.timeoutMillis, id)
	return removed
}
