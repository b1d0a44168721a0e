// Package volume is the one way by which the log and the snapshots change what
// is on disk, so that tests can put a faulty disk in its place.
package volume

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// What a member stores is for its owner only.
const (
	DirMode  = 0o700
	FileMode = 0o600
)

// BlockBytes is the unit of WriteBlocks.
const BlockBytes = 4 << 10

// A Volume changes files and directories, as package os does.
type Volume interface {
	OpenFile(path string, flag int) (File, error)
	Mkdir(path string) error
	Rename(from, to string) error
	Remove(path string) error
}

// A File is an open file or directory.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Allocate extends an empty file with zeros.
	Allocate(size int64) error
	// WriteBlocks is WriteAt for what is about to be synced and is unlikely to be
	// read. It is cheapest for whole blocks that start at a page of memory.
	WriteBlocks(p []byte, offset int64) error
	// EndBlocks releases what WriteBlocks needs, once all that it wrote is synced.
	EndBlocks()
	Sync() error
}

// Sync makes a file's contents, or a directory's entries, survive power loss.
func Sync(v Volume, path string) error {
	file, err := v.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// OS is the real Volume.
type OS struct{}

func (OS) OpenFile(path string, flag int) (File, error) {
	file, err := os.OpenFile(path, flag, FileMode)
	if err != nil {
		return nil, err
	}
	return &osFile{File: file, writable: flag != os.O_RDONLY}, nil
}

func (OS) Mkdir(path string) error      { return os.Mkdir(path, DirMode) }
func (OS) Rename(from, to string) error { return os.Rename(from, to) }
func (OS) Remove(path string) error     { return os.Remove(path) }

type osFile struct {
	*os.File
	writable bool
	// direct is the file opened to bypass the system's cache, if it has been.
	direct      *os.File
	triedDirect bool
}

func (f *osFile) WriteBlocks(p []byte, offset int64) error {
	if !f.triedDirect {
		// Not every file system can, and the cache is only slower.
		f.direct, _ = openDirect(f.Name())
		f.triedDirect = true
	}
	if f.direct != nil {
		// EINVAL is for an alignment that does not suit the disk.
		if _, err := f.direct.WriteAt(p, offset); !errors.Is(err, syscall.EINVAL) {
			return err
		}
	}
	_, err := f.WriteAt(p, offset)
	return err
}

func (f *osFile) EndBlocks() {
	if f.direct != nil {
		_ = f.direct.Close() // Only a sync vouches for a write.
	}
	f.direct, f.triedDirect = nil, false
}

func (f *osFile) Close() error {
	f.EndBlocks()
	return f.File.Close()
}
