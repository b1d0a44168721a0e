package zkimport

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"io"
	"math"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/wire"
)

// After its header, a log has records: an Adler-32 in eight bytes, a length, a
// transaction and an end mark. The rest of the file is zeros, which ZooKeeper
// lays down in advance.
const (
	recordHeaderBytes = 12
	endMark           = 'B'
)

var errCutShort = errors.New("the file ends in the middle of a record")

func (im *importer) replayLogs() error {
	start := im.LastZxid
	for _, f := range im.files.logsAfter(start) {
		err := im.read(f, func(r io.Reader) error {
			return readLog(r, func(record []byte) error {
				c := jute.Decoder(record)
				var header txnHeader
				if header.code(&c); header.zxid <= start && c.Err() == nil {
					return nil
				}
				return im.replay(header, &c)
			})
		})
		if f.changed() {
			im.Running = true
			return im.ctx.Err() // The end of a log that is being written looks like damage.
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) replay(header txnHeader, c *jute.Codec) error {
	switch zxid, last := header.zxid, im.LastZxid; {
	case c.Err() != nil:
		return c.Err()
	case zxid <= last:
		return fmt.Errorf("transaction %v comes after %v, out of order", zxid, last)
	case zxid != last+1 && (epochOf(zxid) == epochOf(last) || counterOf(zxid) != 1):
		return fmt.Errorf("the transactions between %v and %v are missing; a log file is gone or cut short", last, zxid)
	}
	digest, err := im.tree.apply(header, c)
	if err != nil {
		return fmt.Errorf("transaction %v: %w", header.zxid, err)
	}
	// A failed write changes nothing, and may have no digest.
	if im.LastZxid = header.zxid; digest != nil || header.opcode != wire.OpError {
		im.lastDigest = digest
	}
	im.Transactions++
	return nil
}

// readLog passes on each transaction, which is valid only during the call.
func readLog(r io.Reader, use func(record []byte) error) error {
	in := bufio.NewReaderSize(r, 256<<10)
	header, err := in.Peek(fileHeaderBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if err := checkFileHeader(new(jute.Decoder(header)), "ZKLG"); err != nil {
		return err
	}
	offset, _ := in.Discard(fileHeaderBytes)
	for buffer := new(bytes.Buffer); ; offset += buffer.Len() {
		record, err := nextRecord(in, buffer)
		if record != nil {
			err = use(record)
		}
		if err != nil {
			return fmt.Errorf("at byte %d: %w", offset, err)
		}
		if record == nil {
			return nil
		}
	}
}

// nextRecord returns nil at the end of the log. ZooKeeper takes any record
// without an end mark for the end. Only one that a crash can have left counts
// as that here, so that damage does not silently drop what follows it.
func nextRecord(in io.Reader, buffer *bytes.Buffer) ([]byte, error) {
	buffer.Reset()
	if _, err := io.CopyN(buffer, in, recordHeaderBytes); errors.Is(err, io.EOF) && allZero(buffer.Bytes()) {
		return nil, nil
	} else if err != nil {
		return nil, cutShort(err)
	}
	sum, length := binary.BigEndian.Uint64(buffer.Bytes()), binary.BigEndian.Uint32(buffer.Bytes()[8:])
	if length > 0 {
		// The buffer grows with what is there, never by what the length claims.
		if _, err := io.CopyN(buffer, in, int64(length)+1); err != nil {
			return nil, cutShort(err)
		}
	}
	body := buffer.Bytes()[recordHeaderBytes:]
	if length > 0 && body[length] == endMark {
		if uint64(adler32.Checksum(body[:length])) != sum {
			return nil, errors.New("a record fails its checksum")
		}
		return body[:length], nil
	}
	damaged := errors.New("a record is damaged")
	if sum > math.MaxUint32 || length > 0 && body[length] != 0 || holdsRecord(body, uint32(sum)) {
		return nil, damaged
	}
	_, err := io.Copy(zerosOnly{damaged}, in)
	return nil, err
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return errCutShort
	}
	return err
}

// holdsRecord reports whether body starts with a whole record that has this
// checksum, in which case it is only the length that is wrong.
func holdsRecord(body []byte, sum uint32) bool {
	for running := adler32.New(); ; {
		before, after, found := bytes.Cut(body, []byte{endMark})
		if _, _ = running.Write(before); !found || running.Sum32() == sum {
			return found
		}
		_, _ = running.Write([]byte{endMark})
		body = after
	}
}

func allZero(p []byte) bool { return bytes.Count(p, []byte{0}) == len(p) }

// zerosOnly is a writer that fails at any other byte.
type zerosOnly struct{ otherwise error }

func (w zerosOnly) Write(p []byte) (int, error) {
	if !allZero(p) {
		return 0, w.otherwise
	}
	return len(p), nil
}
