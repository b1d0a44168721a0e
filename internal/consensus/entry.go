package consensus

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/hashicorp/raft"

	"github.com/coordd/coordd/internal/jute"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum covers an entry from the leader's memory to every member's state
// machine. It is kept in the entry's Extensions.
func checksum(entry *raft.Log) uint32 {
	head := make([]byte, 0, 25)
	head = binary.BigEndian.AppendUint64(head, entry.Index)
	head = binary.BigEndian.AppendUint64(head, entry.Term)
	head = binary.BigEndian.AppendUint64(head, uint64(entry.AppendedAt.UnixMilli()))
	head = append(head, byte(entry.Type))
	return crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, entry.Data)
}

// codeEntry is the layout of an entry, between members and on disk. A decoded
// entry is part of the input, not a copy.
func codeEntry(c *jute.Codec, entry *raft.Log) {
	millis := entry.AppendedAt.UnixMilli()
	jute.Long(c, &entry.Index)
	jute.Long(c, &entry.Term)
	jute.Byte(c, &entry.Type)
	jute.Long(c, &millis)
	jute.Bytes(c, &entry.Extensions)
	jute.Bytes(c, &entry.Data)
	if c.Decoding() {
		entry.AppendedAt = time.UnixMilli(millis).UTC()
	}
}

// decodeEntry accepts only the intact entry with that index, and one that Raft
// can take without a panic. The entry keeps encoded.
func decodeEntry(encoded []byte, index uint64, entry *raft.Log) error {
	c := jute.Decoder(encoded)
	switch codeEntry(&c, entry); {
	case c.Err() != nil:
		return c.Err()
	case len(entry.Extensions) != 4 || binary.BigEndian.Uint32(entry.Extensions) != checksum(entry):
		return errChecksum
	case entry.Index != index:
		return fmt.Errorf("found entry %d in its place", entry.Index)
	case entry.Type == raft.LogConfiguration:
		return checkConfiguration(entry.Data)
	case entry.Type != raft.LogCommand && entry.Type != raft.LogNoop:
		return fmt.Errorf("unknown type of entry, %d", entry.Type)
	default:
		return nil
	}
}

// checkConfiguration tries Raft's decoder, which has no way to fail but a panic.
func checkConfiguration(encoded []byte) error {
	return guarded(func() error {
		raft.DecodeConfiguration(encoded)
		return nil
	})
}
