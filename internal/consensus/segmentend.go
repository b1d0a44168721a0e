package consensus

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/hashicorp/raft-wal/segment"
)

// A raft-wal segment is a header and then frames, each padded to a multiple of
// eight bytes. A frame starts with its type and its length, both in four
// little-endian bytes. Each append is its entries, which start with their
// index, and then an empty commit frame with a checksum for a length.
const (
	segmentHeaderBytes = 32
	frameHeaderBytes   = 8
)

var commitFrame = []byte{segment.FrameCommit, 0, 0, 0}

// checkEnd syncs the last segment, in which raft-wal found the entries from
// first up to next, and makes sure that it really ends there. raft-wal takes any
// damaged frame for a torn write, and drops all that follows. But an append
// starts only once the one before is on disk, so the start of a later one
// proves that the damaged one had been acknowledged.
func checkEnd(path string, first, next uint64) (err error) {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, syncPath(path), file.Close()) }()
	frames := bufio.NewReaderSize(file, 256<<10)
	if err := skipEntries(frames, next-first); err != nil {
		return err
	}
	const clueBytes = 2*frameHeaderBytes + binary.MaxVarintLen64
	for {
		window, err := frames.Peek(frames.Size())
		if err != nil && err != io.EOF {
			return err
		}
		searchable := (len(window) - clueBytes) &^ (frameHeaderBytes - 1)
		if searchable <= 0 {
			return nil
		}
		for at := 0; at < searchable; at++ {
			found := bytes.Index(window[at:searchable], commitFrame)
			if at += found; found < 0 {
				break
			}
			following := window[at+frameHeaderBytes:]
			index, _ := binary.Uvarint(following[frameHeaderBytes:])
			isEntry := at%frameHeaderBytes == 0 && binary.LittleEndian.Uint32(following) == uint32(segment.FrameEntry)
			if isEntry && next < index && index < next+segmentBytes {
				return fmt.Errorf("entry %d is damaged, with later entries after it", next)
			}
		}
		if _, err := frames.Discard(searchable); err != nil {
			return err
		}
	}
}

// skipEntries stops after the frame that follows the last of them.
func skipEntries(frames *bufio.Reader, count uint64) error {
	_, err := frames.Discard(segmentHeaderBytes)
	header := make([]byte, frameHeaderBytes)
	for more := count > 0; more && err == nil; {
		more = count > 0
		if _, err = io.ReadFull(frames, header); err == nil && more && header[0] == segment.FrameEntry {
			count--
			_, err = frames.Discard((int(binary.LittleEndian.Uint32(header[4:])) + frameHeaderBytes - 1) &^ (frameHeaderBytes - 1))
		}
	}
	if err == io.EOF {
		return nil // A segment that was never written to may be empty.
	}
	return err
}
