package wal

import (
	"slices"

	"github.com/coordd/coordd/internal/consensus/volume"
)

const (
	// The first write to a block changes the file's metadata, which doubles the
	// time of its sync. So a small record that reaches a fresh block takes zeros
	// along, and those after it find their blocks in use.
	smallRecordBytes, zeroAheadBytes = 64 << 10, 512 << 10

	// Go puts a buffer this large at the start of a page, where a disk can read it.
	leastBufferBytes = 64 << 10
	// keptBufferBytes bounds the memory that one large append holds on to.
	keptBufferBytes = 4 << 20
)

// blocks turns appends to a segment into writes of whole blocks.
type blocks struct {
	buffer []byte
	// lead is what the block in which the next record starts holds so far.
	lead []byte
	// touched is how far the segment is known to have been written.
	touched int64
}

// resume prepares to append at offset.
func (b *blocks) resume(s *segment, offset int64) error {
	b.lead, b.touched = make([]byte, offset%volume.BlockBytes), offset
	_, err := s.file.ReadAt(b.lead, offset-int64(len(b.lead)))
	return err
}

// room returns where to build the next record, so that it need not be moved.
func (b *blocks) room() []byte {
	b.buffer = append(slices.Grow(b.buffer[:0], leastBufferBytes), b.lead...)
	return b.buffer[len(b.lead):]
}

// write stores a record that was begun with room, and returns where it now is.
func (b *blocks) write(s *segment, offset int64, record []byte) ([]byte, error) {
	start, end := offset-int64(len(b.lead)), offset+int64(len(record))
	reach := roundUp(end)
	if reach > b.touched && len(record) <= smallRecordBytes {
		reach += zeroAheadBytes
	}
	reach = min(reach, s.size)
	whole := append(append(b.buffer[:len(b.lead)], record...), make([]byte, reach-end)...)
	if cap(whole) <= keptBufferBytes {
		b.buffer = whole
	}
	if err := s.file.WriteBlocks(whole, start); err != nil {
		return nil, err
	}
	whole = whole[:end-start]
	b.lead, b.touched = append(b.lead[:0], whole[len(whole)-int(end%volume.BlockBytes):]...), max(b.touched, reach)
	return whole[offset-start:], nil
}

func roundUp(offset int64) int64 { return offset + -offset&(volume.BlockBytes-1) }
