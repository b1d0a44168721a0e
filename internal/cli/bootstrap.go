package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/server"
)

func bootstrapCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bootstrap",
		Short: "Let a new ensemble form without waiting for all of its voters",
		Long: `Mark this member's empty data directory, so that a new ensemble forms as soon
as a majority of its voters are up, instead of waiting for all of them.

Run it once, on one member, before that member first starts, with the settings
that it will serve with. Never run it for an ensemble that has held data: a
majority of wiped members would start again with an empty tree.`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := loadSettings(cmd, p)
			if err != nil {
				return err
			}
			if err := server.Bootstrap(settings.Config); err != nil {
				return err
			}
			_, err = fmt.Fprintf(p.Stdout, "Marked %q. Now run `coordd serve` here and on enough other voters to make a majority.\n",
				settings.Config.DataDir)
			return err
		},
	}
	addOptions(cmd)
	return cmd
}
