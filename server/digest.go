package server

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coordd/coordd/internal/admin"
	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/znode"
)

// A Checkpoint in the log has every member freeze its state at the same point.
// Each hashes that in the background and asks the others for theirs, so a write
// pays nothing, and the digest covers what is really in memory.

const (
	// keptDigests lets a slow member compare with those that have moved on.
	keptDigests = 8
	// Checkpoints are at least this many times as far apart as hashing takes.
	digestRest = 100
	// The pause before asking the others again doubles between these.
	firstComparison, slowestComparison = 50 * time.Millisecond, 5 * time.Second

	// divergedFile keeps a member that is restarted from serving the same state again.
	divergedFile = "diverged"
)

// ErrDiverged reports a member whose state is not that of the majority.
var ErrDiverged = errors.New("this member's state has diverged")

// A checkpoint is a state that waits to be hashed.
type checkpoint struct {
	round    int64
	snapshot *state.Snapshot
}

// A digest is one member's hash of a checkpoint.
type digest struct {
	Round int64
	Zxid  znode.Zxid
	// Sums can be compared only if they are of the same Format.
	Format int
	Sum    string
}

// digests is what a member knows of its own. Only verifyState changes it.
type digests struct {
	// recent has the newest first.
	recent atomic.Pointer[[]digest]
	// hashing is how long the last one took.
	hashing atomic.Int64
	// confirmed counts those that a majority shared.
	confirmed atomic.Int64
	// disputed is set while another member's differs, and no majority has settled it.
	disputed atomic.Bool
}

func (d *digests) list() []digest {
	if recent := d.recent.Load(); recent != nil {
		return *recent
	}
	return nil
}

// offerCheckpoint is for Apply. It replaces one that is still waiting.
func (r *replica) offerCheckpoint(round int64) {
	select {
	case <-r.checkpoints:
	default:
	}
	r.checkpoints <- checkpoint{round, r.machine.Snapshot()}
}

// proposeCheckpoints asks for one when this member has caught up, since it has
// just built its state afresh, and then regularly while it leads.
func (s *Server) proposeCheckpoints() {
	for ready := s.Ready(); ; {
		select {
		case <-s.ctx.Done():
			return
		case <-ready:
			ready = nil
		case <-time.After(max(s.cfg.DigestInterval, digestRest*time.Duration(s.digests.hashing.Load()))):
			if _, leading := s.node.Leading(); !leading {
				continue
			}
		}
		if len(s.node.Members()) > 1 {
			s.node.ProposeNow((&state.Command{Kind: state.Checkpoint, Round: randomID()}).Append(nil))
		}
	}
}

// verifyState hashes each checkpoint, and stops the member if it has diverged.
func (s *Server) verifyState() {
	select {
	case <-s.ctx.Done():
	case <-s.Ready(): // The others have forgotten what is replayed until then.
	}
	var again <-chan time.Time
	for pause := firstComparison; ; {
		select {
		case <-s.ctx.Done():
			return
		case next := <-s.replica.checkpoints:
			if s.hash(next) != nil {
				return
			}
			// Waiting for the others must not be put off for ever by new checkpoints.
			if again == nil || pause > firstComparison {
				pause, again = firstComparison, time.After(firstComparison)
			}
		case <-again:
			settled, err := s.compareDigests()
			if err != nil {
				s.stopDiverged(err)
				return
			}
			if pause, again = min(2*pause, slowestComparison), nil; !settled {
				again = time.After(pause)
			}
		}
	}
}

// hash fails only if the server is stopping.
func (s *Server) hash(c checkpoint) error {
	began := time.Now()
	sum, err := c.snapshot.Digest(s.ctx)
	if err == nil {
		s.digests.hashing.Store(int64(time.Since(began)))
		recent := slices.Insert(slices.Clone(s.digests.list()), 0, digest{c.round, c.snapshot.Zxid(), state.SnapshotVersion, sum})
		s.digests.recent.Store(new(recent[:min(len(recent), keptDigests)]))
	}
	return err
}

// compareDigests goes by the newest digest on which a majority of the voters
// agree, and reports whether that is the newest of all.
func (s *Server) compareDigests() (settled bool, err error) {
	members, reports := s.survey()
	var dissenters []int64
	for age, own := range s.digests.list() {
		agreed, others := poll(own, members, reports)
		if agreed == "" {
			dissenters = append(dissenters, others...)
			continue
		}
		if agreed != own.Sum {
			return true, fmt.Errorf("%w: at zxid %v its digest is %.16s, and the majority's is %.16s", ErrDiverged, own.Zxid, own.Sum, agreed)
		}
		if settled = age == 0; settled {
			s.digests.confirmed.Add(1)
		}
		break
	}
	if disputed := len(dissenters) > 0; !s.digests.disputed.Swap(disputed) && disputed {
		s.log.Error("another member's state differs from this one's, and no majority has yet shown which is right", "member", dissenters[0])
	}
	return settled, nil
}

// poll returns the sum that a majority of the voters have for own's checkpoint,
// if there is one, and the members whose sum is not own's.
func poll(own digest, members []admin.Member, reports []report) (agreed string, dissenters []int64) {
	voters, votes := 0, map[string]int{}
	for i, m := range members {
		if m.Voting {
			voters++
		}
		for _, d := range reports[i].Digests {
			if d.Round != own.Round || d.Format != own.Format {
				continue
			}
			if m.Voting {
				votes[d.Sum]++
			}
			if d.Sum != own.Sum {
				dissenters = append(dissenters, m.ID)
			}
		}
	}
	for sum, count := range votes {
		if count > voters/2 {
			return sum, dissenters
		}
	}
	return "", dissenters
}

func (s *Server) stopDiverged(cause error) {
	s.log.Error("stopped serving", "error", cause)
	s.cancel()
	marking := os.WriteFile(filepath.Join(s.cfg.DataDir, divergedFile), []byte(cause.Error()+"\n"), 0o600)
	s.fault = errors.Join(fmt.Errorf("%w; %s", cause, howToMendDivergence), marking)
}

const howToMendDivergence = "move its data aside, and start it empty to copy the majority's"

// CheckDiverged returns ErrDiverged if the member that had dataDir stopped with it.
func CheckDiverged(dataDir string) error {
	path := filepath.Join(dataDir, divergedFile)
	if _, err := os.Stat(path); err == nil {
		return fmt.Errorf("%w, as %s records", ErrDiverged, path)
	}
	return nil
}
