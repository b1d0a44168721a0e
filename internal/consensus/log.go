package consensus

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/coordd/coordd/internal/consensus/wal"
	"github.com/coordd/coordd/internal/jute"
)

// The newest entries are kept in memory, where replication and a follower's
// state machine find them.
const (
	tailBytes   = 8 << 20
	tailEntries = 1024
)

// logStore is Raft's LogStore: the log on disk, with checksums and a tail in memory.
//
// A write that fails stops the member. Left to Raft, a leader that cannot write
// steps down and often wins again (hashicorp/raft#614).
type logStore struct {
	wal  *wal.Log
	fail func(error)
	// awaitRoom reports whether to try again after the disk was found full, and
	// bypass whether the member can do without a damaged entry.
	awaitRoom func(error) bool
	bypass    func(index uint64, damage error) bool
	// mayWriteLate reports whether this member's own commands may join the backlog.
	mayWriteLate func() bool
	backlog      *backlog
	synced       func(time.Duration) // may be nil

	// writing is held across each write to disk, which began at writeStart.
	writing    sync.Mutex
	writeStart atomic.Pointer[time.Time]
	broken     error

	mu          sync.RWMutex
	first, last uint64      // both zero when the log is empty
	tail        []*raft.Log // ends at last, unless it is empty
	tailSize    int
}

func newLogStore(opened *wal.Log, fail func(error)) *logStore {
	s := &logStore{
		wal: opened, fail: fail, mayWriteLate: func() bool { return false },
		awaitRoom: func(error) bool { return false }, bypass: func(uint64, error) bool { return false },
	}
	s.first, s.last = opened.Bounds()
	s.backlog = newBacklog(s.append)
	return s
}

func (s *logStore) close() error {
	_ = s.backlog.drain() // A failure has been reported.
	return s.wal.Close()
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
	if err == nil {
		return nil
	}
	if !errors.Is(err, raft.ErrLogNotFound) && !s.bypass(index, err) {
		s.fail(err)
		runtime.Goexit() // Given an error for a committed entry, Raft would panic.
	}
	return raft.ErrLogNotFound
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
	encoded, err := s.wal.Read(index)
	if errors.Is(err, wal.ErrNotFound) {
		return raft.ErrLogNotFound
	} else if err == nil {
		err = decodeEntry(encoded, index, entry)
	}
	if err != nil {
		return fmt.Errorf("log entry %d is damaged: %w", index, err)
	}
	return nil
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
	ownCommands := true
	for i, entry := range entries {
		stored[i] = new(*entry)
		if entry.Extensions == nil { // Only one that this member has just made has none.
			stored[i].Extensions = binary.BigEndian.AppendUint32(nil, checksum(entry))
		}
		ownCommands = ownCommands && entry.Extensions == nil && entry.Type == raft.LogCommand
	}
	var err error
	if ownCommands && s.mayWriteLate() {
		err = s.backlog.add(stored)
	} else if err = s.backlog.drain(); err == nil {
		err = s.append(stored)
	}
	if err == nil {
		s.remember(stored)
	}
	return err
}

func (s *logStore) append(entries []*raft.Log) error {
	return s.write("append to the log", func() error {
		if s.synced != nil {
			defer func() { s.synced(s.stalledFor()) }()
		}
		return s.wal.Append(entries[0].Index, len(entries), func(c *jute.Codec, nth int) { codeEntry(c, entries[nth]) })
	})
}

// remember shows entries to readers.
func (s *logStore) remember(entries []*raft.Log) {
	unsynced := s.backlog.len() // These can be read only from the tail.
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.first == 0 {
		s.first = entries[0].Index
	}
	for _, entry := range entries {
		s.last, s.tail, s.tailSize = entry.Index, append(s.tail, entry), s.tailSize+cap(entry.Data)
	}
	for len(s.tail) > unsynced && (len(s.tail) > tailEntries || s.tailSize > tailBytes) {
		s.tailSize -= cap(s.tail[0].Data)
		s.tail[0], s.tail = nil, s.tail[1:]
	}
}

// DeleteRange removes entries from either end of the log.
func (s *logStore) DeleteRange(from, to uint64) error {
	if err := s.backlog.await(to); err != nil {
		return err
	}
	return s.write("truncate the log", func() error {
		first, last := s.wal.Bounds()
		switch {
		case last == 0 || from > to || to < first || from > last:
			return nil
		case from <= first && to < last:
			s.keep(to+1, math.MaxUint64) // A leader goes on appending meanwhile.
			return s.wal.Keep(to+1, last)
		default:
			last = max(from, first) - 1
			s.keep(0, last)
			return s.wal.Keep(first, last)
		}
	})
}

// follow notes in an empty log the snapshot that it follows, so that the loss of that shows.
func (s *logStore) follow(snapshotIndex uint64) error {
	return s.write("restart the log", func() error { return s.wal.Append(snapshotIndex+1, 0, nil) })
}

// hide makes the log look empty, without a change on disk.
func (s *logStore) hide() { s.keep(1, 0) }

// keep hides the entries outside a range from readers.
func (s *logStore) keep(first, last uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.first, s.last = max(s.first, first), min(s.last, last); s.first > s.last {
		s.first, s.last = 0, 0
	}
	s.tail = slices.DeleteFunc(s.tail, func(entry *raft.Log) bool {
		gone := entry.Index < s.first || entry.Index > s.last
		if gone {
			s.tailSize -= cap(entry.Data)
		}
		return gone
	})
}

func (s *logStore) write(action string, change func() error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.writeStart.Store(new(time.Now()))
	defer s.writeStart.Store(nil)
	if s.broken != nil {
		return s.broken
	}
	err := change()
	for errors.Is(err, syscall.ENOSPC) && s.awaitRoom(err) {
		err = change()
	}
	if err != nil {
		s.broken = fmt.Errorf("%s: %w", action, err)
		s.fail(s.broken)
	}
	return s.broken
}

// stalledFor returns the age of the write in progress, if there is one.
func (s *logStore) stalledFor() time.Duration {
	if start := s.writeStart.Load(); start != nil {
		return time.Since(*start)
	}
	return 0
}
