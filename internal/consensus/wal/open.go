package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coordd/coordd/internal/consensus/volume"
)

// Unknown is the Reach of a log whose end is lost without trace.
const Unknown = math.MaxUint64

// A Loss says which synced entries Open could not read.
type Loss struct {
	// Start is why the log starts later than it should. It holds what follows
	// the last damage.
	Start error
	// End is why it may end earlier than it should. It then reached at most to
	// the entry Reach. Resume would erase the evidence.
	End   error
	Reach uint64
}

// Open reads and checks the log in dir, changing nothing. It can then be read,
// and after Resume written.
func Open(v volume.Volume, dir string) (*Log, Loss, error) {
	return (&scan{Log: &Log{volume: v, dir: dir}}).run()
}

// Salvage opens a damaged log for reading, with suffix, a pattern, after the
// name of each file. Where Open keeps what follows any damage, it stops at the
// first that comes after the entry wanted.
func Salvage(v volume.Volume, dir, suffix string, wanted uint64) (*Log, error) {
	log, _, err := (&scan{Log: &Log{volume: v, dir: dir}, suffix: suffix, wanted: wanted}).run()
	return log, err
}

func (s *scan) run() (_ *Log, _ Loss, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if s.bookmark, err = s.readBookmark(); err != nil {
		return nil, Loss{}, err
	}
	names, err := segmentNames(s.dir, s.suffix)
	if err != nil {
		return nil, Loss{}, err
	}
	for _, name := range names {
		if err := s.readSegment(name); err != nil {
			return nil, Loss{}, err
		}
	}
	return s.Log, s.conclude(), nil
}

func segmentNames(dir, suffix string) (names []string, err error) {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if matches, _ := filepath.Match(segmentPattern+suffix, file.Name()); matches {
			names = append(names, file.Name())
		}
	}
	return names, err
}

// Files returns the names of the log's files in dir. Removed in that order, what
// is left at any moment is never taken for more than it is.
func Files(dir string) ([]string, error) {
	names, err := segmentNames(dir, "")
	if _, missing := os.Stat(filepath.Join(dir, bookmarkName)); missing == nil {
		names = append(names, bookmarkName)
	}
	return names, err
}

// A scan is the state of Open.
type scan struct {
	*Log
	bookmark *bookmark
	contents []byte // of the last segment

	// These are for Salvage. Once halted, the scan takes in nothing more.
	suffix string
	wanted uint64
	halted bool

	// wantedFirst is where the last intact record says that the log starts.
	wantedFirst uint64
	// damagedSerial is that of the last record of which only the header is intact.
	damagedSerial uint64
	// bookmarked is set once the segment that the bookmark names has been read.
	bookmarked bool
	// loss has in End the damage that no intact record has followed yet.
	loss Loss
}

func (s *scan) readSegment(name string) (err error) {
	found := &segment{}
	if _, err := fmt.Sscanf(name, segmentName, &found.number, &found.marker); err != nil || !strings.HasPrefix(name, found.name()) {
		return fmt.Errorf("%s is not a segment of the log; move it elsewhere", name)
	}
	info, err := os.Stat(s.path(name))
	if err != nil {
		return err
	}
	if found.file, err = s.volume.OpenFile(s.path(name), os.O_RDONLY); err != nil {
		return err
	}
	found.size = info.Size()
	s.segments, s.offset = append(s.segments, found), 0
	s.contents = slices.Grow(s.contents[:0], int(found.size))[:found.size]
	if _, err := io.ReadFull(io.NewSectionReader(found.file, 0, found.size), s.contents); err != nil {
		return err
	}
	stopped := s.readRecords()
	s.debris = int64(len(bytes.TrimRight(s.contents[s.offset:], "\x00")))
	if b := s.bookmark; b != nil && b.marker == found.marker {
		s.bookmarked = true
		if found.size < b.size && stopped > found.size {
			s.damaged(Unknown, "the log segment %s is cut short", name)
		}
	}
	return nil
}

// readRecords takes in the last segment, and returns how far it would have had
// to read to see that nothing more was synced.
func (s *scan) readRecords() int64 {
	tail := s.tail()
	marker := binary.BigEndian.AppendUint64(nil, tail.marker)
	for {
		h, found := judge(s.contents, s.offset, tail.marker)
		if found == intact {
			holdsWanted := s.wanted > 0 && s.first <= s.wanted && s.wanted < s.next()
			if s.halted = s.halted || holdsWanted && h.serial != s.serial+1; s.halted {
				return s.offset
			}
			if s.loss.End != nil {
				s.loss = Loss{Start: s.loss.End}
			}
			if s.apply(h, s.contents[s.offset+headerBytes:s.offset+h.size()]) == nil {
				s.wantedFirst = h.first
				continue
			}
			found = badHeader
		}
		from := min(s.offset+recordAlign, tail.size)
		later := bytes.Index(s.contents[from:], marker)
		switch {
		case found == badBody:
			s.damagedSerial = h.serial
			s.damaged(max(h.index+uint64(h.count), 1)-1, "checksum mismatch in %s at byte %d", tail.name(), s.offset)
		case found == badHeader || later >= 0:
			s.damaged(Unknown, "unreadable record in %s at byte %d", tail.name(), s.offset)
		}
		if later < 0 {
			return s.offset + h.size()
		}
		s.offset = from + int64(later)
	}
}

func (s *scan) damaged(reach uint64, format string, args ...any) {
	if s.loss.End == nil {
		s.loss.End = fmt.Errorf(format, args...)
	}
	s.loss.Reach = max(s.loss.Reach, reach)
}

func (s *scan) conclude() Loss {
	switch b := s.bookmark; {
	case b != nil && !s.bookmarked, b == nil && len(s.contents) == 0:
		s.damaged(Unknown, "the last log segment is gone")
	case b != nil && b.serial > max(s.serial, s.damagedSerial):
		s.damaged(Unknown, "the last records of the log are gone")
	}
	if s.first <= s.wantedFirst {
		s.loss.Start = nil
	} else if s.loss.Start == nil {
		s.loss.Start = fmt.Errorf("the log before entry %d is gone", s.first)
	}
	return s.loss
}

// Resume readies the log for changes, in segments of about the given size. It
// erases what a torn write left, and syncs what a killed process may not have.
func (l *Log) Resume(segmentBytes int64) (err error) {
	l.segmentBytes = segmentBytes
	if l.bookmarker, err = l.volume.OpenFile(l.path(bookmarkName), os.O_CREATE|os.O_RDWR); err != nil {
		return err
	}
	if len(l.segments) == 0 {
		return l.addSegment(segmentBytes)
	}
	tail := l.tail()
	writable, err := l.volume.OpenFile(l.path(tail.name()), os.O_RDWR)
	if err != nil {
		return err
	}
	err, tail.file = tail.file.Close(), writable
	if l.debris > 0 {
		_, writeErr := writable.WriteAt(make([]byte, l.debris), l.offset)
		err = errors.Join(err, writeErr)
	}
	if err != nil {
		return err
	}
	return l.settleTail()
}
