// Package wire is ZooKeeper's client protocol. Each message can be both
// encoded and decoded, so that servers and clients share one description.
package wire

import (
	"errors"
	"fmt"

	"github.com/coordd/coordd/znode"
)

// An Opcode names a kind of request.
type Opcode int32

// The opcodes of ZooKeeper 3.9 that clients send.
const (
	OpCreate               Opcode = 1
	OpDelete               Opcode = 2
	OpExists               Opcode = 3
	OpGetData              Opcode = 4
	OpSetData              Opcode = 5
	OpGetACL               Opcode = 6
	OpSetACL               Opcode = 7
	OpGetChildren          Opcode = 8
	OpSync                 Opcode = 9
	OpPing                 Opcode = 11
	OpGetChildren2         Opcode = 12
	OpCheck                Opcode = 13
	OpMulti                Opcode = 14
	OpCreate2              Opcode = 15
	OpReconfig             Opcode = 16
	OpCheckWatches         Opcode = 17
	OpRemoveWatches        Opcode = 18
	OpCreateContainer      Opcode = 19
	OpCreateTTL            Opcode = 21
	OpMultiRead            Opcode = 22
	OpAuth                 Opcode = 100
	OpSetWatches           Opcode = 101
	OpSASL                 Opcode = 102
	OpGetEphemerals        Opcode = 103
	OpGetAllChildrenNumber Opcode = 104
	OpSetWatches2          Opcode = 105
	OpAddWatch             Opcode = 106
	OpWhoAmI               Opcode = 107
	OpCloseSession         Opcode = -11

	// OpError marks a failed part of a multi in the reply.
	OpError Opcode = -1
)

// The xids with a fixed meaning.
const (
	XidEvent int32 = -1
	XidPing  int32 = -2
)

// NoZxid is the zxid of a reply or event that belongs to no transaction.
const NoZxid znode.Zxid = -1

// A CreateMode says what kind of node to create. It is not a set of bits.
type CreateMode int32

// The modes of a create.
const (
	ModePersistent CreateMode = iota
	ModeEphemeral
	ModeSequential
	ModeEphemeralSequential
	ModeContainer
	ModeTTL
	ModeTTLSequential
)

// Valid reports whether m is one of the modes above.
func (m CreateMode) Valid() bool { return ModePersistent <= m && m <= ModeTTLSequential }

// Sequential reports whether the name gets a sequence number.
func (m CreateMode) Sequential() bool {
	return m == ModeSequential || m == ModeEphemeralSequential || m == ModeTTLSequential
}

// Ephemeral reports whether the node goes with its session.
func (m CreateMode) Ephemeral() bool { return m == ModeEphemeral || m == ModeEphemeralSequential }

// TTL reports whether the node has a time to live.
func (m CreateMode) TTL() bool { return m == ModeTTL || m == ModeTTLSequential }

// A WatchKind selects watches in addWatch, checkWatches and removeWatches.
// The first numbers them differently from the other two.
type WatchKind int32

// The kinds for addWatch.
const (
	AddPersistent WatchKind = iota
	AddRecursive
)

// The kinds for checkWatches and removeWatches.
const (
	WatchChildren WatchKind = iota + 1
	WatchData
	WatchAny
	WatchPersistent
	WatchRecursive
)

// A Code is the outcome of a request.
type Code int32

// The outcomes that coordd reports. Clients fail on codes they do not know, so
// none may be invented.
const (
	OK                      Code = 0
	SystemError             Code = -1
	RuntimeInconsistency    Code = -2 // a part of a multi that follows the one that failed
	MarshallingError        Code = -5
	Unimplemented           Code = -6
	BadArguments            Code = -8
	NoQuorum                Code = -13 // a reconfig that the members could not carry out
	NoNode                  Code = -101
	NoAuth                  Code = -102
	BadVersion              Code = -103
	NoChildrenForEphemerals Code = -108
	NodeExists              Code = -110
	NotEmpty                Code = -111
	InvalidACL              Code = -114
	AuthFailed              Code = -115
	NotReadOnly             Code = -119
	NoWatcher               Code = -121
	ReconfigDisabled        Code = -123
	AuthRequired            Code = -124
	QuotaExceeded           Code = -125
)

// The refusals that do not come from the tree.
var (
	ErrMarshalling      = errors.New("malformed request")
	ErrUnimplemented    = errors.New("operation is not supported")
	ErrNoWatcher        = errors.New("no such watch")
	ErrNoQuorum         = errors.New("the new members could not form a working ensemble")
	ErrReconfigDisabled = errors.New("reconfig is disabled")
	ErrNotReadOnly      = errors.New("the member is read-only")
	ErrAuthRequired     = errors.New("the server requires authentication")
)

var errorCodes = []struct {
	err  error
	code Code
}{
	{znode.ErrNoNode, NoNode},
	{znode.ErrNodeExists, NodeExists},
	{znode.ErrBadVersion, BadVersion},
	{znode.ErrNoAuth, NoAuth},
	{znode.ErrNotEmpty, NotEmpty},
	{znode.ErrBadArguments, BadArguments},
	{znode.ErrInvalidACL, InvalidACL},
	{znode.ErrNoChildrenForEphemerals, NoChildrenForEphemerals},
	{znode.ErrQuotaExceeded, QuotaExceeded},
	{ErrMarshalling, MarshallingError},
	{ErrUnimplemented, Unimplemented},
	{ErrNoWatcher, NoWatcher},
	{ErrNoQuorum, NoQuorum},
	{ErrReconfigDisabled, ReconfigDisabled},
	{ErrNotReadOnly, NotReadOnly},
	{ErrAuthRequired, AuthRequired},
}

// CodeOf returns the code that reports err.
func CodeOf(err error) Code {
	if err == nil {
		return OK
	}
	for _, known := range errorCodes {
		if errors.Is(err, known.err) {
			return known.code
		}
	}
	return SystemError
}

func (c Code) String() string {
	for _, known := range errorCodes {
		if known.code == c {
			return fmt.Sprintf("%d (%v)", int32(c), known.err)
		}
	}
	return fmt.Sprint(int32(c))
}
