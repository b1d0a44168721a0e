package backup

import (
	"cmp"
	"context"
	"io"
	"log/slog"

	"github.com/coordd/coordd/internal/consensus"
	"github.com/coordd/coordd/internal/state"
)

// LoadDirectory returns the state at the end of a stopped member's log. logDir
// defaults to dataDir. The bytes loaded are written to progress.
func LoadDirectory(ctx context.Context, dataDir, logDir string, progress io.Writer) (consensus.Stored, *state.Machine, error) {
	r := &replay{machine: state.New(), progress: progress}
	stored, err := consensus.ReadStored(ctx, consensus.Config{
		DataDir: dataDir, LogDir: cmp.Or(logDir, dataDir), Behaviour: state.Behaviour, Logger: slog.New(slog.DiscardHandler),
	}, r)
	return stored, r.machine, err
}

// replay is a consensus.StateMachine with no clients.
type replay struct {
	machine  *state.Machine
	progress io.Writer
}

func (r *replay) Apply(batch consensus.Batch) {
	r.machine.Apply(state.Entry{Commands: batch.Data, Term: batch.Term, UnixMillis: batch.Time.UnixMilli()}, func(*state.Outcome) {})
	_, _ = r.progress.Write(batch.Data) // It is only for show.
}

func (r *replay) Snapshot() func(io.Writer) error { return r.machine.Snapshot().Encode }

func (r *replay) Restore(snapshot io.Reader) (err error) {
	r.machine, err = state.Restore(io.TeeReader(snapshot, r.progress), 0)
	return err
}
