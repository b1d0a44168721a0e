package state

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// A snapshot is a series of frames: a header, each session in order of ID, then
// each node in the order of znode.View.Records. Equal states give equal bytes.
const (
	// SnapshotVersion numbers that layout.
	SnapshotVersion = 1
	// maxRecordBytes is well above a node with the largest data and ACL.
	maxRecordBytes = 128 << 20
	flushBytes     = 64 << 10
)

type snapshotHeader struct {
	version int32
	zxid    znode.Zxid
	// unixMillis is the time of the last entry.
	unixMillis      int64
	sessions, nodes int64
}

func (h *snapshotHeader) code(c *jute.Codec) {
	jute.Int(c, &h.version)
	jute.Long(c, &h.zxid)
	jute.Long(c, &h.unixMillis)
	jute.Long(c, &h.sessions)
	jute.Long(c, &h.nodes)
}

func codeSession(c *jute.Codec, s *session.Session) {
	jute.Long(c, &s.ID)
	jute.Fixed(c, s.Password[:])
	jute.Long(c, &s.Owner)
	jute.Long(c, &s.Timeout)
	jute.Long(c, &s.LongestTimeout)
	jute.Long(c, &s.Renewals)
}

// codeRecord codes all but the Policy, which follows as a number. The first
// node to use a number has the ACL after it.
func codeRecord(c *jute.Codec, r *znode.Record) {
	jute.Int(c, &r.Depth)
	jute.String(c, &r.Name)
	jute.Bytes(c, &r.Data)
	jute.Byte(c, &r.Kind)
	jute.Long(c, &r.Lifetime)
	jute.Long(c, &r.Czxid)
	jute.Long(c, &r.Mzxid)
	jute.Long(c, &r.Pzxid)
	jute.Long(c, &r.Ctime)
	jute.Long(c, &r.Mtime)
	jute.Int(c, &r.Version)
	jute.Int(c, &r.Aversion)
	jute.Long(c, &r.Creations)
}

// A Snapshot is a Machine at one moment. It can be written out while the
// Machine goes on.
type Snapshot struct {
	header   snapshotHeader
	sessions func() []session.Session
	tree     znode.View
}

// Snapshot captures the state, in time that does not depend on the tree's size.
func (m *Machine) Snapshot() *Snapshot {
	sessions := make([]session.Session, 0, m.Sessions.Len())
	for lease := range m.Sessions.All() {
		sessions = append(sessions, lease.Session)
	}
	return &Snapshot{
		header: snapshotHeader{SnapshotVersion, m.zxid, m.entry.UnixMillis, int64(m.Sessions.Len()), int64(m.Tree.Len())},
		// Sorting can wait until nothing waits for it.
		sessions: sync.OnceValue(func() []session.Session {
			slices.SortFunc(sessions, func(a, b session.Session) int { return cmp.Compare(a.ID, b.ID) })
			return sessions
		}),
		tree: m.Tree.Freeze(),
	}
}

// Encode writes the snapshot to w.
func (s *Snapshot) Encode(w io.Writer) error {
	c := jute.Encoder(nil)
	start := c.BeginFrame()
	s.header.code(&c)
	c.EndFrame(start)
	sessions := s.sessions()
	for i := range sessions {
		start := c.BeginFrame()
		codeSession(&c, &sessions[i])
		c.EndFrame(start)
	}
	numbers := map[*znode.Policy]int32{}
	for record := range s.tree.Records() {
		start := c.BeginFrame()
		codeRecord(&c, record)
		if number, known := numbers[record.Policy]; known {
			jute.Int(&c, &number)
		} else {
			number, acl := int32(len(numbers)), record.Policy.Entries()
			numbers[record.Policy] = number
			jute.Int(&c, &number)
			wire.CodeACL(&c, &acl)
		}
		c.EndFrame(start)
		if len(c.Buffer()) >= flushBytes {
			if _, err := w.Write(c.Buffer()); err != nil {
				return err
			}
			c = jute.Encoder(c.Buffer()[:0])
		}
	}
	_, err := w.Write(c.Buffer())
	return err
}

// Restore builds a Machine from a snapshot. Every session gets a full timeout
// from now.
func Restore(r io.Reader, now session.Instant) (*Machine, error) {
	in := snapshotReader{frames: jute.NewFrameReader(r, maxRecordBytes)}
	var header snapshotHeader
	err := in.next(header.code)
	if header.version > SnapshotVersion {
		return nil, fmt.Errorf("snapshot format %d is newer than this build's, %d", header.version, SnapshotVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("read snapshot header: %w", err)
	}
	m := &Machine{zxid: header.zxid, entry: Entry{UnixMillis: header.unixMillis}}
	for range header.sessions {
		var s session.Session
		if err := in.next(func(c *jute.Codec) { codeSession(c, &s) }); err != nil {
			return nil, fmt.Errorf("read session: %w", err)
		}
		if !m.Sessions.Add(s, now) {
			return nil, fmt.Errorf("session %v is in the snapshot twice", s.ID)
		}
	}
	if m.Tree, err = znode.Load(in.records(header.nodes)); err != nil {
		return nil, fmt.Errorf("read tree: %w", err)
	}
	return m, nil
}

type snapshotReader struct {
	frames *jute.FrameReader
	codec  jute.Codec
}

func (in *snapshotReader) next(decode func(*jute.Codec)) error {
	frame, err := in.frames.Next()
	if err != nil {
		return err
	}
	in.codec = jute.Decoder(frame)
	decode(&in.codec)
	return in.codec.Err()
}

func (in *snapshotReader) records(count int64) iter.Seq2[*znode.Record, error] {
	var record znode.Record
	var policies []*znode.Policy
	decode := func(c *jute.Codec) {
		var number uint32
		codeRecord(c, &record)
		jute.Int(c, &number)
		if int(number) == len(policies) {
			var acl []znode.ACL
			wire.CodeACL(c, &acl)
			policies = append(policies, znode.NewPolicy(acl))
		}
		if int(number) >= len(policies) {
			c.Fail()
			return
		}
		record.Policy = policies[number]
	}
	return func(yield func(*znode.Record, error) bool) {
		for range count {
			if !yield(&record, in.next(decode)) {
				return
			}
		}
	}
}
