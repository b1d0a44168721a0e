package jute

import (
	"encoding/binary"
	"slices"
)

// A Block is a run of numbers at fixed places. Coding them takes one check for
// all, and no call for each, which counts in what every reply holds.
type Block struct {
	bytes    []byte
	decoding bool
}

// Block codes that many bytes, all of which the caller must pass to IntAt or LongAt.
func (c *Codec) Block(size int) Block {
	if !c.decoding {
		c.buf = slices.Grow(c.buf, size)[:len(c.buf)+size]
		return Block{bytes: c.buf[len(c.buf)-size:]}
	}
	taken, ok := c.take(size)
	if !ok {
		taken = make([]byte, size)
	}
	return Block{taken, true}
}

// IntAt codes the four bytes at an offset.
func IntAt[T ~int32](b Block, at int, v *T) {
	if b.decoding {
		*v = T(binary.BigEndian.Uint32(b.bytes[at:]))
	} else {
		binary.BigEndian.PutUint32(b.bytes[at:], uint32(*v))
	}
}

// LongAt codes the eight bytes at an offset.
func LongAt[T ~int64](b Block, at int, v *T) {
	if b.decoding {
		*v = T(binary.BigEndian.Uint64(b.bytes[at:]))
	} else {
		binary.BigEndian.PutUint64(b.bytes[at:], uint64(*v))
	}
}
