package wal

import (
	"bytes"
	"hash/crc32"
	"slices"

	"github.com/coordd/coordd/internal/jute"
)

const (
	// sectorBytes is what a disk is trusted to write whole or not at all.
	sectorBytes = 512
	// Records start at multiples of recordAlign, so no header spans two sectors.
	recordAlign = 64
	headerBytes = 52
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A header starts a record, which is one change to the log: it replaces all from
// index on with the entries that follow, each a frame, and drops all before first.
type header struct {
	// marker is the segment's. No client can know it, so a search for it finds
	// records and never the data in them.
	marker uint64
	// serial counts the records, so that a missing one shows.
	serial       uint64
	first, index uint64
	count        uint32
	// bodyBytes includes the padding up to the next record.
	bodyBytes, bodySum uint32
	// blanks is how many sectors of the record held only zeros when it was
	// written. More than that means that some were never written.
	blanks uint32
}

func (h *header) code(c *jute.Codec) {
	jute.Long(c, &h.marker)
	jute.Long(c, &h.serial)
	jute.Long(c, &h.first)
	jute.Long(c, &h.index)
	jute.Int(c, &h.count)
	jute.Int(c, &h.bodyBytes)
	jute.Int(c, &h.bodySum)
	jute.Int(c, &h.blanks)
}

// seal appends a checksum to what code encodes.
func seal(buf []byte, code func(*jute.Codec)) []byte {
	c := jute.Encoder(buf[:0])
	code(&c)
	jute.Int(&c, new(crc32.Checksum(c.Buffer(), castagnoli)))
	return c.Buffer()
}

// unseal decodes what seal wrote at the start of buf, and reports whether it is intact.
func unseal(buf []byte, code func(*jute.Codec)) bool {
	c := jute.Decoder(buf)
	code(&c)
	want, got := crc32.Checksum(buf[:len(buf)-len(c.Buffer())], castagnoli), uint32(0)
	jute.Int(&c, &got)
	return c.Err() == nil && got == want
}

var zeros [sectorBytes]byte

// countBlanks counts the sectors in which a record at offset has only zeros,
// apart from that of its header.
func countBlanks(record []byte, offset int64) (blanks uint32) {
	for piece := range slices.Chunk(record[min(sectorBytes-int(offset%sectorBytes), len(record)):], sectorBytes) {
		if bytes.Equal(piece, zeros[:len(piece)]) {
			blanks++
		}
	}
	return blanks
}

// A verdict is what was found where a record should start.
type verdict uint8

const (
	intact verdict = iota
	// unwritten is a record that a crash cut short, or none at all.
	unwritten
	badBody
	badHeader
)

// judge examines the record at an offset in a segment's contents.
func judge(contents []byte, offset int64, marker uint64) (h header, v verdict) {
	data := contents[offset:]
	if !unseal(data, h.code) || h.marker != marker || (headerBytes+h.bodyBytes)%recordAlign != 0 {
		// No header has so few bytes set, and a stray bit in unused space is no loss.
		if head := data[:min(headerBytes, len(data))]; len(head)-bytes.Count(head, zeros[:1]) < 8 {
			return header{}, unwritten
		}
		return header{}, badHeader
	}
	switch size := h.size(); {
	case size > int64(len(data)):
		return h, unwritten // The bookmark shows that the file was cut.
	case crc32.Checksum(data[headerBytes:size], castagnoli) == h.bodySum:
		return h, intact
	case countBlanks(data[:size], offset) > h.blanks:
		return h, unwritten
	default:
		return h, badBody
	}
}

func (h *header) size() int64 { return headerBytes + int64(h.bodyBytes) }
