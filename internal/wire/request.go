package wire

import (
	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/znode"
)

// An Op is an operation on its own or as a part of a multi. Its Opcode says
// which other fields count; decoding leaves the rest as they were.
type Op struct {
	Opcode    Opcode
	Path      string
	Data      []byte // also an auth's credential and a sasl's token
	ACL       []znode.ACL
	Mode      CreateMode
	TTLMillis int64
	Version   int32
	Watch     bool
	WatchKind WatchKind

	Filter Filter // filteredList
	After  string // listPage
	Limit  uint32 // listPage, removeRecursive
}

// A Request is any frame that a client sends after the handshake.
type Request struct {
	Xid int32
	Op
	Ops      []Op   // multi, multiRead
	Scheme   string // auth
	Watches  Watches
	Reconfig Reconfig
}

// A Reconfig changes the members. Its lists are separated by commas.
type Reconfig struct {
	// Leaving has ids, and the others have server lines. NewMembers, unless it
	// is empty, is the whole ensemble.
	Joining, Leaving, NewMembers string
	// FromVersion is that of /zookeeper/config, or AnyConfigVersion.
	FromVersion znode.Zxid
}

// AnyConfigVersion matches every version of the list of members.
const AnyConfigVersion znode.Zxid = -1

// Watches is what setWatches restores on a new connection.
type Watches struct {
	// Since is the last zxid that the client saw.
	Since znode.Zxid
	// Position, for resumeWatches, is that of the last event seen of Since, or
	// zero if the client has seen all of them.
	Position                                     int32
	Data, Exist, Children, Persistent, Recursive []string
}

// Append appends the request to buf as a frame.
func (r *Request) Append(buf []byte) []byte {
	c := jute.Encoder(buf)
	start := c.BeginFrame()
	r.codeHeader(&c)
	r.codeBody(&c)
	c.EndFrame(start)
	return c.Buffer()
}

// DecodeHeader reads only Xid and Opcode from a frame's contents.
func (r *Request) DecodeHeader(frame []byte) error {
	c := jute.Decoder(frame)
	r.codeHeader(&c)
	return c.Err()
}

// Decode reads a frame's contents, reusing r's lists. Data is part of frame,
// not a copy. As in ZooKeeper, bytes after the last field are ignored.
func (r *Request) Decode(frame []byte) error {
	c := jute.Decoder(frame)
	r.codeHeader(&c)
	r.codeBody(&c)
	if c.Err() != nil {
		return ErrMarshalling
	}
	return nil
}

func (r *Request) codeHeader(c *jute.Codec) {
	header := c.Block(8)
	jute.IntAt(header, 0, &r.Xid)
	jute.IntAt(header, 4, &r.Opcode)
}

func (r *Request) codeBody(c *jute.Codec) {
	switch r.Opcode {
	case OpMulti, OpMultiRead:
		r.codeOps(c)
	case OpAuth:
		var unused int32
		jute.Int(c, &unused)
		jute.String(c, &r.Scheme)
		jute.Bytes(c, &r.Data)
	case OpSetWatches, OpSetWatches2:
		r.Watches.code(c, r.Opcode == OpSetWatches2)
	case OpReconfig:
		for _, list := range []*string{&r.Reconfig.Joining, &r.Reconfig.Leaving, &r.Reconfig.NewMembers} {
			if c.Decoding() || *list != "" {
				jute.String(c, list)
			} else {
				jute.Bytes(c, new([]byte)) // To ZooKeeper an empty list is not an absent one.
			}
		}
		jute.Long(c, &r.Reconfig.FromVersion)
	case OpResumeWatches:
		r.Watches.codeResumed(c)
	default:
		r.code(c)
	}
}

func (op *Op) code(c *jute.Codec) {
	switch op.Opcode {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL, OpCreateIfNotExists:
		jute.String(c, &op.Path)
		jute.Bytes(c, &op.Data)
		CodeACL(c, &op.ACL)
		jute.Int(c, &op.Mode)
		if op.Opcode == OpCreateTTL {
			jute.Long(c, &op.TTLMillis)
		}
	case OpDelete, OpCheck, OpCheckNotExists:
		jute.String(c, &op.Path)
		jute.Int(c, &op.Version)
	case OpExists, OpGetData, OpGetChildren, OpGetChildren2:
		jute.String(c, &op.Path)
		jute.Bool(c, &op.Watch)
	case OpSetData:
		jute.String(c, &op.Path)
		jute.Bytes(c, &op.Data)
		jute.Int(c, &op.Version)
	case OpSetACL:
		jute.String(c, &op.Path)
		CodeACL(c, &op.ACL)
		jute.Int(c, &op.Version)
	case OpGetACL, OpSync, OpGetEphemerals, OpGetAllChildrenNumber:
		jute.String(c, &op.Path)
	case OpAddWatch, OpCheckWatches, OpRemoveWatches:
		jute.String(c, &op.Path)
		jute.Int(c, &op.WatchKind)
	case OpSASL:
		jute.Bytes(c, &op.Data)
	default:
		op.codeExtension(c)
	}
}

func (r *Request) codeOps(c *jute.Codec) {
	if !c.Decoding() {
		for i := range r.Ops {
			(&partHeader{opcode: r.Ops[i].Opcode, code: -1}).run(c)
			r.Ops[i].code(c)
		}
		endOfParts(c)
		return
	}
	r.Ops = r.Ops[:0]
	for header := (partHeader{}); header.run(c); {
		if !r.Opcode.admits(header.opcode) {
			c.Fail()
			return
		}
		r.Ops = append(r.Ops, Op{Opcode: header.opcode})
		r.Ops[len(r.Ops)-1].code(c)
	}
}

// admits reports whether part may appear inside multi, which is OpMulti or
// OpMultiRead.
func (multi Opcode) admits(part Opcode) bool {
	switch part {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL, OpDelete, OpSetData, OpCheck,
		OpCheckNotExists, OpCreateIfNotExists, OpRemoveRecursive:
		return multi == OpMulti
	case OpGetData, OpGetChildren, OpExists, OpGetChildren2, OpFilteredList:
		return multi == OpMultiRead
	default:
		return false
	}
}

// A partHeader precedes each part of a multi, in both directions.
type partHeader struct {
	opcode Opcode
	done   bool
	code   Code
}

// run codes the header and reports whether a part follows it.
func (h *partHeader) run(c *jute.Codec) bool {
	jute.Int(c, &h.opcode)
	jute.Bool(c, &h.done)
	jute.Int(c, &h.code)
	return !h.done && c.Err() == nil
}

func endOfParts(c *jute.Codec) { (&partHeader{-1, true, -1}).run(c) }

func (w *Watches) code(c *jute.Codec, withPersistent bool) {
	jute.Long(c, &w.Since)
	jute.Strings(c, &w.Data)
	jute.Strings(c, &w.Exist)
	jute.Strings(c, &w.Children)
	if withPersistent {
		jute.Strings(c, &w.Persistent)
		jute.Strings(c, &w.Recursive)
	} else if c.Decoding() {
		w.Persistent, w.Recursive = nil, nil
	}
}

// CodeACL codes an access control list.
func CodeACL(c *jute.Codec, acl *[]znode.ACL) {
	for i := range jute.List(c, acl, 12) {
		entry := &(*acl)[i]
		jute.Int(c, &entry.Perms)
		jute.String(c, &entry.Scheme)
		jute.String(c, &entry.ID)
	}
}

// CodeIdentities codes a list of identities.
func CodeIdentities(c *jute.Codec, identities *[]znode.Identity) {
	for i := range jute.List(c, identities, 8) {
		jute.String(c, &(*identities)[i].Scheme)
		jute.String(c, &(*identities)[i].ID)
	}
}
