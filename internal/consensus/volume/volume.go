// Package volume is the one way by which the log and the snapshots change what
// is on disk, so that tests can put a faulty disk in its place.
package volume

import (
	"errors"
	"io"
	"os"
)

// What a member stores is for its owner only.
const (
	DirMode  = 0o700
	FileMode = 0o600
)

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
	return osFile{file, flag != os.O_RDONLY}, nil
}

func (OS) Mkdir(path string) error      { return os.Mkdir(path, DirMode) }
func (OS) Rename(from, to string) error { return os.Rename(from, to) }
func (OS) Remove(path string) error     { return os.Remove(path) }

type osFile struct {
	*os.File
	writable bool
}
