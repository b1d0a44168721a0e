package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/server"
)

const aboutStartingAfresh = `

The new ensemble has a new cluster id, and zxids above any that the old one can
have issued. Old sessions cannot resume; their ephemeral nodes stay for one
timeout. Run this on one voter, with the settings that it will serve with. The
other members start empty and copy it.`

func restoreCommand(p Process) *cobra.Command {
	return asSeeding(&cobra.Command{
		Use:     "restore FILE",
		Short:   "Start a new ensemble from a backup",
		Long:    "Write a new data directory from a backup." + aboutStartingAfresh,
		Example: "  coordd restore monday.backup --data-dir /var/lib/coordd",
	}, p, afresh(loadBackup(p), "every write after zxid %v is lost"))
}

func recoverCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover OLD_DATA_DIR",
		Short: "Start a new ensemble from a survivor, after quorum is lost for good",
		Long: `Write a new data directory from that of a stopped member whose ensemble has
lost its majority for good. The old directory is kept. --dry-run says what may
be lost.` + aboutStartingAfresh,
		Example: "  coordd recover /var/lib/coordd.old --config /etc/coordd/coordd.cfg --dry-run",
	}
	cmd.Flags().String("old-log-dir", "", "the survivor's dataLogDir, if it has that `directory`")
	upToDamage := cmd.Flags().Bool("up-to-damage", false, "accept a damaged survivor, and keep its history up to the damage")
	load := func(ctx context.Context, path string, out *report) (*state.Machine, error) {
		if err := server.CheckDiverged(path); err != nil {
			return nil, fmt.Errorf("%w; use another survivor or a backup, or delete that file to accept this state", err)
		}
		var damage error
		machine, err := loadDirectory(p, cmd.Flag("old-log-dir"), &damage)(ctx, path, out)
		if err == nil && damage != nil && !*upToDamage {
			return nil, fmt.Errorf("%s is damaged: %w; use another survivor, or --up-to-damage to lose all after the damage", path, damage)
		}
		return machine, err
	}
	return asSeeding(cmd, p, afresh(load, "any write after zxid %v, acknowledged or not, is lost, "+
		"and the last before it may be ones that were never acknowledged; "+
		"if others survive, use the one whose position has the highest term, and then the highest index"))
}

// afresh makes what source finds fit for a new ensemble. loss has a verb for the old zxid.
func afresh(source stateSource, loss string) stateSource {
	return func(ctx context.Context, path string, out *report) (*state.Machine, error) {
		machine, err := source(ctx, path, out)
		if err != nil {
			return nil, err
		}
		out.rowf("old zxid", "%v", machine.Zxid())
		out.warnf(loss, machine.Zxid())
		out.warnf("the old members must be stopped for good first, or two ensembles can grant the same lock")
		return machine, machine.StartAfresh(time.Now())
	}
}
