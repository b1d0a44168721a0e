package consensus

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
)

// boltOptions makes opening a locked file fail instead of waiting for ever. The
// short wait lets a server that was just killed finish dying.
var boltOptions = &bbolt.Options{Timeout: time.Second}

var errChecksum = errors.New("checksum mismatch")

// withSum appends a checksum to a value, since bbolt keeps none.
func withSum(value []byte) []byte {
	return binary.BigEndian.AppendUint32(value, crc32.Checksum(value, castagnoli))
}

func withoutSum(stored []byte) ([]byte, error) {
	size := len(stored) - crc32.Size
	if size < 0 || binary.BigEndian.Uint32(stored[size:]) != crc32.Checksum(stored[:size], castagnoli) {
		return nil, errChecksum
	}
	return stored[:size], nil
}

// guarded calls a library that meets damaged bytes with a panic, or with a
// fault in a mapped file.
func guarded(call func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is damaged: %v", cause)
		}
	}()
	return call()
}
