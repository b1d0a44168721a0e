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

const segmentBytes = 32 << 20

func openWAL(dir string, logger hclog.Logger) (*wal.WAL, error) {
	filer := segment.NewFiler(dir, privateFS{walfs.New()})
	if err := unsealTail(dir, filer); err != nil {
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

// privateFS makes segments readable by their owner only.
type privateFS struct{ types.VFS }

func (p privateFS) Create(dir, name string, size uint64) (types.WritableFile, error) {
	file, err := p.VFS.Create(dir, name, size)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(filepath.Join(dir, name), fileMode); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// unsealTail repairs a log that stopped between filling its last segment and
// starting the next. raft-wal would open it and then refuse every append. The
// seal itself may be torn, so the entries are copied to a segment with room.
func unsealTail(dir string, filer *segment.Filer) (err error) {
	index := &metadb.BoltMetaDB{}
	defer func() { err = errors.Join(err, index.Close()) }()
	state, err := index.Load(dir)
	if err != nil || len(state.Segments) == 0 {
		return err
	}
	info := &state.Segments[len(state.Segments)-1]
	tail, err := filer.RecoverTail(*info)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // raft-wal creates it.
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tail.Close()) }()
	if sealed, _, err := tail.Sealed(); !sealed {
		return err
	}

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
	return index.CommitState(state)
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
