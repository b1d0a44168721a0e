package wire

import (
	"bytes"

	"github.com/coordd/coordd/internal/jute"
)

// The opcodes of ClickHouse Keeper, and from 700 coordd's own. ZooKeeper closes
// a connection that sends one.
const (
	OpFilteredList      Opcode = 500
	OpCheckNotExists    Opcode = 501
	OpCreateIfNotExists Opcode = 502
	OpRemoveRecursive   Opcode = 503

	OpListPage      Opcode = 700
	OpResumeWatches Opcode = 701
)

// FeaturesPath is where getData finds coordd's features, separated by spaces.
// No node can have this path, so ZooKeeper answers NoNode.
const FeaturesPath = "/zookeeper//features"

// The features.
const (
	// FeaturePingLease says that a ping's reply proves the session renewed.
	FeaturePingLease     = "ping-lease"
	FeatureListPage      = "list-page"
	FeatureResumeWatches = "resume-watches"
	// FeatureKeeper stands for all that KeeperFlags does.
	FeatureKeeper = "keeper"
)

// ClickHouse finds KeeperFlags at KeeperFlagsPath. From the top, its bits are
// filteredList, the wider multiRead, checkNotExists, createIfNotExists and
// removeRecursive.
const (
	KeeperFlagsPath = "/keeper/feature_flags"
	KeeperFlags     = 0b1111_1000
)

const (
	// MaxPageBytes bounds the names in a listPage reply, unless there is only one.
	MaxPageBytes = 512 << 10
)

// removalPart is how the header of a removeRecursive starts in a multi.
var removalPart = []byte{0, 0, byte(OpRemoveRecursive >> 8), byte(OpRemoveRecursive & 0xff), 0}

// MayRemoveSubtree is true of every request with a removeRecursive in it, and of
// the rare multi whose data looks like one. It does not decode the frame.
func MayRemoveSubtree(opcode Opcode, frame []byte) bool {
	return opcode == OpRemoveRecursive || opcode == OpMulti && bytes.Contains(frame, removalPart)
}

// A Filter selects children in a filteredList.
type Filter uint8

// The filters.
const (
	AllChildren Filter = iota
	NotEphemeral
	OnlyEphemeral
)

func (op *Op) codeExtension(c *jute.Codec) {
	switch op.Opcode {
	case OpFilteredList:
		jute.String(c, &op.Path)
		jute.Bool(c, &op.Watch)
		jute.Byte(c, &op.Filter)
	case OpRemoveRecursive:
		jute.String(c, &op.Path)
		jute.Int(c, &op.Limit)
	case OpListPage:
		jute.String(c, &op.Path)
		jute.Bool(c, &op.Watch)
		jute.String(c, &op.After)
		jute.Int(c, &op.Limit)
	}
}

func (w *Watches) codeResumed(c *jute.Codec) {
	if c.Decoding() {
		*w = Watches{}
	}
	jute.Long(c, &w.Since)
	jute.Int(c, &w.Position)
	jute.Strings(c, &w.Persistent)
	jute.Strings(c, &w.Recursive)
}
