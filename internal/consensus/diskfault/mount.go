package diskfault

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/coordd/coordd/internal/consensus/volume"
)

// Mount returns the disk as the process that stores on it sees it.
func (d Disk) Mount() (volume.Volume, error) {
	notes, err := d.notes()
	m := &mount{disk: d, unsynced: notes}
	// A note cut short by a kill has used a number too.
	files, _ := os.ReadDir(d.notesDir())
	if len(files) > 0 {
		_, _ = fmt.Sscanf(files[len(files)-1].Name(), "%d", &m.lastNote)
	}
	return m, errors.Join(err, os.MkdirAll(d.notesDir(), volume.DirMode))
}

type mount struct {
	disk Disk

	mu       sync.Mutex
	unsynced []*note
	lastNote int
}

// admit applies the faults to a change that is about to be made.
func (m *mount) admit(path string, needsRoom bool) error {
	for m.disk.has(Stalled) {
		time.Sleep(2 * time.Millisecond)
	}
	if needsRoom && m.disk.has(Full) {
		return &fs.PathError{Op: "write", Path: path, Err: syscall.ENOSPC}
	}
	return nil
}

// change makes a change once the note of it is stored.
func (m *mount) change(n *note, linkTo string, apply func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	// A file that is overwritten again and again needs only the first note.
	if n.Path == "" && slices.ContainsFunc(m.unsynced, func(old *note) bool {
		return old.Owner == n.Owner && old.Offset == n.Offset && old.Length == n.Length
	}) {
		return apply()
	}
	m.lastNote++
	n.file = filepath.Join(m.disk.notesDir(), fmt.Sprintf("%020d.json", m.lastNote))
	if err := n.store(linkTo); err != nil {
		return err
	}
	if err := apply(); err != nil {
		return errors.Join(err, n.remove())
	}
	m.unsynced = append(m.unsynced, n)
	return nil
}

func (m *mount) changeEntry(n *note, needsRoom bool, apply func() error) error {
	if err := m.admit(n.Path, needsRoom); err != nil {
		return err
	}
	dir, err := os.Stat(filepath.Dir(n.Path))
	if err != nil {
		return err
	}
	n.Owner = inode(dir)
	return m.change(n, n.Path, apply)
}

func inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func (m *mount) Mkdir(path string) error {
	return m.changeEntry(&note{Path: path}, true, func() error { return volume.OS{}.Mkdir(path) })
}

func (m *mount) Rename(from, to string) error {
	return m.changeEntry(&note{Path: to, From: from}, false, func() error { return os.Rename(from, to) })
}

func (m *mount) Remove(path string) error {
	return m.changeEntry(&note{Path: path}, false, func() error { return os.Remove(path) })
}

func (m *mount) OpenFile(path string, flag int) (volume.File, error) {
	f := &file{mount: m}
	open := func() (err error) {
		f.File, err = os.OpenFile(path, flag, volume.FileMode)
		return err
	}
	_, err := os.Stat(path)
	if err != nil && flag&os.O_CREATE != 0 {
		err = m.changeEntry(&note{Path: path}, true, open)
	} else {
		err = open()
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

type file struct {
	*os.File
	mount *mount
}

func (f *file) write(offset, length int64, apply func() error) error {
	if err := f.mount.admit(f.Name(), true); err != nil {
		return err
	}
	info, err := f.Stat()
	if err != nil {
		return err
	}
	old, err := io.ReadAll(io.NewSectionReader(f, offset, length))
	if err != nil {
		return err
	}
	return f.mount.change(&note{Owner: inode(info), Size: info.Size(), Offset: offset, Length: length, Old: old}, f.Name(), apply)
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.write(offset, int64(len(p)), func() error {
		n, err = f.File.WriteAt(p, offset)
		return err
	})
	return n, err
}

// WriteBlocks writes only the part that changes the file. Otherwise power loss
// would mostly tear the padding, and bring back earlier writes to the same block.
func (f *file) WriteBlocks(p []byte, offset int64) error {
	old, err := io.ReadAll(io.NewSectionReader(f, offset, int64(len(p))))
	if err != nil {
		return err
	}
	from, to := 0, len(p)
	for from < len(old) && p[from] == old[from] {
		from++
	}
	for from < to && to <= len(old) && p[to-1] == old[to-1] {
		to--
	}
	_, err = f.WriteAt(p[from:to], offset+int64(from))
	return err
}

func (f *file) EndBlocks() {}

func (f *file) Allocate(size int64) error {
	return f.write(0, size, func() error { return f.Truncate(size) })
}

// Sync settles only the changes made before it was called.
func (f *file) Sync() error {
	m := f.mount
	info, err := f.Stat()
	if err != nil || m.disk.has(Lying) {
		return err
	}
	m.mu.Lock()
	earlier := slices.Clone(m.unsynced)
	m.mu.Unlock()
	if m.disk.has(Slow) {
		time.Sleep(slowSync)
	}
	err = m.admit(f.Name(), false)

	m.mu.Lock()
	defer m.mu.Unlock()
	m.unsynced = slices.DeleteFunc(m.unsynced, func(n *note) bool {
		settled := n.Owner == inode(info) && slices.Contains(earlier, n)
		if settled {
			err = errors.Join(err, n.remove())
		}
		return settled
	})
	return err
}
