package znode

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/coordd/coordd/session"
)

// maxSequence is the last sequence number that fits in ten digits. One more
// would sort before its elders.
const maxSequence = 9_999_999_999

// maxExpansionBytes is about the most memory that one transaction's "auth" ACL
// entries may come to. Each stands for all of the caller's identities, so a
// small request could otherwise take gigabytes on every member.
const maxExpansionBytes = 4 << 20

// A Txn is a series of writes that share one zxid and one time, and stand or
// fall together. Each write sees those before it. One that fails changes
// nothing, and makes its checks in ZooKeeper's order.
type Txn struct {
	tree   *Tree
	zxid   Zxid
	time   int64
	caller *Caller

	changes                                        []Change
	undo                                           []undoStep
	expansionBytes, subtreeNodes, subtreePathBytes int

	// Scratch space, kept from one transaction to the next.
	acl []ACL
	key []byte
}

// An undoStep holds what one write replaced.
type undoStep struct {
	path string
	// created and deleted are what the write did, if it was not an update.
	created, deleted bool
	node             Node
	parent           history
}

// Begin starts a transaction at a time in Unix milliseconds. It must end with
// Commit or Rollback before the tree is otherwise used.
func (t *Tree) Begin(zxid Zxid, time int64, caller *Caller) *Txn {
	tx := &t.txn
	tx.tree, tx.zxid, tx.time, tx.caller = t, zxid, time, caller
	tx.changes, tx.undo = recycle(tx.changes), recycle(tx.undo)
	tx.expansionBytes, tx.subtreeNodes, tx.subtreePathBytes = 0, 0, 0
	return tx
}

// recycle empties a list, and lets go of one that a rare, huge transaction grew.
func recycle[T any](list []T) []T {
	if cap(list) > 1024 {
		return nil
	}
	clear(list)
	return list[:0]
}

// Commit ends the transaction and returns what it did, in order. The list is
// valid until the next Begin.
func (tx *Txn) Commit() []Change { return tx.changes }

// Rollback ends the transaction and undoes it.
func (tx *Txn) Rollback() {
	t := tx.tree
	for _, step := range slices.Backward(tx.undo) {
		parentPath, _, _ := Split(step.path)
		switch {
		case step.created:
			t.own(parentPath, Usage{}).family.history = step.parent
			t.detach(step.path, t.Lookup(step.path))
		case step.deleted:
			node := step.node
			t.attach(step.path, &node).family.history = step.parent
		default:
			n := t.own(step.path, Usage{})
			t.resize(step.path, len(step.node.Data())-len(n.Data()))
			t.unindex(step.path, n)
			// The family is not the update's to restore: later steps have
			// already put it back, perhaps as another copy.
			step.node.family, step.node.generation = n.family, n.generation
			*n = step.node
			t.index(step.path, n)
		}
	}
}

// A Spec describes a node to create.
type Spec struct {
	Path string
	Data []byte
	ACL  []ACL
	Kind Kind
	// Sequential appends the parent's next sequence number to Path.
	Sequential bool
	Owner      session.ID // of an Ephemeral node
	TTLMillis  int64      // of a TTL node
}

// Create adds a node and returns its path.
func (tx *Txn) Create(spec Spec) (string, Stat, error) {
	t, path := tx.tree, spec.Path
	parentPath, _, ok := Split(path)
	if !ok || strings.ContainsRune(path, 0) || spec.Kind == TTL && (spec.TTLMillis < 1 || spec.TTLMillis > MaxTTLMillis) {
		return "", Stat{}, ErrBadArguments
	}
	policy, err := tx.policy(spec.ACL)
	if err != nil {
		return "", Stat{}, err
	}
	parent, err := t.Access(parentPath, tx.caller, PermCreate)
	if err != nil {
		return "", Stat{}, err
	}
	before := parent.history()
	if spec.Sequential {
		// Adding one digit more, and dropping it, pads with zeros.
		path += string(strconv.AppendInt(make([]byte, 0, 20), maxSequence+1+before.creations, 10)[1:])
	}
	_, name, _ := Split(path)
	switch {
	case !ValidPath(path) || spec.Sequential && before.creations > maxSequence:
		return "", Stat{}, ErrBadArguments
	case path == "/" || parent.Child(name) != nil:
		return "", Stat{}, ErrNodeExists
	case parent.Kind() == Ephemeral:
		return "", Stat{}, ErrNoChildrenForEphemerals
	}

	n := &Node{policy: policy, generation: t.generation, czxid: tx.zxid, mzxid: tx.zxid, ctime: tx.time, mtime: tx.time}
	n.setText(name, spec.Data)
	if spec.Kind != Persistent {
		n.ownFamily().kind = spec.Kind
	}
	switch spec.Kind {
	case Ephemeral:
		n.family.lifetime = int64(spec.Owner)
	case TTL:
		n.family.lifetime = spec.TTLMillis
	}
	parent = t.attach(path, n)
	parent.family.history = history{before.creations + 1, tx.zxid}
	tx.undo = append(tx.undo, undoStep{path: path, created: true, parent: before})
	tx.changes = append(tx.changes, Change{Created, path, n.policy}, Change{ChildrenChanged, parentPath, parent.policy})
	return path, n.Stat(), nil
}

// Check fails unless the node exists, is readable and has the given version.
func (tx *Txn) Check(path string, version int32) error {
	_, err := tx.versioned(path, PermRead, version)
	return err
}

// CheckAbsent fails if the node exists with the given version.
func (tx *Txn) CheckAbsent(path string, version int32) error {
	switch err := tx.Check(path, version); {
	case err == nil:
		return ErrNodeExists
	case errors.Is(err, ErrNoNode) || errors.Is(err, ErrBadVersion):
		return nil
	default:
		return err
	}
}

// SetData replaces a node's data.
func (tx *Txn) SetData(path string, data []byte, version int32) (Stat, error) {
	n, err := tx.versioned(path, PermWrite, version)
	if err != nil {
		return Stat{}, err
	}
	n = tx.replaceData(path, n, data)
	n.version++
	return n.Stat(), nil
}

// SetConfig replaces the data at ConfigPath, which must exist. As in ZooKeeper,
// the node's version does not count that.
func (tx *Txn) SetConfig(data []byte) { tx.replaceData(ConfigPath, tx.tree.Lookup(ConfigPath), data) }

func (tx *Txn) replaceData(path string, n *Node, data []byte) *Node {
	n = tx.update(path, n)
	tx.tree.unindexUnwanted(path, n)
	growth := len(data) - len(n.Data())
	tx.tree.resize(path, growth)
	tx.tree.nodeBytes += int64(growth)
	n.setText(n.name(), data)
	n.mzxid, n.mtime = tx.zxid, tx.time
	tx.tree.indexUnwanted(path, n)
	tx.changes = append(tx.changes, Change{DataChanged, path, n.policy})
	return n
}

// SetACL replaces a node's ACL. That is not a Change: no watch reports it.
func (tx *Txn) SetACL(path string, acl []ACL, aversion int32) (Stat, error) {
	if !ValidPath(path) {
		return Stat{}, ErrBadArguments
	}
	policy, err := tx.policy(acl)
	if err != nil {
		return Stat{}, err
	}
	n, err := tx.tree.Access(path, tx.caller, PermAdmin)
	if err != nil {
		return Stat{}, err
	}
	if !matches(aversion, n.aversion) {
		return Stat{}, ErrBadVersion
	}
	n = tx.update(path, n)
	tx.tree.policies.release(n.policy)
	n.policy, n.aversion = tx.tree.policies.retain(policy), n.aversion+1
	return n.Stat(), nil
}

func (tx *Txn) versioned(path string, perms Perms, version int32) (*Node, error) {
	switch n, err := tx.tree.Access(path, tx.caller, perms); {
	// A path that leads to a node is valid, except for the root's other name.
	case path == "" || errors.Is(err, ErrNoNode) && !ValidPath(path):
		return nil, ErrBadArguments
	case err == nil && !matches(version, n.version):
		return nil, ErrBadVersion
	default:
		return n, err
	}
}

func matches(wanted, actual int32) bool { return wanted == AnyVersion || wanted == actual }

// update returns n, the node at path, ready to have its own fields changed.
func (tx *Txn) update(path string, n *Node) *Node {
	if n.generation != tx.tree.generation {
		n = tx.tree.own(path, Usage{})
	}
	tx.undo = append(tx.undo, undoStep{path: path, node: *n})
	return n
}

// policy returns the Policy for a requested ACL, a shared one if there is one.
func (tx *Txn) policy(requested []ACL) (_ *Policy, err error) {
	if tx.acl, err = resolveACL(tx.acl[:0], requested, tx.caller); err != nil {
		return nil, err
	}
	tx.key = appendPolicyKey(tx.key[:0], tx.acl)
	if shared := tx.tree.policies.byKey[string(tx.key)]; shared != nil {
		return shared.Policy, nil
	}
	if slices.ContainsFunc(requested, func(e ACL) bool { return e.Scheme == SchemeAuth }) {
		if tx.expansionBytes += policyBytes(tx.key, tx.acl); tx.expansionBytes > maxExpansionBytes {
			return nil, ErrInvalidACL
		}
	}
	return NewPolicy(tx.acl), nil
}
