package consensus

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/coordd/coordd/internal/consensus/volume"
)

// A snapshot file is a line of JSON with Raft's metadata, the payload, and a
// CRC-32C of both.
const (
	snapshotSuffix   = ".snapshot"
	unfinishedSuffix = ".unfinished"
	// The older of the two stands in if the newer is damaged.
	snapshotsKept = 2
	// Syncing as it is written keeps a large snapshot from holding up the
	// log's fsyncs with one long flush at the end.
	snapshotSyncBytes = 2 << 20
)

// snapshotStore is Raft's SnapshotStore.
type snapshotStore struct {
	dir    string
	logger *slog.Logger
	// damaged has the index in the name of each snapshot that could not be read at the start.
	damaged map[string]uint64
	// lost is raised when one goes bad later.
	lost signal
	// leisurely is set while the member takes a snapshot of its own, for which nobody waits.
	leisurely atomic.Bool

	mu    sync.Mutex
	metas []*raft.SnapshotMeta // newest first
}

func openSnapshotStore(dir string, logger *slog.Logger) (*snapshotStore, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	s := &snapshotStore{dir: dir, logger: logger, damaged: map[string]uint64{}}
	for _, file := range files {
		switch name := file.Name(); {
		case strings.HasSuffix(name, unfinishedSuffix):
			if err := medium.Remove(filepath.Join(dir, name)); err != nil {
				return nil, err
			}
		case strings.HasSuffix(name, snapshotSuffix):
			if meta, payload, err := s.Open(name); err == nil {
				s.add(meta)
				_ = payload.Close() // It was only read.
			} else if errors.Is(err, fs.ErrPermission) {
				return nil, err
			} else if index, err := strconv.ParseUint(strings.TrimSuffix(name, snapshotSuffix), 10, 64); err == nil {
				s.damaged[name] = index
			}
		}
	}
	return s, nil
}

func (s *snapshotStore) damagedUpTo() (newest uint64) {
	for _, index := range s.damaged {
		newest = max(newest, index)
	}
	return newest
}

func (s *snapshotStore) add(meta *raft.SnapshotMeta) {
	s.forget(meta.ID)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.metas = append(s.metas, meta)
	slices.SortFunc(s.metas, func(a, b *raft.SnapshotMeta) int { return cmp.Compare(b.Index, a.Index) })
	s.metas = s.metas[:min(len(s.metas), snapshotsKept)]
}

// forget reports whether the snapshot was listed.
func (s *snapshotStore) forget(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := len(s.metas)
	s.metas = slices.DeleteFunc(s.metas, func(meta *raft.SnapshotMeta) bool { return meta.ID == id })
	return len(s.metas) < listed
}

func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.metas), nil
}

// index returns the log index of the nth newest snapshot, or zero.
func (s *snapshotStore) index(nth int) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if nth >= len(s.metas) {
		return 0
	}
	return s.metas[nth].Index
}

// Open checks the whole file first. A damaged one is not listed again.
func (s *snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	path := filepath.Join(s.dir, id)
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) && s.forget(id) {
		s.lost.raise()
	}
	if err != nil {
		return nil, nil, err
	}
	meta, payload, err := verifySnapshot(file)
	if err != nil {
		s.logger.Warn("ignoring a damaged snapshot", "file", path, "error", err)
		s.forget(id)
		s.lost.raise()
		return nil, nil, errors.Join(err, file.Close())
	}
	meta.ID = id
	return meta, struct {
		io.Reader
		io.Closer
	}{payload, file}, nil
}

func verifySnapshot(file *os.File) (*raft.SnapshotMeta, io.Reader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, nil, err
	}
	size, sum, stored := info.Size()-crc32.Size, crc32.New(castagnoli), make([]byte, crc32.Size)
	if _, err := file.ReadAt(stored, size); err != nil {
		return nil, nil, err
	}
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, size)); err != nil {
		return nil, nil, err
	}
	if !bytes.Equal(sum.Sum(nil), stored) {
		return nil, nil, errChecksum
	}
	payload := bufio.NewReader(io.NewSectionReader(file, 0, size))
	header, err := payload.ReadBytes('\n')
	if err != nil {
		return nil, nil, err
	}
	var meta raft.SnapshotMeta
	err = json.Unmarshal(header, &meta)
	meta.Size = size - int64(len(header))
	return &meta, payload, err
}

func (s *snapshotStore) Create(version raft.SnapshotVersion, index, term uint64,
	configuration raft.Configuration, configurationIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	path := filepath.Join(s.dir, rand.Text()+unfinishedSuffix)
	file, err := medium.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_RDWR)
	if err != nil {
		return nil, err
	}
	sink := &snapshotSink{store: s, path: path, file: file, sum: crc32.New(castagnoli), rested: time.Now(), meta: raft.SnapshotMeta{
		Version: version, ID: fmt.Sprintf("%020d%s", index, snapshotSuffix), Index: index, Term: term,
		Configuration: configuration, ConfigurationIndex: configurationIndex,
	}}
	if err := json.NewEncoder(sink).Encode(sink.meta); err != nil {
		return nil, errors.Join(err, sink.Cancel())
	}
	return sink, nil
}

// purge removes the snapshots that are no longer listed: old and damaged ones.
func (s *snapshotStore) purge() error {
	files, err := os.ReadDir(s.dir)
	listed, _ := s.List()
	for _, file := range files {
		name := file.Name()
		wanted := slices.ContainsFunc(listed, func(meta *raft.SnapshotMeta) bool { return meta.ID == name })
		if strings.HasSuffix(name, snapshotSuffix) && !wanted {
			err = errors.Join(err, medium.Remove(filepath.Join(s.dir, name)))
		}
	}
	return err
}

type snapshotSink struct {
	store    *snapshotStore
	meta     raft.SnapshotMeta
	path     string
	file     volume.File
	size     int64
	sum      hash.Hash32
	unsynced int
	// rested is when a leisurely snapshot last went back to work.
	rested time.Time
}

func (s *snapshotSink) ID() string { return s.meta.ID }

func (s *snapshotSink) Write(p []byte) (int, error) {
	n, err := io.MultiWriter(io.NewOffsetWriter(s.file, s.size), s.sum).Write(p)
	s.size += int64(n)
	if s.unsynced += n; err == nil && s.unsynced >= snapshotSyncBytes {
		s.unsynced, err = 0, s.file.Sync()
	}
	if s.store.leisurely.Load() {
		s.rest()
	}
	return n, err
}

// rest leaves the processor and the disk to requests for half of the time.
// Otherwise they wait for whole time slices wherever cores are few.
func (s *snapshotSink) rest() {
	const shortestStint, longestRest = 500 * time.Microsecond, 10 * time.Millisecond
	if worked := time.Since(s.rested); worked >= shortestStint {
		time.Sleep(min(worked, longestRest))
		s.rested = time.Now()
	}
}

func (s *snapshotSink) Cancel() error {
	return errors.Join(s.file.Close(), medium.Remove(s.path))
}

func (s *snapshotSink) Close() error {
	_, err := s.Write(s.sum.Sum(nil))
	if err = errors.Join(err, s.file.Sync(), s.file.Close()); err == nil {
		err = medium.Rename(s.path, filepath.Join(s.store.dir, s.meta.ID))
	}
	if err != nil {
		return errors.Join(err, medium.Remove(s.path))
	}
	if err := syncPath(s.store.dir); err != nil {
		return err
	}
	s.store.add(&s.meta)
	if err := s.store.purge(); err != nil {
		s.store.logger.Warn("cannot remove an old snapshot", "error", err)
	}
	return nil
}
