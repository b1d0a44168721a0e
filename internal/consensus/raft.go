package consensus

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// startRaft starts an instance of Raft, in place of any that is running.
func (n *Node) startRaft() error {
	if old := n.raft.Load(); old != nil {
		if err := old.Shutdown().Error(); err != nil {
			return err
		}
	}
	r, err := raft.NewRaft(&raft.Config{
		ProtocolVersion:    raft.ProtocolVersionMax,
		LocalID:            n.identity().ID,
		HeartbeatTimeout:   n.patience(),
		ElectionTimeout:    n.patience(),
		LeaderLeaseTimeout: leaderLease,
		CommitTimeout:      200 * time.Millisecond, // Only backs up the commit notices.
		MaxAppendEntries:   maxAppendEntries,
		BatchApplyCh:       true,
		// Snapshots are taken and loaded, and the log trimmed, by the Node.
		SnapshotInterval:         time.Hour,
		SnapshotThreshold:        math.MaxUint64,
		TrailingLogs:             math.MaxUint64,
		NoSnapshotRestoreOnStart: true,
		NoLegacyTelemetry:        true,
		Logger:                   libraryLogger(n.log),
	}, n.fsm, n.disk.log, n.disk.votes, n.disk.snapshots, n.transport)
	if err != nil {
		return fmt.Errorf("start Raft: %w", err)
	}
	// Observations may be dropped, so they only prompt a fresh look.
	r.RegisterObserver(raft.NewObserver(n.observations, false, nil))
	n.raft.Store(r)
	select {
	case n.observations <- raft.Observation{}:
	default:
	}
	return nil
}

// libraryLogger passes on what Raft logs, at debug level: it warns of much that
// is routine, and the Node logs what matters in its own words.
func libraryLogger(logger *slog.Logger) hclog.Logger {
	if !logger.Enabled(context.Background(), slog.LevelDebug) {
		return hclog.NewNullLogger()
	}
	return hclog.FromStandardLogger(slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
		&hclog.LoggerOptions{Name: "raft", Level: hclog.Debug})
}
