// Package wal keeps a log of numbered entries in files, with one sync per change.
//
// What sets it apart is that it tells a write that a crash cut short, which
// nobody was told of and which may be dropped, from damage to one that had been
// synced. Segments are filled with zeros before use, so a torn write has blank
// sectors, and a record is written only once the one before it is synced, so
// only the last can be torn.
package wal

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/coordd/coordd/internal/consensus/volume"
	"github.com/coordd/coordd/internal/jute"
)

// ErrNotFound is the error for an entry that the log does not hold.
var ErrNotFound = errors.New("no such entry")

// A Log may be read by many goroutines while one changes it. After a change has
// failed, no other may be made, but one that failed with ENOSPC may be repeated.
type Log struct {
	volume       volume.Volume
	dir          string
	segmentBytes int64

	// The last record, and where the next goes in the last segment.
	serial uint64
	offset int64
	// debris is how much there is to erase at offset.
	debris     int64
	blocks     blocks
	bookmarker volume.File

	mu       sync.RWMutex
	segments []*segment // oldest first
	first    uint64
	places   []place // of the entries from first on
}

type segment struct {
	number, marker uint64
	size           int64
	file           volume.File
}

const segmentName, segmentPattern = "%012d-%016x.wal", "*.wal"

func (s *segment) name() string { return fmt.Sprintf(segmentName, s.number, s.marker) }

type place struct {
	segment      *segment
	offset, size uint32
}

// Bounds returns two zeros for an empty log.
func (l *Log) Bounds() (first, last uint64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if len(l.places) == 0 {
		return 0, 0
	}
	return l.first, l.next() - 1
}

// Next returns the index after that of the last entry, even if it has been dropped.
func (l *Log) Next() uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.next()
}

func (l *Log) next() uint64 { return l.first + uint64(len(l.places)) }

// Read returns an entry as it is on disk now, without checking it.
func (l *Log) Read(index uint64) ([]byte, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if index < l.first || index >= l.next() {
		return nil, ErrNotFound
	}
	at := l.places[index-l.first]
	entry := make([]byte, at.size)
	_, err := at.segment.file.ReadAt(entry, int64(at.offset))
	return entry, err
}

// Append stores count entries from index on, which must follow the last unless
// the log is empty.
func (l *Log) Append(index uint64, count int, encode func(c *jute.Codec, nth int)) error {
	first := l.first
	if len(l.places) == 0 {
		first = index
	} else if index != l.next() {
		return fmt.Errorf("entry %d cannot follow entry %d", index, l.next()-1)
	}
	return l.write(header{first: first, index: index, count: uint32(count)}, encode)
}

// Keep drops the entries outside a range, and the segments that then hold none.
func (l *Log) Keep(first, last uint64) error {
	next := min(last+1, l.next())
	if err := l.write(header{first: min(max(first, l.first), next), index: next}, nil); err != nil {
		return err
	}
	l.mu.Lock()
	count := len(l.segments) - 1
	if len(l.places) > 0 {
		count = slices.Index(l.segments, l.places[0].segment)
	}
	spent := slices.Clone(l.segments[:count])
	l.segments = slices.Delete(l.segments, 0, count)
	l.mu.Unlock()

	// Should a crash bring them back, the record still says that they are spent.
	var err error
	for _, s := range spent {
		err = errors.Join(err, s.file.Close(), l.volume.Remove(l.path(s.name())))
	}
	return err
}

func (l *Log) write(h header, encode func(*jute.Codec, int)) error {
	c := jute.Encoder(append(l.blocks.room(), zeros[:headerBytes]...))
	for nth := range int(h.count) {
		start := c.BeginFrame()
		encode(&c, nth)
		c.EndFrame(start)
	}
	record := append(c.Buffer(), zeros[:-len(c.Buffer())&(recordAlign-1)]...)
	if l.offset+int64(len(record)) > l.tail().size {
		if err := l.addSegment(max(l.segmentBytes, roundUp(int64(len(record))))); err != nil {
			return err
		}
	}
	tail, body := l.tail(), record[headerBytes:]
	h.marker, h.serial = tail.marker, l.serial+1
	h.bodyBytes, h.bodySum = uint32(len(body)), crc32.Checksum(body, castagnoli)
	h.blanks = countBlanks(record, l.offset)
	seal(record, h.code)

	record, err := l.blocks.write(tail, l.offset, record)
	if err != nil {
		return err
	}
	if err := final(tail.file.Sync()); err != nil {
		return err
	}
	l.mu.Lock()
	err = l.apply(h, record[headerBytes:])
	l.mu.Unlock()
	_ = l.moveBookmark() // It may lag, as it does after any power cut.
	return err
}

// final hides ENOSPC, so that the change is not repeated. After a failed sync
// the system may have dropped the data, and will report the next as a success.
func final(err error) error {
	if errors.Is(err, syscall.ENOSPC) {
		return errors.New(err.Error())
	}
	return err
}

// apply takes in the record at offset in the last segment.
func (l *Log) apply(h header, body []byte) error {
	if h.serial != l.serial+1 || h.index < l.first || h.index > l.next() {
		l.first, l.places = h.index, nil
	}
	l.places = l.places[:h.index-l.first]
	c := jute.Decoder(body)
	for range h.count {
		var entry []byte
		if jute.Bytes(&c, &entry); c.Err() != nil {
			return c.Err()
		}
		end := l.offset + h.size() - int64(len(c.Buffer()))
		l.places = append(l.places, place{l.tail(), uint32(end) - uint32(len(entry)), uint32(len(entry))})
	}
	if h.first > l.first {
		l.places, l.first = l.places[min(h.first-l.first, uint64(len(l.places))):], h.first
	}
	l.serial, l.offset = h.serial, l.offset+h.size()
	return nil
}

func (l *Log) tail() *segment { return l.segments[len(l.segments)-1] }

func (l *Log) path(name string) string { return filepath.Join(l.dir, name) }

func (l *Log) addSegment(size int64) (err error) {
	var random [8]byte
	_, _ = rand.Read(random[:]) // It never fails.
	s := &segment{number: 1, marker: binary.BigEndian.Uint64(random[:]), size: size}
	if len(l.segments) > 0 {
		s.number += l.tail().number
		l.tail().file.EndBlocks() // Clients leave only so many descriptors for the log.
	}
	if s.file, err = l.volume.OpenFile(l.path(s.name()), os.O_CREATE|os.O_EXCL|os.O_RDWR); err != nil {
		return err
	}
	if err := s.file.Allocate(s.size); err != nil {
		return errors.Join(err, s.file.Close(), l.volume.Remove(l.path(s.name())))
	}
	l.mu.Lock()
	l.segments, l.offset = append(l.segments, s), 0
	l.mu.Unlock()
	return l.settleTail()
}

// settleTail readies and syncs the last segment, and only then names it in the bookmark.
func (l *Log) settleTail() error {
	err := errors.Join(l.blocks.resume(l.tail(), l.offset), l.tail().file.Sync(), volume.Sync(l.volume, l.dir))
	if err == nil {
		err = errors.Join(l.moveBookmark(), l.bookmarker.Sync())
	}
	return final(err)
}

// Close releases the files.
func (l *Log) Close() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bookmarker != nil {
		err = errors.Join(l.bookmarker.Sync(), l.bookmarker.Close())
	}
	for _, s := range l.segments {
		err = errors.Join(err, s.file.Close())
	}
	l.bookmarker, l.segments, l.places = nil, nil, nil
	return err
}
