package consensus

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	wal "github.com/hashicorp/raft-wal"
	walfs "github.com/hashicorp/raft-wal/fs"
	"github.com/hashicorp/raft-wal/metadb"
	"github.com/hashicorp/raft-wal/segment"
	"github.com/hashicorp/raft-wal/types"
)

const (
	segmentBytes = 32 << 20
	// newestSegmentFile names the last segment that was created. Without it a
	// lost segment would look like one that a crash kept from being created.
	newestSegmentFile = "newest-segment"
)

func openWAL(dir string, logger hclog.Logger) (*wal.WAL, error) {
	filer := segment.NewFiler(dir, segmentFS{walfs.New()})
	if err := checkTail(dir, filer); err != nil {
		return nil, err
	}
	if err := os.Chmod(filepath.Join(dir, metadb.FileName), fileMode); err != nil {
		return nil, err
	}
	// raft-wal does not release the lock on its index when it fails to open.
	index := &metadb.BoltMetaDB{}
	opened, err := wal.Open(dir, wal.WithMetaStore(index), wal.WithSegmentFiler(filer),
		wal.WithSegmentSize(segmentBytes), wal.WithLogger(logger))
	if err != nil {
		return nil, errors.Join(err, index.Close())
	}
	return opened, nil
}

// segmentFS makes segments readable by their owner only, and notes the newest.
type segmentFS struct{ types.VFS }

func (s segmentFS) Create(dir, name string, size uint64) (types.WritableFile, error) {
	file, err := medium.OpenFile(filepath.Join(dir, name), os.O_CREATE|os.O_EXCL|os.O_RDWR)
	if err != nil {
		return nil, err
	}
	// The note must not reach the disk before the segment does.
	if err = errors.Join(file.Allocate(int64(size)), file.Sync(), syncPath(dir)); err == nil {
		err = os.WriteFile(filepath.Join(dir, newestSegmentFile), []byte(name), fileMode)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (s segmentFS) OpenWriter(dir, name string) (types.WritableFile, error) {
	return medium.OpenFile(filepath.Join(dir, name), os.O_RDWR)
}

// checkTail looks at the last segment before raft-wal does, which would replace
// a lost one with an empty one, and accept a sealed one that it cannot append to.
func checkTail(dir string, filer *segment.Filer) (err error) {
	index := &metadb.BoltMetaDB{}
	defer func() { err = errors.Join(err, index.Close()) }()
	state, err := index.Load(dir)
	if err != nil || len(state.Segments) == 0 {
		return err
	}
	info := state.Segments[len(state.Segments)-1]
	name := segment.FileName(info)
	if file, err := os.Stat(filepath.Join(dir, name)); err != nil || file.Size() < int64(info.SizeLimit) {
		if newest, _ := os.ReadFile(filepath.Join(dir, newestSegmentFile)); string(newest) == name {
			return fmt.Errorf("the last log segment is gone or cut short: %s", name)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	tail, err := filer.RecoverTail(info)
	if err != nil {
		return err
	}
	sealed, _, err := tail.Sealed()
	next := max(tail.LastIndex()+1, info.BaseIndex)
	if err := errors.Join(err, tail.Close(), checkEnd(filepath.Join(dir, name), info.BaseIndex, next)); err != nil || !sealed {
		return err
	}
	if err := unsealTail(filer, &state); err != nil {
		return err
	}
	return index.CommitState(state)
}

// unsealTail repairs a log that stopped between filling its last segment and
// starting the next. The seal itself may be torn, so the entries are copied to
// a segment with room.
func unsealTail(filer *segment.Filer, state *types.PersistentState) error {
	info := &state.Segments[len(state.Segments)-1]
	// raft-wal lists a segment whole even when its start has been deleted.
	whole := *info
	whole.MinIndex = whole.BaseIndex
	entries, size, err := readSegment(filer, whole)
	if err != nil {
		return fmt.Errorf("read the last segment: %w", err)
	}
	info.ID, info.SizeLimit = state.NextSegmentID, size+segmentBytes
	state.NextSegmentID++
	// An earlier attempt may have got this far.
	if err := filer.Delete(info.BaseIndex, info.ID); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	replacement, err := filer.Create(*info)
	if err != nil {
		return err
	}
	if err := errors.Join(replacement.Append(entries), replacement.Close()); err != nil {
		return fmt.Errorf("copy the last segment: %w", err)
	}
	return nil
}

// readSegment returns a tail segment's entries and about the room they take.
func readSegment(filer *segment.Filer, info types.SegmentInfo) (entries []types.LogEntry, size uint32, err error) {
	tail, err := filer.RecoverTail(info)
	if err != nil {
		return nil, 0, err
	}
	defer func() { err = errors.Join(err, tail.Close()) }()
	for index := info.BaseIndex; index <= tail.LastIndex(); index++ {
		buffer, err := tail.GetLog(index)
		if err != nil {
			return nil, 0, err
		}
		entries = append(entries, types.LogEntry{Index: index, Data: bytes.Clone(buffer.Bs)})
		size += uint32(len(buffer.Bs)) + 24
		_ = buffer.Close() // Only returns it to a pool.
	}
	return entries, size, nil
}
