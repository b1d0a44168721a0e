package wire

import (
	"bytes"
	"encoding/binary"
	"unsafe"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/znode"
)

// A Result is the outcome of an Op. Its Opcode says which other fields count.
type Result struct {
	Opcode Opcode
	Code   Code
	Path   string
	Data   []byte // also a sasl's token
	Stat   znode.Stat
	ACL    []znode.ACL
	Names  []string // of children, or the paths of ephemerals
	Count  int32    // getAllChildrenNumber
	More   bool     // listPage: there are children after the last of Names
	Gap    bool     // resumeWatches: events may have been missed
}

// A Reply answers a Request. It has a body only if its Code is OK.
type Reply struct {
	Xid  int32
	Zxid znode.Zxid
	Result
	// Results holds the parts of a multi or multiRead. A part that failed has
	// the Opcode OpError, except in a multiRead for ClickHouse; the reply's own
	// Code stays OK.
	Results    []Result
	Identities []znode.Identity // whoAmI
}

// ReadBytes returns the size of the data and names in the result, which are all
// that can make the answer to a read large.
func (r *Result) ReadBytes() int {
	size := len(r.Data)
	for _, name := range r.Names {
		size += jute.PrefixBytes + len(name)
	}
	return size
}

// ReadBytes is that of the reply's own result and of a multiRead's parts, with
// the memory that each of those takes even when it is empty.
func (r *Reply) ReadBytes() int {
	size := r.Result.ReadBytes()
	for i := 0; r.Opcode == OpMultiRead && i < len(r.Results); i++ {
		size += int(unsafe.Sizeof(Result{})) + r.Results[i].ReadBytes()
	}
	return size
}

// Append appends the reply to buf as a frame.
func (r *Reply) Append(buf []byte) []byte {
	c := jute.Encoder(buf)
	start := c.BeginFrame()
	r.codeAll(&c)
	c.EndFrame(start)
	return c.Buffer()
}

// A LargeFrame is an encoded reply in three parts. The middle one is not a copy
// of the node's data but the data itself.
type LargeFrame [3][]byte

// EncodeLarge is Append for a reply that is not worth copying.
func (r *Reply) EncodeLarge() LargeFrame {
	const headerBytes, otherBytes = jute.PrefixBytes + 16, 128
	if r.Opcode != OpGetData || r.Code != OK || r.Data == nil {
		frame := r.Append(make([]byte, 0, otherBytes+r.ReadBytes()))
		return LargeFrame{frame[:headerBytes], frame[headerBytes:]}
	}
	hollow := *r
	hollow.Data = nil
	frame := hollow.Append(make([]byte, 0, otherBytes))
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-jute.PrefixBytes+len(r.Data)))
	binary.BigEndian.PutUint32(frame[headerBytes:], uint32(len(r.Data)))
	return LargeFrame{frame[:headerBytes+jute.PrefixBytes], r.Data, frame[headerBytes+jute.PrefixBytes:]}
}

// Readdress returns the frame as the answer to another request.
func (f LargeFrame) Readdress(xid int32, zxid znode.Zxid) LargeFrame {
	f[0] = bytes.Clone(f[0])
	c := jute.Encoder(f[0][:jute.PrefixBytes])
	jute.Int(&c, &xid)
	jute.Long(&c, &zxid)
	return f
}

// Decode reads a frame's contents as the reply to a request with the given
// opcode, which the frame does not repeat. Data is part of frame, not a copy.
func (r *Reply) Decode(frame []byte, opcode Opcode) error {
	*r = Reply{Result: Result{Opcode: opcode}}
	c := jute.Decoder(frame)
	r.codeAll(&c)
	return c.Err()
}

func (r *Reply) codeAll(c *jute.Codec) {
	header := c.Block(16)
	jute.IntAt(header, 0, &r.Xid)
	jute.LongAt(header, 4, &r.Zxid)
	jute.IntAt(header, 12, &r.Code)
	switch {
	case r.Code != OK:
	case r.Opcode == OpMulti || r.Opcode == OpMultiRead:
		r.codeResults(c)
	case r.Opcode == OpWhoAmI:
		CodeIdentities(c, &r.Identities)
	default:
		r.code(c)
	}
}

func (r *Result) code(c *jute.Codec) {
	switch r.Opcode {
	case OpCreate, OpSync, OpCreateIfNotExists:
		jute.String(c, &r.Path)
	case OpCreate2, OpCreateContainer, OpCreateTTL:
		jute.String(c, &r.Path)
		codeStat(c, &r.Stat)
	case OpExists, OpSetData, OpSetACL:
		codeStat(c, &r.Stat)
	case OpGetData, OpReconfig:
		jute.Bytes(c, &r.Data)
		codeStat(c, &r.Stat)
	case OpGetACL:
		CodeACL(c, &r.ACL)
		codeStat(c, &r.Stat)
	case OpGetChildren, OpGetEphemerals:
		jute.Strings(c, &r.Names)
	case OpGetChildren2, OpFilteredList:
		jute.Strings(c, &r.Names)
		codeStat(c, &r.Stat)
	case OpListPage:
		jute.Strings(c, &r.Names)
		codeStat(c, &r.Stat)
		jute.Bool(c, &r.More)
	case OpResumeWatches:
		jute.Bool(c, &r.Gap)
	case OpGetAllChildrenNumber:
		jute.Int(c, &r.Count)
	case OpAddWatch, OpError: // Both repeat the code as their body.
		jute.Int(c, &r.Code)
	case OpSASL:
		jute.Bytes(c, &r.Data)
	}
}

func (r *Reply) codeResults(c *jute.Codec) {
	if !c.Decoding() {
		for i := range r.Results {
			part := &r.Results[i]
			(&partHeader{opcode: part.Opcode, code: part.Code}).run(c)
			part.codePart(c)
		}
		endOfParts(c)
		return
	}
	for header := (partHeader{}); header.run(c); {
		r.Results = append(r.Results, Result{Opcode: header.opcode, Code: header.code})
		r.Results[len(r.Results)-1].codePart(c)
	}
}

func (r *Result) codePart(c *jute.Codec) {
	if r.Code == OK || r.Opcode == OpError {
		r.code(c)
	}
}

func codeStat(c *jute.Codec, s *znode.Stat) {
	b := c.Block(68)
	jute.LongAt(b, 0, &s.Czxid)
	jute.LongAt(b, 8, &s.Mzxid)
	jute.LongAt(b, 16, &s.Ctime)
	jute.LongAt(b, 24, &s.Mtime)
	jute.IntAt(b, 32, &s.Version)
	jute.IntAt(b, 36, &s.Cversion)
	jute.IntAt(b, 40, &s.Aversion)
	jute.LongAt(b, 44, &s.EphemeralOwner)
	jute.IntAt(b, 52, &s.DataLength)
	jute.IntAt(b, 56, &s.NumChildren)
	jute.LongAt(b, 60, &s.Pzxid)
}

// An Event tells a client that a watch has fired.
type Event struct {
	Zxid znode.Zxid
	Type znode.EventType
	Path string
	// Position numbers the changes of one zxid from 1. It is sent only on a
	// connection that has used resumeWatches, and is otherwise zero.
	Position int32
}

// IsEvent reports whether a frame from the server holds an Event, not a Reply.
func IsEvent(frame []byte) bool {
	var xid int32
	c := jute.Decoder(frame)
	jute.Int(&c, &xid)
	return xid == XidEvent
}

// Append appends the event to buf as a frame.
func (e *Event) Append(buf []byte) []byte {
	c := jute.Encoder(buf)
	start := c.BeginFrame()
	e.code(&c)
	c.EndFrame(start)
	return c.Buffer()
}

// Decode reads a frame's contents.
func (e *Event) Decode(frame []byte) error {
	c := jute.Decoder(frame)
	e.code(&c)
	return c.Err()
}

func (e *Event) code(c *jute.Codec) {
	const stateConnected int32 = 3
	xid, code, state := XidEvent, OK, stateConnected
	jute.Int(c, &xid)
	jute.Long(c, &e.Zxid)
	jute.Int(c, &code)
	jute.Int(c, &e.Type)
	jute.Int(c, &state)
	jute.String(c, &e.Path)
	if c.Decoding() {
		e.Position = 0
	}
	if e.Position != 0 || c.Decoding() && len(c.Buffer()) > 0 {
		jute.Int(c, &e.Position)
	}
}
