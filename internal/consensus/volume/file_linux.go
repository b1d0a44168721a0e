package volume

import (
	"errors"
	"os"
	"syscall"
)

func openDirect(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|syscall.O_DIRECT, 0)
}

// Allocate reserves the blocks too, so that writing to them is cheaper.
func (f *osFile) Allocate(size int64) error {
	err := f.call("fallocate", func(fd int) error { return syscall.Fallocate(fd, 0, 0, size) })
	if errors.Is(err, errors.ErrUnsupported) {
		return f.Truncate(size)
	}
	return err
}

// Sync leaves out a written file's times, which would cost a write of their own.
func (f *osFile) Sync() error {
	if !f.writable { // It may be a directory, for which only fsync promises anything.
		return f.File.Sync()
	}
	return f.call("fdatasync", syscall.Fdatasync)
}

func (f *osFile) call(name string, call func(fd int) error) error {
	for {
		if err := call(int(f.Fd())); err == nil {
			return nil
		} else if !errors.Is(err, syscall.EINTR) {
			return &os.PathError{Op: name, Path: f.Name(), Err: err}
		}
	}
}
