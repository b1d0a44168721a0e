package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/server"
)

// A stateSource loads the state at path, and reports what it found there.
type stateSource func(ctx context.Context, path string, report *report) (*state.Machine, error)

// asSeeding makes cmd one that reads its argument with source, and prepares a
// data directory to found a new ensemble with the result.
func asSeeding(cmd *cobra.Command, p Process, source stateSource) *cobra.Command {
	dryRun := cmd.Flags().Bool("dry-run", false, "check the data and the settings, and write nothing")
	addOptions(cmd)
	cmd.Args = arguments(1, strings.Fields(cmd.Use)[1])
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := loadSettings(cmd, p)
		if err != nil {
			return err
		}
		cfg, out := settings.Config, &report{}
		if err := server.CheckSeed(cfg); err != nil {
			return err
		}
		machine, err := source(cmd.Context(), args[0], out)
		if err != nil {
			return interrupted(err, "nothing was written")
		}
		contents := takeCensus(machine)
		contents.report(out)
		contents.warn(out, cfg)
		if *dryRun {
			out.linef("\nThe data and the settings are in order. Nothing was written.")
			return out.flush(p.Stdout)
		}
		if err := out.flush(p.Stdout); err != nil {
			return err
		}
		progress := byteProgress(p, "writing", -1)
		err = server.Seed(cmd.Context(), cfg, func(w io.Writer) error { return machine.Snapshot().Encode(io.MultiWriter(w, progress)) })
		if progress.Close(); err != nil {
			return interrupted(err, "run the command again")
		}
		out.linef("\nWrote %q. Run `coordd serve` on it. Any other members must start empty, and will copy it.", cfg.DataDir)
		return out.flush(p.Stdout)
	}
	return cmd
}
