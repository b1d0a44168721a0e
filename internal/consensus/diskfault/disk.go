// Package diskfault is a disk that fills, stalls and loses power, for tests.
//
// A server built with the tag "faults" and given Disk.Env stores its log and
// snapshots through it. Changes reach the real files at once, as they would the
// page cache, but each leaves a note of how to undo it until it is synced. The
// notes and the faults are files in a directory, so a test can steer another
// process, and cut its power after killing it.
package diskfault

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/coordd/coordd/internal/consensus/volume"
)

// EnvDir is the variable that names a Disk's directory.
const EnvDir = "DISKFAULT_DIR"

// A Fault is a state that a Disk can be put in.
type Fault string

const (
	// Full fails whatever would create or write to a file, with ENOSPC.
	Full Fault = "full"
	// Stalled makes every change and sync wait.
	Stalled Fault = "stalled"
	// Slow delays each sync, so that a power cut is likely to find one undone.
	Slow Fault = "slow"
	// Lying reports syncs as done without doing them.
	Lying Fault = "lying"
)

const slowSync = 5 * time.Millisecond

// A Disk is the disk of one member, across its restarts.
type Disk struct{ dir string }

// New returns the Disk that is kept in dir. The directory must exist, outside
// the member's data but on the same file system.
func New(dir string) Disk { return Disk{dir} }

// Env returns the "KEY=value" setting that makes a server use the disk.
func (d Disk) Env() string { return EnvDir + "=" + d.dir }

// Set starts or ends a fault. It takes effect at once.
func (d Disk) Set(fault Fault, on bool) error {
	path := filepath.Join(d.dir, string(fault))
	if on {
		return os.WriteFile(path, nil, volume.FileMode)
	}
	return ignoreMissing(os.Remove(path))
}

func (d Disk) has(fault Fault) bool {
	_, err := os.Stat(filepath.Join(d.dir, string(fault)))
	return err == nil
}

// Forget counts every change so far as synced. Call it before changing the
// files of a stopped member by other means.
func (d Disk) Forget() error { return os.RemoveAll(d.notesDir()) }

func (d Disk) notesDir() string { return filepath.Join(d.dir, "unsynced") }

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
