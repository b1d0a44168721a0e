package znode

import (
	"slices"
	"strings"

	"github.com/coordd/coordd/session"
)

// Every other client waits for a transaction, so these bound the nodes that its
// calls of DeleteSubtree remove in all, and the paths that they spell out.
const (
	maxSubtreeNodes     = 100_000
	maxSubtreePathBytes = 64 << 20
)

// Delete removes a childless node.
func (tx *Txn) Delete(path string, version int32) error {
	switch n, err := tx.deletable(path); {
	case err != nil:
		return err
	case !matches(version, n.version):
		return ErrBadVersion
	case n.numChildren() > 0:
		return ErrNotEmpty
	default:
		tx.remove(path, n)
		return nil
	}
}

// DeleteSubtree removes a node and all below it, children first, if they are at
// most limit nodes. It needs the permissions that listing and deleting them one
// by one would.
func (tx *Txn) DeleteSubtree(path string, limit int) error {
	top, err := tx.deletable(path)
	if err != nil {
		return err
	}
	type found struct {
		path string
		node *Node
	}
	all := []found{{path, top}}
	for i := 0; i < len(all); i++ {
		parent := all[i]
		mayEmpty := parent.node.policy.Allows(tx.caller, PermRead) && parent.node.policy.Allows(tx.caller, PermDelete)
		if parent.node.numChildren() > 0 && !mayEmpty {
			return ErrNoAuth
		}
		if top.Descendants() >= min(limit, maxSubtreeNodes-tx.subtreeNodes) {
			return ErrNotEmpty
		}
		for name, child := range parent.node.ChildrenAfter("") {
			if tx.subtreePathBytes += len(parent.path) + len(name); tx.subtreePathBytes > maxSubtreePathBytes {
				return ErrNotEmpty
			}
			all = append(all, found{parent.path + "/" + name, child})
		}
	}
	tx.subtreeNodes += len(all)
	for _, doomed := range slices.Backward(all) {
		// Removing its children may have replaced the node with a copy.
		tx.remove(doomed.path, tx.tree.Lookup(doomed.path))
	}
	return nil
}

func (tx *Txn) deletable(path string) (*Node, error) {
	parentPath, _, ok := Split(path)
	if !ok || strings.ContainsRune(path, 0) || reserved(path) {
		return nil, ErrBadArguments
	}
	if _, err := tx.tree.Access(parentPath, tx.caller, PermDelete); err != nil {
		return nil, err
	}
	if n := tx.tree.Lookup(path); n != nil {
		return n, nil
	}
	return nil, ErrNoNode
}

// DeleteEphemerals removes all of a session's nodes, whatever their ACLs.
func (tx *Txn) DeleteEphemerals(owner session.ID) {
	for _, path := range tx.tree.Ephemerals(owner, "") {
		tx.remove(path, tx.tree.Lookup(path))
	}
}

// DeleteUnwanted removes the node at path, whatever its ACL, if it is an
// emptied container or an expired TTL node.
func (tx *Txn) DeleteUnwanted(path string) {
	if n := tx.tree.Lookup(path); n != nil {
		if due, ok := n.unwantedAfter(); ok && due < tx.time {
			tx.remove(path, n)
		}
	}
}

func (tx *Txn) remove(path string, n *Node) {
	parentPath, _, _ := Split(path)
	parent := tx.tree.detach(path, n)
	tx.undo = append(tx.undo, undoStep{path: path, deleted: true, node: *n, parent: parent.family.history})
	parent.family.pzxid = tx.zxid
	tx.changes = append(tx.changes, Change{Deleted, path, n.policy}, Change{ChildrenChanged, parentPath, parent.policy})
}
