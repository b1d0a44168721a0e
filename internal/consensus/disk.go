package consensus

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/coordd/coordd/internal/consensus/wal"
)

// disk is everything that a member stores.
type disk struct {
	// logOwner is a second identityFile, which ties the log to this member even
	// when it has a directory of its own.
	identityFile, logOwner identityFile
	votes                  *voteStore
	log                    *logStore
	snapshots              *snapshotStore

	logDir string
	// loss is what the log was found to lack when it was opened.
	loss    wal.Loss
	closers []io.Closer
}

// openDisk opens the stores, checks that they add up to a whole member, and
// returns its identity for this run.
func openDisk(cfg *Config, fail func(error)) (*disk, identity, error) {
	return openOrRepair(cfg, fail, false)
}

// openOrRepair may also accept damage that the other members can make up for.
func openOrRepair(cfg *Config, fail func(error), mayRepair bool) (_ *disk, self identity, err error) {
	d := &disk{}
	defer func() {
		if err != nil {
			err = fmt.Errorf("open data directory %s: %w", cfg.DataDir, errors.Join(err, d.close()))
		}
	}()
	if err := makeDir(cfg.DataDir); err != nil {
		return nil, self, err
	}
	if d.identityFile, err = openIdentityFile(filepath.Join(cfg.DataDir, "member.db")); err != nil {
		return nil, self, err
	}
	d.closers = append(d.closers, d.identityFile.db)
	if self, err = d.identityFile.load(); err != nil {
		return nil, self, err
	}
	if err := checkOwner(cfg, self); err != nil {
		return nil, self, err
	}
	if err := d.openStores(cfg, self, fail); err != nil {
		return nil, self, err
	}
	err = d.checkWhole(self)
	switch broken, isBreak := errors.AsType[*breakInHistory](err); {
	case self.Replacing && mayRepair && (isBreak || err == nil):
		// The floor is stored, and what is missing now was set aside on purpose.
		if err := d.replaceLog(self); err != nil {
			return nil, self, fmt.Errorf("repair: %w", err)
		}
	case isBreak && mayRepair:
		cfg.Logger.Warn("this member's data is damaged; setting its log aside and copying from the leader", "damage", err, "log_dir", d.logDir)
		if err := d.repair(&self, broken.floor); err != nil {
			return nil, self, fmt.Errorf("repair: %w", err)
		}
	case isBreak && !self.alone() && !cfg.hasOtherVoters():
		return nil, self, fmt.Errorf("%w; %s", err, unlistedRecovery)
	case err != nil:
		return nil, self, fmt.Errorf("%w; %s", err, howToRecover(self))
	}
	if err := d.resume(&self); err != nil {
		return nil, self, err
	}

	if self.ID == "" || self.Cluster == "" && numberOf(self.ID) != cfg.Number {
		self = identity{Format: dataFormat, ID: newRaftID(cfg.Number), Seeded: self.Seeded, Bootstrap: self.Seeded}
	}
	// The clock is there for a machine rolled back to an earlier image. With a
	// number used before, its batches would be taken for duplicates.
	self.Incarnation, self.Stopped = max(self.Incarnation+1, uint64(time.Now().UnixMilli())), position{}
	self.Replacing = false
	return d, self, errors.Join(d.identityFile.save(self), syncPath(cfg.DataDir))
}

// checkOwner refuses a directory that belongs to another member.
func checkOwner(cfg *Config, self identity) error {
	switch number := numberOf(self.ID); {
	case self.Cluster == "":
		return nil
	case len(cfg.Members) > 1 && self.alone():
		// It would elect itself, and serve its own tree beside the ensemble's.
		return errors.New("it belongs to a lone server, but an ensemble is configured; " +
			"a member must start with an empty directory, and a lone server grows only while it runs")
	case len(cfg.Members) <= 1 && !self.alone() && !self.Resized:
		return fmt.Errorf("it belongs to member %d of an ensemble; start it with that ensemble's members configured", number)
	case len(cfg.Members) > 0 && number != cfg.Number:
		return fmt.Errorf("it belongs to member %d, but this is member %d; correct the id or the directory", number, cfg.Number)
	default:
		return nil
	}
}

func (d *disk) openStores(cfg *Config, self identity, fail func(error)) (err error) {
	logDir, snapshotDir := filepath.Join(cfg.LogDir, "log"), filepath.Join(cfg.DataDir, "snapshots")
	d.logDir = logDir
	if _, err := os.Stat(filepath.Join(logDir, "owner.db")); err != nil && self.Cluster != "" {
		return fmt.Errorf("its log is not in %s (%w); if the log directory has not been moved or misnamed, %s",
			logDir, errors.Unwrap(err), howToRecover(self))
	}
	if err := errors.Join(makeDir(logDir), makeDir(snapshotDir)); err != nil {
		return err
	}
	if d.logOwner, err = openIdentityFile(filepath.Join(logDir, "owner.db")); err != nil {
		return fmt.Errorf("open the log in %s: %w", logDir, err)
	}
	d.closers = append(d.closers, d.logOwner.db)
	if owner, err := d.logOwner.load(); err != nil {
		return err
	} else if self.Cluster != "" && owner.ID != self.ID {
		return fmt.Errorf("the log in %s is not this member's; correct the log directory", logDir)
	}
	if d.votes, err = openVoteStore(filepath.Join(cfg.DataDir, "votes.db"), fail); err != nil {
		return err
	}
	d.closers = append(d.closers, d.votes.bolt)
	if err := d.openLog(fail); err != nil {
		return fmt.Errorf("open the log in %s: %w", logDir, err)
	}
	d.snapshots, err = openSnapshotStore(snapshotDir, cfg.Logger)
	return err
}

func (d *disk) openLog(fail func(error)) error {
	opened, loss, err := wal.Open(medium, d.logDir)
	if err == nil {
		d.log, d.loss = newLogStore(opened, fail), loss
	}
	return err
}

// checkWhole changes no file, so that a member refused once is refused again.
func (d *disk) checkWhole(self identity) error {
	first, last := d.log.bounds()
	switch covered := d.snapshots.index(0); {
	case self.Cluster == "" && (last > 1 || covered > 0 && !self.Seeded):
		return errors.New("it has a log or snapshots, but member.db, which says whose they are, was lost")
	case self.Cluster == "":
		d.log.hide() // All that an interrupted first start leaves.
		return nil
	case d.votes.term == 0:
		return errors.New("votes.db was lost")
	}
	if err := d.checkHistory(self); err != nil {
		return err
	}
	if snapshots, _ := d.snapshots.List(); len(snapshots) > 0 && first <= snapshots[0].Index {
		// A crash while installing a snapshot can leave the log that it replaces.
		term, err := d.log.termAt(snapshots[0].Index)
		if term != snapshots[0].Term {
			d.log.hide()
		}
		return err
	}
	return nil
}

// resume tidies up after a crash, or after damage that costs nothing.
func (d *disk) resume(self *identity) error {
	if d.loss.End != nil { // The log is new, and its creation may have been cut short.
		if err := d.replaceLog(*self); err != nil {
			return err
		}
	}
	// What a killed process wrote last may be only in memory, and is about to be relied on.
	if err := errors.Join(d.log.wal.Resume(segmentBytes), syncPath(d.snapshots.dir)); err != nil {
		return err
	}
	if err := setAside(d.snapshots.dir, slices.Sorted(maps.Keys(d.snapshots.damaged)), *self); err != nil {
		return err
	}
	if _, last := d.log.bounds(); last == 0 { // What is hidden goes for good.
		if err := d.log.DeleteRange(d.log.wal.Bounds()); err != nil {
			return err
		}
	}
	end, err := d.end()
	if !end.before(self.Floor) {
		self.Floor = position{}
	}
	return err
}

const (
	loneRecovery = "restore the data and log directories from a copy"
	// An older copy would come back under its old id, having forgotten what it had promised since.
	memberRecovery = "if the rest of the ensemble is healthy, make sure that the configuration lists all its members, " +
		"then empty the data and log directories (keeping myid) " +
		"and this member will rejoin by itself; never put back an older copy of one member"
)

// Emptied, a member that is configured alone would found an ensemble of its own.
const unlistedRecovery = "if its ensemble has other voters, list them in this configuration and it will repair itself; " +
	"if it is the only one, " + loneRecovery

func howToRecover(self identity) string {
	if self.alone() {
		return loneRecovery
	}
	return memberRecovery
}

// found makes an empty member part of an ensemble. Only the last step counts:
// without it, the next start is an empty member's again.
func (d *disk) found(self identity) error {
	if err := errors.Join(d.logOwner.save(identity{Format: dataFormat, ID: self.ID}), d.votes.saveTerm(1)); err != nil {
		return err
	}
	if _, founder := seatsOf(self.Founders).find(self.ID); founder && d.snapshots.index(0) == 0 {
		first := &raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(self.Founders)}
		if err := d.log.StoreLog(first); err != nil {
			return err
		}
	}
	return d.identityFile.save(self)
}

// noteStop records where the log ends, so that a floor can be exact even if
// the whole log is lost.
func (d *disk) noteStop(self identity) error {
	if end, err := d.end(); err == nil && d.log.backlog.drain() == nil {
		self.Stopped = end
	}
	return d.identityFile.save(self)
}

func (d *disk) close() (err error) {
	if d.log != nil {
		err = d.log.close()
	}
	for _, closer := range slices.Backward(d.closers) {
		err = errors.Join(err, closer.Close())
	}
	return err
}
