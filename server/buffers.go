package server

import (
	"math/bits"
	"sync"
)

// Connections borrow their buffers, so that an idle one holds none. Pool i has
// those of at least 1<<i bytes, so that a small need never ties up a large one.
var buffers [22]sync.Pool

const leastBufferBytes = 512

func borrowBuffer(size int) *[]byte {
	class := bits.Len(uint(max(size, leastBufferBytes) - 1))
	if class >= len(buffers) {
		return new(make([]byte, 0, size))
	}
	if buf, ok := buffers[class].Get().(*[]byte); ok {
		return buf
	}
	return new(make([]byte, 0, 1<<class))
}

func returnBuffer(buf *[]byte) {
	if class := bits.Len(uint(cap(*buf))) - 1; class < len(buffers) {
		*buf = (*buf)[:0]
		buffers[class].Put(buf)
	}
}
