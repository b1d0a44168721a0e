package consensus

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/coordd/coordd/internal/consensus/wal"
)

// A member that has lost part of its history sets its log aside, keeps its
// intact snapshots, and is then a follower that is far behind. But it may have
// acknowledged what it lost, and Raft's safety rests on its vote going only to
// candidates that have all that. So it first stores a floor: a position that its
// log did not pass. Until it has caught up it does not stand for election, and
// votes as if its log still ended at the floor.
//
// No membership changes, so this works even if a majority is damaged, provided
// that a member with an intact log can win. If none can, none serves.

// A breakInHistory is damage that only the other members can make up for.
type breakInHistory struct {
	cause error
	floor position
}

func (b *breakInHistory) Error() string { return b.cause.Error() }

// checkHistory makes sure that the newest good snapshot and the log after it
// make an unbroken history, so that a member never serves part of one.
func (d *disk) checkHistory(self identity) error {
	first, last := d.log.bounds()
	covered := d.snapshots.index(0)
	_, founder := seatsOf(self.Founders).find(self.ID)
	if end, err := d.end(); err == nil && end == self.Stopped && end != (position{}) {
		d.loss.End = nil // Whatever is unreadable there held no entry.
	}
	var cause error
	reach := uint64(wal.Unknown)
	switch {
	case d.loss.End != nil:
		cause, reach = d.loss.End, d.loss.Reach
	case d.snapshots.damagedUpTo() > max(covered, last):
		cause, reach = errors.New("the newest snapshot is damaged, and the log cannot make up for it"), d.snapshots.damagedUpTo()
	case first > covered+1:
		cause, reach = fmt.Errorf("the log starts at entry %d, and no intact snapshot holds all before it", first), last
	case self.Stopped.index > max(covered, last):
		cause = fmt.Errorf("the log ends at entry %d", last)
	case last == 0 && d.log.wal.Next() > covered+1:
		reach = d.log.wal.Next() - 1
		cause = fmt.Errorf("the log is empty, and no intact snapshot holds the entries up to %d", reach)
	case last == 0 && covered == 0 && founder && self.Floor == position{}:
		cause = errors.New("the log is empty, and there is no snapshot")
	default:
		return nil
	}
	if d.loss.Start != nil {
		cause = fmt.Errorf("%w, so %w", d.loss.Start, cause)
	}
	// No entry here is of a later term than the one stored with the votes.
	floor := position{d.votes.term, max(reach, d.snapshots.damagedUpTo())}
	if term, err := d.log.termAt(floor.index); err == nil && term != 0 && d.loss.End == nil {
		floor.term = term
	}
	if self.Stopped != (position{}) {
		floor = self.Stopped
		if floor.index > max(covered, last) {
			cause = fmt.Errorf("%w; it reached entry %d when the member stopped", cause, floor.index)
		}
	}
	return &breakInHistory{cause, floor}
}

// end returns the position of the last entry, in the log or else a snapshot.
func (d *disk) end() (end position, err error) {
	if snapshots, _ := d.snapshots.List(); len(snapshots) > 0 {
		end = position{snapshots[0].Term, snapshots[0].Index}
	}
	if _, last := d.log.bounds(); last > end.index {
		end.index = last
		end.term, err = d.log.termAt(last)
	}
	return end, err
}

// repair empties the log, once the floor is stored. It can be repeated after a crash.
func (d *disk) repair(self *identity, floor position) error {
	if self.Replacing = true; self.Floor.before(floor) {
		self.Floor = floor
	}
	if err := d.identityFile.save(*self); err != nil {
		return err
	}
	return d.replaceLog(*self)
}

func (d *disk) replaceLog(self identity) error {
	names, err := wal.Files(d.logDir)
	if err := errors.Join(err, d.log.close()); err != nil {
		return err
	}
	if err := setAside(d.logDir, names, self); err != nil {
		return err
	}
	return d.openLog(d.log.fail)
}

const damagedInfix = ".damaged-"

// setAside renames files so that they are ignored, and removes those that an
// earlier run set aside, so that they take no more room than one set.
func setAside(dir string, names []string, self identity) error {
	if len(names) == 0 {
		return nil
	}
	suffix := fmt.Sprint(damagedInfix, self.Incarnation)
	files, err := os.ReadDir(dir)
	for _, file := range files {
		if name := file.Name(); strings.Contains(name, damagedInfix) && !strings.HasSuffix(name, suffix) {
			err = errors.Join(err, medium.Remove(filepath.Join(dir, name)))
		}
	}
	for _, name := range names {
		if path := filepath.Join(dir, name); err == nil {
			err = medium.Rename(path, path+suffix)
		}
	}
	return errors.Join(err, syncPath(dir))
}

func (n *Node) repairing() bool { return n.identity().Floor != position{} }

// patience is Raft's timeout for a silent leader. Raft has no other way to keep
// a voter from standing for election.
func (n *Node) patience() time.Duration {
	if n.repairing() {
		return 100 * 365 * 24 * time.Hour
	}
	return silenceTimeout
}

// finishRepair gives the member its full vote back once it has caught up. Its
// own batch is logged after all that it can have acknowledged to this leader,
// who in turn has all that earlier ones committed.
func (n *Node) finishRepair() {
	var waiting reminder
	for !n.caughtUp() {
		select {
		case <-n.ctx.Done():
			return
		case <-n.CaughtUp():
		case <-time.After(10 * time.Second):
			if time.Since(n.leaderContact()) >= transferTimeout && waiting.due("") {
				n.log.Warn("this member lost part of its log, and waits for a leader that has it; " +
					"if no member is intact, start a new ensemble from a backup or with coordd recover")
			}
		}
	}
	// Raft is replaced only under this lock.
	n.logChange.Lock()
	defer n.logChange.Unlock()
	if err := n.changeIdentity(func(self *identity) { self.Floor = position{} }); err != nil {
		n.fail(err)
		return
	}
	r := n.raft.Load()
	timeouts := r.ReloadableConfig()
	timeouts.HeartbeatTimeout, timeouts.ElectionTimeout = silenceTimeout, silenceTimeout
	if err := r.ReloadConfig(timeouts); err != nil {
		n.fail(err)
		return
	}
	n.log.Info("repaired: this member has copied what it lost")
}

// bypass is told of an entry that has gone bad since the start. If it has been
// applied, a new snapshot takes its place; otherwise the next start repairs it.
func (n *Node) bypass(index uint64, damage error) bool {
	if index > n.applied() {
		return false
	}
	n.damageWarning.Do(func() { n.log.Warn("found damage in the log; a snapshot takes its place", "error", damage) })
	if index >= n.disk.snapshots.index(0) {
		n.fsm.snapshotDue.raise()
	}
	return true
}
