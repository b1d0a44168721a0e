package server

import "sync"

// Connections borrow their buffers, so that an idle one holds none.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

const maxPooledBytes = 4 << 20

func borrowBuffer() *[]byte { return buffers.Get().(*[]byte) }

func returnBuffer(buf *[]byte) {
	if cap(*buf) <= maxPooledBytes {
		*buf = (*buf)[:0]
		buffers.Put(buf)
	}
}
