// Package znode is the tree of znodes, with ZooKeeper's rules for paths,
// versions and ACLs. It is a plain, deterministic data structure: zxids and
// times come in as arguments, and the changes to announce go out as values.
package znode

import (
	"errors"
	"fmt"

	"github.com/coordd/coordd/session"
)

// The ways in which an operation on the tree can be refused.
var (
	ErrBadArguments            = errors.New("invalid path or argument")
	ErrNoNode                  = errors.New("node does not exist")
	ErrNoAuth                  = errors.New("not allowed by the ACL")
	ErrBadVersion              = errors.New("version does not match")
	ErrNoChildrenForEphemerals = errors.New("an ephemeral node cannot have children")
	ErrNodeExists              = errors.New("node already exists")
	ErrNotEmpty                = errors.New("node has children")
	ErrInvalidACL              = errors.New("invalid ACL")
	ErrQuotaExceeded           = errors.New("a quota or a limit of the server has been reached")
)

// A Zxid numbers a transaction. Later transactions have higher ones.
type Zxid int64

func (z Zxid) String() string { return fmt.Sprintf("0x%x", uint64(z)) }

// AnyVersion matches every version of a node.
const AnyVersion int32 = -1

// A Stat is a node's metadata. Times are Unix milliseconds.
type Stat struct {
	Czxid          Zxid // created the node
	Mzxid          Zxid // last set its data
	Ctime          int64
	Mtime          int64
	Version        int32 // counts changes of data
	Cversion       int32 // counts changes to the set of children
	Aversion       int32 // counts changes of ACL
	EphemeralOwner session.ID
	DataLength     int32
	NumChildren    int32
	Pzxid          Zxid // last added or removed a child
}

// A Kind says what, other than a delete, ends a node's life.
type Kind uint8

const (
	// Persistent nodes stay until they are deleted.
	Persistent Kind = iota
	// Ephemeral nodes go with the session that created them.
	Ephemeral
	// Container nodes go some time after their last child.
	Container
	// TTL nodes go once childless and unchanged for their time to live.
	TTL
)

// MaxTTLMillis is the longest time to live, about 35 years.
const MaxTTLMillis = 1<<40 - 1

// An EventType says what happened to a node. The values are ZooKeeper's.
type EventType int32

// The things that can happen to a node.
const (
	Created EventType = iota + 1
	Deleted
	DataChanged
	ChildrenChanged
)

// A Change is one thing that a transaction did to one node.
type Change struct {
	Type EventType
	Path string
	// Policy is the node's ACL at the time, which decides who may be told.
	Policy *Policy
}
