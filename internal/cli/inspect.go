package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/coordd/coordd/internal/backup"
	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/server"
)

func inspectCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect FILE|DATA_DIR",
		Short: "Verify and summarise a backup, or a stopped member's data",
		Long: `Load a backup, or the data directory of a stopped member, checking every
checksum on the way, and say what it holds. The exit code is 1 if damage keeps
any of it from being loaded.`,
		Args: arguments(1, "FILE or DATA_DIR"),
		RunE: func(cmd *cobra.Command, args []string) error {
			var damage error
			load, out := loadBackup(p), &report{}
			if info, err := os.Stat(args[0]); err == nil && info.IsDir() {
				load = loadDirectory(p, cmd.Flag("log-dir"), &damage)
			}
			machine, err := load(cmd.Context(), args[0], out)
			if err != nil {
				return interrupted(err, "nothing was changed")
			}
			takeCensus(machine).report(out)
			return errors.Join(out.flush(p.Stdout), damage)
		},
	}
	cmd.Flags().String("log-dir", "", "the member's dataLogDir, if it has that `directory`")
	return cmd
}

func loadBackup(p Process) stateSource {
	return func(ctx context.Context, path string, out *report) (*state.Machine, error) {
		progress := byteProgress(p, "reading", -1)
		header, machine, err := backup.Load(ctx, path, progress)
		if progress.Close(); err != nil {
			return nil, err
		}
		out.rowf("backup", "format %d, intact", header.Format)
		out.rowf("taken", "%s", header.Taken.UTC().Format(time.RFC3339))
		return machine, nil
	}
}

// loadDirectory sets damage if it could load only part of the member's history.
func loadDirectory(p Process, logDir *pflag.Flag, damage *error) stateSource {
	return func(ctx context.Context, dataDir string, out *report) (*state.Machine, error) {
		progress := byteProgress(p, "reading", -1)
		stored, machine, err := backup.LoadDirectory(ctx, dataDir, logDir.Value.String(), progress)
		if progress.Close(); errors.Is(err, fs.ErrNotExist) && !logDir.Changed {
			return nil, fmt.Errorf("%w\nIf the member has a dataLogDir, name that with --%s", err, logDir.Name)
		} else if err != nil {
			return nil, err
		}
		out.rowf("data directory", "format %d", stored.Format)
		if err := server.CheckDiverged(dataDir); err != nil {
			out.warnf("%v", err)
		}
		for _, name := range stored.DamagedSnapshots {
			out.warnf("the snapshot %q is damaged, and the state was loaded without it", name)
		}
		if *damage = stored.Damage; stored.Damage != nil {
			out.warnf("this member is damaged, and may LACK writes that it had acknowledged: only its entries up to %d were loaded (%v)",
				stored.LastIndex, stored.Damage)
		}
		if stored.Cluster == "" {
			out.rowf("cluster", "none yet; this member will found one")
			return machine, nil
		}
		out.rowf("cluster", "%s", stored.Cluster)
		for _, m := range stored.Members {
			out.rowf("member", "%d, %s%s", m.Number, choose(m.Observer, "observer", "voter"), choose(m.Number == stored.Number, " (this one)", ""))
		}
		out.rowf("log", "%d entries after the snapshot, up to %d", stored.LastIndex-stored.SnapshotIndex, stored.LastIndex)
		out.rowf("position", "term %d, index %d", stored.LastTerm, stored.LastIndex)
		out.rowf("last entry", "%s", machine.LastEntryTime().UTC().Format(time.RFC3339))
		return machine, nil
	}
}
