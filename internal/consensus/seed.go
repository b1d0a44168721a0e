package consensus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/raft"
)

// A seed is the state that a new ensemble starts with, in place of an empty
// one. It is a snapshot on one member, which founds the ensemble as one marked
// by Bootstrap does, with a majority of the voters.
//
// The others are empty, and must not elect one of themselves. So the first
// entry of the log, which they are given, has only the seeded member vote. The
// second gives the rest their votes, and exists only inside the snapshot: nobody
// can stand for election without the seed, and no write commits on one disk.
const seedIndex = 2

var errSeededObserver = errors.New("an observer cannot found an ensemble; put the data on a voter")

// CheckSeed returns the error that Seed, or the first start after it, would
// find in cfg and its directories. It changes nothing.
func CheckSeed(cfg Config) error {
	if m, _ := cfg.member(cfg.Number); m.Observer {
		return errSeededObserver
	}
	if _, err := linkTLS(&cfg); err != nil {
		return err
	}
	snapshots, err := os.ReadDir(filepath.Join(cfg.DataDir, "snapshots"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	self, err := peekIdentity(filepath.Join(cfg.DataDir, "member.db"))
	if err != nil {
		return fmt.Errorf("open data directory %s: %w", cfg.DataDir, err)
	}
	if self.Cluster != "" || slices.ContainsFunc(snapshots, func(file fs.DirEntry) bool { return strings.HasSuffix(file.Name(), snapshotSuffix) }) {
		return errOccupied(cfg.DataDir)
	}
	if owner, err := peekIdentity(filepath.Join(cfg.LogDir, "log", "owner.db")); err != nil || owner.ID != "" {
		return errors.Join(errOccupied(cfg.LogDir), err)
	}
	return nil
}

func errOccupied(dir string) error {
	return fmt.Errorf("%s already holds coordd's data, which is never overwritten; name a new or empty directory", dir)
}

// peekIdentity returns the zero identity for a file that does not exist.
func peekIdentity(path string) (identity, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return identity{}, nil
	}
	file, err := openIdentityFile(path)
	if err != nil {
		return identity{}, err
	}
	self, err := file.load()
	return self, errors.Join(err, file.db.Close())
}

// Seed gives an empty member the state that encode writes, as a StateMachine's
// snapshot would. If it does not finish, the member refuses to start until Seed
// has been called again.
func Seed(ctx context.Context, cfg Config, encode func(io.Writer) error) (err error) {
	if err := CheckSeed(cfg); err != nil {
		return err
	}
	d, self, err := openDisk(&cfg, func(error) {})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.close()) }()
	if self.Cluster != "" || d.snapshots.index(0) > 0 {
		return errOccupied(cfg.DataDir) // Since CheckSeed let go of the lock.
	}
	self.Seeded, self.Bootstrap = true, true
	if err := d.identityFile.save(self); err != nil {
		return err
	}
	snapshot := &fsmSnapshot{fsm: &fsm{node: &Node{ctx: ctx}}, encode: encode}
	return d.writeSeed(raft.Configuration{}, snapshot.Persist)
}

// writeSeed replaces any earlier seed in one step.
func (d *disk) writeSeed(members raft.Configuration, write func(raft.SnapshotSink) error) error {
	sink, err := d.snapshots.Create(raft.SnapshotVersionMax, seedIndex, 1, members, seedIndex, nil)
	if err != nil {
		return err
	}
	if err := write(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

var errNoSeed = errors.New("an import, restore or recovery did not finish here, or what it wrote is damaged; " +
	"empty the directory (keeping myid) and run that command again")

// checkSeed stops a seeded member that cannot found the ensemble. Joining
// another's instead would throw the seed away.
func (n *Node) checkSeed(answers map[int64]greeting) error {
	if !n.identity().Seeded {
		return nil
	}
	if n.disk.snapshots.index(0) == 0 {
		return fmt.Errorf("%s: %w", n.cfg.DataDir, errNoSeed)
	}
	if m, _ := n.cfg.member(n.cfg.Number); m.Observer {
		return errSeededObserver
	}
	for _, number := range slices.Sorted(maps.Keys(answers)) {
		if other := answers[number]; number != n.cfg.Number && (other.cluster != "" || other.bootstrap) {
			return fmt.Errorf("%s holds the data for a new ensemble, but member %d is not empty; keep the data "+
				"on exactly one member, and empty the data and log directories of all the others (keeping myid)",
				n.cfg.DataDir, number)
		}
	}
	return nil
}

// plantSeed writes the founders into the seed, if there is one, and leaves self
// with the first entry of the log. It can be repeated after a crash.
func (d *disk) plantSeed(self *identity) error {
	if !self.Seeded {
		return nil
	}
	snapshots, _ := d.snapshots.List()
	_, payload, err := d.snapshots.Open(snapshots[0].ID)
	if err != nil {
		return err
	}
	err = d.writeSeed(self.Founders, func(sink raft.SnapshotSink) error {
		_, err := io.Copy(sink, payload)
		return err
	})
	first := seatsOf(self.Founders)
	for i := range first {
		first[i].voting = first[i].id == self.ID
	}
	self.Seeded, self.Founders = false, first.configuration()
	return errors.Join(err, payload.Close())
}
