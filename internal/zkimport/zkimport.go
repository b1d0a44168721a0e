// Package zkimport reads the snapshots and transaction logs of ZooKeeper 3.5
// to 3.9, and rebuilds the state that they hold as coordd's. It only ever opens
// them for reading.
//
// ZooKeeper writes a snapshot while the tree goes on changing, so a snapshot
// alone is not a state that ever existed. It becomes one when the log is
// replayed over it, from the zxid in the snapshot's name.
package zkimport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/znode"
)

// A Source is the data of one ZooKeeper server.
type Source struct {
	// DataDir and LogDir are its dataDir and dataLogDir, or the version-2
	// folders inside them. LogDir defaults to DataDir.
	DataDir, LogDir string
	// IgnoreDigest accepts a tree that fails ZooKeeper's own digest.
	IgnoreDigest bool
	// Progress, if set, is told of each file as it is opened, and is then
	// given the bytes read from it.
	Progress func(name string, size int64) io.Writer
}

// A Result is what a Source held.
type Result struct {
	// Machine's zxid is the first of the epoch after ZooKeeper's last.
	Machine *state.Machine
	// LastZxid is that of ZooKeeper's last transaction.
	LastZxid znode.Zxid
	// Snapshot is the file that was loaded, and Transactions the number replayed over it.
	Snapshot     string
	Transactions int
	// DigestMatches is set if the log has a digest of the tree, and it is this tree's.
	DigestMatches bool
	// Running is set if ZooKeeper was seen to be using the files.
	Running  bool
	Warnings []string
}

// The faults that the caller has a remedy for.
var (
	ErrNoLogs = errors.New("no transaction log, and a snapshot alone lacks the latest changes")
	ErrDigest = errors.New("the rebuilt tree does not match the digest in ZooKeeper's last transaction")
)

type importer struct {
	Source
	Result
	ctx   context.Context
	files directory
	tree  *tree
	// lastDigest is ZooKeeper's digest of the tree so far, if the log gives it.
	lastDigest *uint64
}

// Read rebuilds the state, or says why the files do not add up to one.
func Read(ctx context.Context, source Source) (*Result, error) {
	files, err := list(source)
	if err != nil {
		return nil, err
	}
	im := &importer{Source: source, ctx: ctx, files: files}
	for _, step := range []func() error{im.loadSnapshot, im.replayLogs, im.checkWhole, im.convert} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	newest := files.logs[len(files.logs)-1]
	im.Running = im.Running || newest.openForWriting() || newest.changed() || newest.superseded()
	return new(im.Result), nil
}

func (im *importer) warnf(format string, args ...any) {
	im.Warnings = append(im.Warnings, fmt.Sprintf(format, args...))
}

// loadSnapshot loads the newest snapshot that is intact. ZooKeeper leaves a
// partial one whenever it is stopped in the middle of writing it.
func (im *importer) loadSnapshot() error {
	var faults []error
	for _, f := range im.files.snapshots {
		err := im.read(f, func(r io.Reader) (err error) {
			im.tree, err = readSnapshot(r, f)
			return err
		})
		if err == nil {
			im.Snapshot, im.LastZxid = f.path, f.zxid
			for _, fault := range faults {
				im.warnf("used an older snapshot and more of the log, because of %v", fault)
			}
			return nil
		}
		if im.ctx.Err() != nil {
			return im.ctx.Err()
		}
		faults = append(faults, err)
	}
	return fmt.Errorf("no snapshot can be read:\n%w", errors.Join(faults...))
}

// checkWhole makes sure that the log went as far as the snapshots show that
// ZooKeeper did, and led to the tree that ZooKeeper had.
func (im *importer) checkWhole() error {
	im.tree.saw(im.files.snapshots[0].zxid)
	if im.LastZxid < im.tree.horizon {
		return fmt.Errorf("the log ends at zxid %v, but the snapshots show changes up to %v; a log file is missing or cut short",
			im.LastZxid, im.tree.horizon)
	}
	if im.lastDigest == nil {
		return nil
	}
	if im.DigestMatches = im.tree.hasDigest(*im.lastDigest); im.DigestMatches {
		return nil
	}
	if !im.IgnoreDigest {
		return ErrDigest
	}
	im.warnf("%v", ErrDigest)
	return nil
}

// read passes a file to use, and names it in any error.
func (im *importer) read(f file, use func(io.Reader) error) error {
	opened, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer opened.Close()
	progress := io.Discard
	if im.Progress != nil {
		progress = im.Progress(filepath.Base(f.path), f.size)
	}
	if err := use(io.TeeReader(interruptible{im.ctx, opened}, progress)); err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	return nil
}

type interruptible struct {
	ctx    context.Context
	source io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.source.Read(p[:min(len(p), 1<<20)])
}
