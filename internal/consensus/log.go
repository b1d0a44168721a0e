package consensus

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
)

// The newest entries are kept in memory, where replication and a follower's
// state machine find them.
const (
	tailBytes   = 8 << 20
	tailEntries = 1024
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

func verifyChecksum(entry *raft.Log) error {
	if len(entry.Extensions) != 4 || binary.BigEndian.Uint32(entry.Extensions) != checksum(entry) {
		return errors.New("checksum mismatch")
	}
	return nil
}

// logStore is Raft's LogStore: raft-wal, with checksums and a tail in memory.
//
// Any failure stops the member. Left to Raft, a leader that cannot write steps
// down and often wins again (hashicorp/raft#614).
type logStore struct {
	wal  *wal.WAL
	fail func(error)

	// writing is held across each write to disk, which began at writeStart.
	writing    sync.Mutex
	writeStart atomic.Pointer[time.Time]

	mu          sync.RWMutex
	first, last uint64      // both zero when the log is empty
	tail        []*raft.Log // ends at last, unless it is empty
	tailSize    int
}

func newLogStore(opened *wal.WAL, fail func(error)) (*logStore, error) {
	first, firstErr := opened.FirstIndex()
	last, lastErr := opened.LastIndex()
	return &logStore{wal: opened, fail: fail, first: first, last: last}, errors.Join(firstErr, lastErr)
}

// IsMonotonic makes Raft empty the log after installing a snapshot, instead of
// keeping a tail that conflicts with it (hashicorp/raft#697).
func (s *logStore) IsMonotonic() bool { return true }

func (s *logStore) bounds() (first, last uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.first, s.last
}

func (s *logStore) FirstIndex() (uint64, error) {
	first, _ := s.bounds()
	return first, nil
}

func (s *logStore) LastIndex() (uint64, error) {
	_, last := s.bounds()
	return last, nil
}

func (s *logStore) GetLog(index uint64, entry *raft.Log) error {
	err := s.read(index, entry)
	if err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		s.fail(err)
		runtime.Goexit() // Given an error for a committed entry, Raft would panic.
	}
	return err
}

// read returns raft.ErrLogNotFound unwrapped, as Raft needs it.
func (s *logStore) read(index uint64, entry *raft.Log) error {
	s.mu.RLock()
	held, fromEnd := index > 0 && s.first <= index && index <= s.last, s.last-index
	inTail := held && fromEnd < uint64(len(s.tail))
	if inTail {
		*entry = *s.tail[len(s.tail)-1-int(fromEnd)]
	}
	s.mu.RUnlock()
	if inTail {
		return nil
	}
	if !held {
		return raft.ErrLogNotFound
	}
	switch err := s.readDisk(index, entry); {
	case errors.Is(err, wal.ErrNotFound), errors.Is(err, wal.ErrClosed):
		return raft.ErrLogNotFound
	case err != nil:
		return fmt.Errorf("log entry %d is damaged: %w", index, err)
	default:
		return nil
	}
}

func (s *logStore) readDisk(index uint64, entry *raft.Log) (err error) {
	defer func() {
		// raft-wal's decoder trusts the lengths that it reads.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	if err := s.wal.GetLog(index, entry); err != nil {
		return err
	}
	if entry.Index != index {
		return fmt.Errorf("found entry %d in its place", entry.Index)
	}
	return verifyChecksum(entry)
}

// termAt returns zero for an entry that the log does not hold.
func (s *logStore) termAt(index uint64) (uint64, error) {
	var entry raft.Log
	if err := s.read(index, &entry); err != nil && !errors.Is(err, raft.ErrLogNotFound) {
		return 0, err
	}
	return entry.Term, nil
}

func (s *logStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *logStore) StoreLogs(entries []*raft.Log) error {
	// The leader's entries are part of its futures, which the tail should not keep alive.
	stored := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		stored[i] = new(*entry)
		if entry.Extensions == nil {
			stored[i].Extensions = binary.BigEndian.AppendUint32(nil, checksum(entry))
		}
	}
	return s.write("append to the log", func() error {
		if err := s.wal.StoreLogs(stored); err != nil {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.first == 0 {
			s.first = stored[0].Index
		}
		for _, entry := range stored {
			s.last, s.tail, s.tailSize = entry.Index, append(s.tail, entry), s.tailSize+cap(entry.Data)
		}
		for len(s.tail) > tailEntries || s.tailSize > tailBytes {
			s.tailSize -= cap(s.tail[0].Data)
			s.tail[0], s.tail = nil, s.tail[1:]
		}
		return nil
	})
}

// DeleteRange removes entries from either end of the log.
func (s *logStore) DeleteRange(from, to uint64) error {
	return s.write("truncate the log", func() error {
		if !s.forget(from, to) {
			return nil
		}
		return s.wal.DeleteRange(from, to)
	})
}

// forget hides entries from readers, and reports whether there were any.
func (s *logStore) forget(from, to uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.last == 0 || from > to || to < s.first || from > s.last:
		return false
	case from <= s.first && to >= s.last:
		s.first, s.last = 0, 0
	case from <= s.first:
		s.first = to + 1
	default:
		s.last = from - 1
	}
	s.tail = slices.DeleteFunc(s.tail, func(entry *raft.Log) bool {
		gone := entry.Index < s.first || entry.Index > s.last
		if gone {
			s.tailSize -= cap(entry.Data)
		}
		return gone
	})
	return true
}

func (s *logStore) write(action string, change func() error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.writeStart.Store(new(time.Now()))
	defer s.writeStart.Store(nil)
	if err := change(); err != nil {
		err = fmt.Errorf("%s: %w", action, err)
		s.fail(err)
		return err
	}
	return nil
}

// stalledFor returns the age of the write in progress, if there is one.
func (s *logStore) stalledFor() time.Duration {
	if start := s.writeStart.Load(); start != nil {
		return time.Since(*start)
	}
	return 0
}
