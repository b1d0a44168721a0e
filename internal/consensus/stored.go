package consensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/coordd/coordd/internal/consensus/wal"
)

// Stored describes the directories of a stopped member.
type Stored struct {
	Format int
	// Cluster is empty, and so is the rest, if there is only a seed.
	Cluster string
	Number  int64
	// Members is the newest membership that this member knew of.
	Members []Member
	// The log holds the entries after SnapshotIndex, up to LastIndex. The last
	// few may never have been committed.
	SnapshotIndex, LastIndex uint64
	// LastTerm is the term of that entry. Of two members, the one with the higher
	// term, or else the higher index, has all that is committed of the other's.
	LastTerm uint64
	// DamagedSnapshots names those that the state could be loaded without.
	DamagedSnapshots []string
	// Damage is why the member may lack entries that it acknowledged. What is
	// described is then the part of its history that comes before the damage.
	Damage error
}

// ReadStored checks a stopped member's directories as a start would, and gives
// machine the newest snapshot and all of the log after it. Of cfg it uses the
// directories, Behaviour and Logger. It changes no log or snapshot.
func ReadStored(ctx context.Context, cfg Config, machine StateMachine) (stored Stored, err error) {
	d := &disk{}
	defer func() {
		if err = errors.Join(err, d.close()); err != nil {
			err = fmt.Errorf("read data directory %s: %w", cfg.DataDir, err)
		}
	}()
	self, err := d.openStored(&cfg)
	damage, isBreak := errors.AsType[*breakInHistory](err)
	switch {
	case isBreak:
		stored.Damage = damage
	case err != nil:
		return stored, err
	case self.Floor != position{}:
		stored.Damage = errors.New("it has set a damaged log aside, and has yet to copy what it lost")
	}
	if stored.Damage != nil {
		if err := d.salvage(); err != nil {
			return stored, err
		}
	}
	end, err := d.end()
	if err != nil {
		return stored, err
	} else if end.index == 0 {
		return stored, fmt.Errorf("nothing can be loaded: %w", cmp.Or(stored.Damage, errors.New("it has no log")))
	}
	n := &Node{cfg: cfg, proposer: newProposer(entryHeader{})}
	n.ctx, n.stop = context.WithCancelCause(ctx)
	defer n.stop(nil)
	n.fsm = &fsm{node: n, machine: machine, lastApplied: map[raft.ServerID]mark{}}

	members := self.Founders
	if snapshots, _ := d.snapshots.List(); len(snapshots) > 0 {
		_, payload, err := d.snapshots.Open(snapshots[0].ID)
		if err == nil {
			err = errors.Join(n.fsm.Restore(payload), payload.Close())
		}
		if err != nil {
			return stored, fmt.Errorf("load snapshot %s: %w", snapshots[0].ID, err)
		}
		members = snapshots[0].Configuration
	}
	stored = Stored{
		Format: self.Format, Cluster: self.Cluster, Number: numberOf(self.ID), SnapshotIndex: d.snapshots.index(0),
		DamagedSnapshots: slices.Sorted(maps.Keys(d.snapshots.damaged)), Damage: stored.Damage,
		LastIndex: end.index, LastTerm: end.term,
	}
	for index := stored.SnapshotIndex + 1; index <= end.index && n.ctx.Err() == nil; index++ {
		var entry raft.Log
		if err := d.log.read(index, &entry); err != nil {
			return stored, err
		}
		switch entry.Type {
		case raft.LogCommand:
			n.fsm.apply(&entry)
		case raft.LogConfiguration:
			members = raft.DecodeConfiguration(entry.Data)
		}
	}
	for _, s := range seatsOf(members) {
		stored.Members = append(stored.Members, Member{Number: numberOf(s.id), Address: s.address, Observer: s.observer})
	}
	return stored, context.Cause(n.ctx)
}

// salvage puts in place of the log the one that carries on furthest from the
// newest snapshot: what is intact of the log itself, or of one set aside.
func (d *disk) salvage() error {
	d.log.hide()
	snapshot, _ := d.end()
	best := snapshot
	for _, suffix := range []string{"", damagedInfix + "*"} {
		opened, err := wal.Salvage(medium, d.logDir, suffix, snapshot.index+1)
		if err != nil {
			return err
		}
		log := newLogStore(opened, d.log.fail)
		d.closers = append(d.closers, opened)
		first, last := log.bounds()
		termThere, errThere := log.termAt(snapshot.index)
		term, err := log.termAt(last)
		if err := errors.Join(errThere, err); err != nil {
			return err
		}
		follows := first == snapshot.index+1 || first <= snapshot.index && termThere == snapshot.term
		if end := (position{term, last}); follows && best.before(end) {
			d.closers = append(d.closers, d.log.wal)
			d.log, best = log, end
		}
	}
	return nil
}

// openStored is openDisk without the start of a new run.
func (d *disk) openStored(cfg *Config) (self identity, err error) {
	path := filepath.Join(cfg.DataDir, "member.db")
	if _, err := os.Stat(path); err != nil {
		return self, fmt.Errorf("it is not coordd's: %w", err)
	}
	if d.identityFile, err = openIdentityFile(path); err != nil {
		return self, err
	}
	d.closers = append(d.closers, d.identityFile.db)
	if self, err = d.identityFile.load(); err != nil {
		return self, err
	}
	if self.Cluster == "" && !self.Seeded {
		return self, errors.New("it is empty: its member has never been part of an ensemble")
	}
	if err := d.openStores(cfg, self, func(error) {}); err != nil {
		return self, err
	}
	if self.Seeded && d.snapshots.index(0) == 0 {
		return self, errNoSeed
	}
	return self, d.checkWhole(self)
}
