package jute

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
)

// PrefixBytes is the size of the length that precedes each frame.
const PrefixBytes = 4

// BeginFrame starts a length-prefixed frame on an encoder. Pass the result to
// EndFrame once the frame's contents are written.
func (c *Codec) BeginFrame() (start int) {
	c.length(0)
	return len(c.buf)
}

// EndFrame completes the frame that BeginFrame started.
func (c *Codec) EndFrame(start int) {
	binary.BigEndian.PutUint32(c.buf[start-PrefixBytes:], uint32(len(c.buf)-start))
}

// A FrameSizeError reports a frame whose length is negative or over the limit.
type FrameSizeError struct{ Length, Limit int }

func (e *FrameSizeError) Error() string {
	return fmt.Sprintf("frame of %d bytes: the limit is %d", e.Length, e.Limit)
}

const (
	firstBufferBytes = 1 << 10
	// A busy source is read in pieces of up to this size.
	readAheadBytes = 128 << 10
	// A buffer is given up after this many reads in a row that hardly used it.
	idleReads = 8
)

// A FrameReader splits a stream into frames. Its buffer grows with the bytes
// that arrive, never by what a length merely claims.
type FrameReader struct {
	source io.Reader
	limit  int
	// keep, if set, is the size of the largest buffer that outlasts a frame.
	keep  int
	buf   []byte
	start int // buf[start:] is unread
	idle  int // counts towards idleReads
}

// NewFrameReader returns a reader of frames of at most limit bytes.
func NewFrameReader(source io.Reader, limit int) *FrameReader {
	return &FrameReader{source: source, limit: limit}
}

// SetLimit changes the limit for the frames not yet read.
func (r *FrameReader) SetLimit(limit int) { r.limit = limit }

// SetReadAhead limits the reader's memory to about this many bytes, except
// while it reads a longer frame.
func (r *FrameReader) SetReadAhead(bytes int) { r.keep = bytes }

func (r *FrameReader) keepBytes() int { return cmp.Or(r.keep, max(readAheadBytes, r.limit/16)) }

// Buffered returns how many bytes have arrived and are unread.
func (r *FrameReader) Buffered() int { return len(r.buf) - r.start }

// Ready reports whether Next will return without reading from the source.
func (r *FrameReader) Ready() bool {
	if len(r.buf)-r.start < PrefixBytes {
		return false
	}
	n := r.length()
	return n < 0 || n > r.limit || len(r.buf)-r.start-PrefixBytes >= n
}

// Prefix waits for the next frame's length and returns its bytes unconsumed.
func (r *FrameReader) Prefix() ([]byte, error) {
	if err := r.fill(PrefixBytes); err != nil {
		return nil, err
	}
	return r.buf[r.start : r.start+PrefixBytes], nil
}

// Length waits for the next frame's length, and leaves the frame unread.
func (r *FrameReader) Length() (int, error) {
	if err := r.fill(PrefixBytes); err != nil {
		return 0, err
	}
	n := r.length()
	if n < 0 || n > r.limit {
		return 0, &FrameSizeError{n, r.limit}
	}
	return n, nil
}

// Prefetch waits until this many bytes are unread.
func (r *FrameReader) Prefetch(bytes int) error { return r.fill(bytes) }

// Next returns the contents of the next frame, valid until the next call.
func (r *FrameReader) Next() ([]byte, error) {
	n, err := r.Length()
	if err != nil {
		return nil, err
	}
	if err := r.fill(PrefixBytes + n); err != nil {
		return nil, err
	}
	r.start += PrefixBytes + n
	frame := r.buf[r.start-n : r.start : r.start]
	if r.start == len(r.buf) && cap(r.buf) > r.keepBytes() {
		// One large frame must not cost memory for the life of a connection.
		r.buf, r.start = nil, 0
	}
	return frame, nil
}

func (r *FrameReader) length() int {
	return int(int32(binary.BigEndian.Uint32(r.buf[r.start:])))
}

// fill reads until at least n bytes are unread.
func (r *FrameReader) fill(n int) error {
	for len(r.buf)-r.start < n {
		r.makeRoom(n)
		read, err := r.source.Read(r.buf[len(r.buf):cap(r.buf)])
		r.buf = r.buf[:len(r.buf)+read]
		if err != nil && len(r.buf) < n {
			if err == io.EOF && len(r.buf) > 0 {
				return io.ErrUnexpectedEOF
			}
			return err
		}
	}
	return nil
}

// makeRoom moves the unread bytes to the front of a buffer that has space
// behind them, on the way to having needed bytes. A buffer that the last read
// filled is enlarged, so that a busy source is read in few calls, and one that
// is hardly used is dropped.
func (r *FrameReader) makeRoom(needed int) {
	unread, size, most := r.buf[r.start:], cap(r.buf), max(needed, r.keepBytes())
	if r.idle++; len(r.buf) >= firstBufferBytes {
		r.idle = 0
	}
	switch {
	case len(unread) == 0 && size > firstBufferBytes && r.idle >= idleReads:
		r.buf = make([]byte, 0, firstBufferBytes)
	case len(unread) == size || size > most || len(r.buf) == size && size < min(most, readAheadBytes):
		grown := max(2*size, min(8*size, readAheadBytes), firstBufferBytes)
		r.buf = append(make([]byte, 0, min(grown, most)), unread...)
	case r.start > 0:
		r.buf = append(r.buf[:0], unread...)
	}
	r.start = 0
}
