package consensus

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/raft"
	"github.com/klauspost/compress/s2"

	"github.com/coordd/coordd/internal/jute"
)

// entryOverhead is what an entry counts for towards a snapshot, beside its
// bytes. Replaying many small entries takes far longer than their size suggests.
const entryOverhead = 2 << 10

// A mark numbers a batch among those of its member.
type mark struct{ incarnation, sequence uint64 }

// follows reports whether m is the very next batch after last.
func (m mark) follows(last mark) bool {
	if m.incarnation > last.incarnation {
		return m.sequence == 1
	}
	return m.incarnation == last.incarnation && m.sequence == last.sequence+1
}

// An entryHeader precedes the batch in each command entry.
type entryHeader struct {
	behaviour uint8
	origin    raft.ServerID
	mark
}

func (h *entryHeader) code(c *jute.Codec) {
	jute.Byte(c, &h.behaviour)
	jute.String(c, &h.origin)
	jute.Long(c, &h.incarnation)
	jute.Long(c, &h.sequence)
}

func splitEntry(entry []byte, supported uint8) (header entryHeader, batch []byte, err error) {
	c := jute.Decoder(entry)
	if header.code(&c); header.behaviour > supported {
		return header, nil, fmt.Errorf("it needs behaviour version %d, and this build has %d; run a newer coordd",
			header.behaviour, supported)
	}
	return header, c.Buffer(), c.Err()
}

// fsm is Raft's state machine. It passes each member's batches on exactly once
// and in order, however often and in whatever order they were logged, which is
// what makes it safe to send them again.
type fsm struct {
	node    *Node
	machine StateMachine

	// lastApplied is replicated state, like the machine's.
	lastApplied map[raft.ServerID]mark
	// term and index are those of the last entry applied.
	term, index atomic.Uint64

	loggedBytes   int64        // since the last snapshot
	snapshotBytes atomic.Int64 // of the last snapshot, uncompressed
	snapshotDue   signal
	// earlyPercent keeps the members from all taking a large snapshot at once.
	earlyPercent int64
}

func (f *fsm) Apply(entry *raft.Log) any { return f.ApplyBatch([]*raft.Log{entry})[0] }

func (f *fsm) ApplyBatch(entries []*raft.Log) []any {
	last := entries[len(entries)-1]
	f.node.transport.announceCommit(position{last.Term, last.Index})
	for _, entry := range entries {
		// After a fault nothing more is applied, or an entry would be missed out.
		if entry.Type == raft.LogCommand && f.node.ctx.Err() == nil {
			f.apply(entry)
		}
		f.loggedBytes += int64(len(entry.Data)) + entryOverhead
	}
	f.term.Store(last.Term)
	f.index.Store(last.Index)
	if f.loggedBytes >= max(f.node.cfg.SnapshotBytes, f.snapshotBytes.Load()*(100-f.earlyPercent)/100) {
		f.loggedBytes, f.earlyPercent = 0, rand.Int64N(50)
		f.snapshotDue.raise()
	}
	return make([]any, len(entries))
}

func (f *fsm) apply(entry *raft.Log) {
	header, batch, err := splitEntry(entry.Data, f.node.cfg.Behaviour)
	if err != nil {
		f.node.fail(fmt.Errorf("apply log entry %d: %w", entry.Index, err))
		return
	}
	if header.follows(f.lastApplied[header.origin]) {
		f.lastApplied[header.origin] = header.mark
		f.term.Store(entry.Term)
		f.machine.Apply(Batch{Data: batch, Term: entry.Term, Time: entry.AppendedAt})
	}
	if proposer := f.node.proposer; header.origin == proposer.header.origin {
		proposer.logged(header.mark, f.lastApplied[header.origin])
	}
}

// The payload of a snapshot is compressed with S2, which checksums each block.
// It holds a frame with lastApplied, then the machine's state.

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	if err := f.node.ctx.Err(); err != nil {
		return nil, err // Entries may have been passed over.
	}
	var headers []entryHeader
	for _, origin := range slices.Sorted(maps.Keys(f.lastApplied)) {
		headers = append(headers, entryHeader{origin: origin, mark: f.lastApplied[origin]})
	}
	return &fsmSnapshot{fsm: f, headers: headers, encode: f.machine.Snapshot()}, nil
}

func codeHeaders(c *jute.Codec, headers *[]entryHeader) {
	for i := range jute.List(c, headers, 21) {
		(*headers)[i].code(c)
	}
}

type fsmSnapshot struct {
	fsm     *fsm
	headers []entryHeader
	encode  func(io.Writer) error
}

func (s *fsmSnapshot) Release() {}

func (s *fsmSnapshot) Persist(sink raft.SnapshotSink) error {
	compressor := s2.NewWriter(sink, s2.WriterConcurrency(1), s2.WriterBlockSize(256<<10))
	out := &meter{ctx: s.fsm.node.ctx, writer: compressor}
	c := jute.Encoder(nil)
	start := c.BeginFrame()
	codeHeaders(&c, &s.headers)
	c.EndFrame(start)
	if _, err := out.Write(c.Buffer()); err != nil {
		return err
	}
	if err := s.encode(out); err != nil {
		return err
	}
	s.fsm.snapshotBytes.Store(out.bytes)
	return compressor.Close()
}

func (f *fsm) Restore(snapshot io.ReadCloser) error {
	size := &meter{ctx: f.node.ctx, writer: io.Discard}
	in := io.TeeReader(s2.NewReader(snapshot), size)
	// Reading a byte at a time leaves the rest of the stream for the machine.
	frame, err := jute.NewFrameReader(byteReader{in}, maxMessageBytes).Next()
	if err != nil {
		return err
	}
	var headers []entryHeader
	c := jute.Decoder(frame)
	if codeHeaders(&c, &headers); c.Err() != nil {
		return c.Err()
	}
	if err := f.machine.Restore(in); err != nil {
		return err
	}
	clear(f.lastApplied)
	for _, header := range headers {
		f.lastApplied[header.origin] = header.mark
	}
	f.loggedBytes = 0
	f.snapshotBytes.Store(size.bytes)
	f.node.proposer.logged(mark{}, f.lastApplied[f.node.proposer.header.origin])
	return nil
}

type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:1]) }

// A meter counts the bytes written through it, and cuts a long job short when
// the member stops.
type meter struct {
	ctx    context.Context
	writer io.Writer
	bytes  int64
}

func (m *meter) Write(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	m.bytes += int64(len(p))
	return m.writer.Write(p)
}
