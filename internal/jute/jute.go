// Package jute reads and writes the big-endian, length-prefixed encoding of
// ZooKeeper's protocol. coordd's own log entries, snapshots and peer messages
// use it too.
//
// A Codec runs in either direction, so that each layout is written once: a
// function that passes a record's fields to a Codec is both its encoder and
// its decoder. An encoder never writes through the pointers it is given.
package jute

import (
	"encoding/binary"
	"errors"
	"slices"
)

// ErrMalformed reports bytes that do not hold the record they should.
var ErrMalformed = errors.New("truncated or malformed record")

// null is the length of an absent buffer, string or list.
const null = -1

// A Codec encodes values onto a buffer or decodes them from one. After a
// decoding error it yields zero values, so Err needs checking only at the end.
type Codec struct {
	buf      []byte
	decoding bool
	failed   bool
}

// Encoder returns a Codec that appends to buf.
func Encoder(buf []byte) Codec { return Codec{buf: buf} }

// Decoder returns a Codec that consumes buf.
func Decoder(buf []byte) Codec { return Codec{buf: buf, decoding: true} }

// Decoding reports the Codec's direction.
func (c *Codec) Decoding() bool { return c.decoding }

// Buffer returns all that an encoder has written, or what a decoder has left.
func (c *Codec) Buffer() []byte { return c.buf }

// Err returns ErrMalformed if decoding has failed.
func (c *Codec) Err() error {
	if c.failed {
		return ErrMalformed
	}
	return nil
}

// Fail marks the input as malformed. It does nothing to an encoder.
func (c *Codec) Fail() {
	if c.decoding {
		c.failed, c.buf = true, nil
	}
}

func (c *Codec) take(n int) ([]byte, bool) {
	if n < 0 || n > len(c.buf) {
		c.Fail()
		return nil, false
	}
	taken := c.buf[:n:n]
	c.buf = c.buf[n:]
	return taken, true
}

// Byte codes one byte.
func Byte[T ~uint8](c *Codec, v *T) {
	if !c.decoding {
		c.buf = append(c.buf, byte(*v))
	} else if b, ok := c.take(1); ok {
		*v = T(b[0])
	} else {
		*v = 0
	}
}

// Int codes four bytes.
func Int[T ~int32 | ~uint32](c *Codec, v *T) {
	if !c.decoding {
		c.buf = binary.BigEndian.AppendUint32(c.buf, uint32(*v))
	} else if b, ok := c.take(4); ok {
		*v = T(binary.BigEndian.Uint32(b))
	} else {
		*v = 0
	}
}

// Long codes eight bytes.
func Long[T ~int64 | ~uint64](c *Codec, v *T) {
	if !c.decoding {
		c.buf = binary.BigEndian.AppendUint64(c.buf, uint64(*v))
	} else if b, ok := c.take(8); ok {
		*v = T(binary.BigEndian.Uint64(b))
	} else {
		*v = 0
	}
}

// Bool codes one byte, of which any value but zero is true.
func Bool(c *Codec, v *bool) {
	var b byte
	if *v {
		b = 1
	}
	Byte(c, &b)
	if c.decoding {
		*v = b != 0
	}
}

// Fixed codes exactly len(v) bytes, with no length.
func Fixed(c *Codec, v []byte) {
	if !c.decoding {
		c.buf = append(c.buf, v...)
	} else if b, ok := c.take(len(v)); ok {
		copy(v, b)
	}
}

// length codes n and returns it, or the length that was read instead.
func (c *Codec) length(n int) int {
	if !c.decoding {
		c.buf = binary.BigEndian.AppendUint32(c.buf, uint32(n))
		return n
	}
	if b, ok := c.take(4); ok {
		return int(int32(binary.BigEndian.Uint32(b)))
	}
	return 0
}

// Bytes codes a buffer, keeping nil apart from empty. A decoded buffer is
// part of the input, not a copy.
func Bytes(c *Codec, v *[]byte) {
	switch {
	case c.decoding:
		*v = nil
		if n := c.length(0); n != null {
			*v, _ = c.take(n)
		}
	case *v == nil:
		c.length(null)
	default:
		c.length(len(*v))
		c.buf = append(c.buf, *v...)
	}
}

// String codes a string. A null one decodes as empty, which is how kazoo
// means it.
func String[T ~string](c *Codec, v *T) {
	if !c.decoding {
		c.length(len(*v))
		c.buf = append(c.buf, *v...)
		return
	}
	var b []byte
	Bytes(c, &b)
	// Decoding into a reused record often finds the same text there.
	if string(*v) != string(b) {
		*v = T(b)
	}
}

// List codes the length of a list and returns it; the caller then codes each
// item. A decoder resizes the list in place, having checked that the input has
// room for that many items of at least itemBytes. A null list decodes as empty.
func List[T any](c *Codec, list *[]T, itemBytes int) int {
	n := c.length(len(*list))
	if !c.decoding {
		return n
	}
	if n < null || n > len(c.buf)/itemBytes {
		c.Fail()
		n = 0
	}
	n = max(n, 0)
	*list = slices.Grow((*list)[:0], n)[:n]
	return n
}

// Strings codes a list of strings.
func Strings(c *Codec, list *[]string) {
	for i := range List(c, list, 4) {
		String(c, &(*list)[i])
	}
}
