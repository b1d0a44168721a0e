package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/recipes"
)

func electCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "elect PATH [flags] -- COMMAND [ARGUMENT...]",
		Short:   "Run a command while being the leader",
		Long:    "Campaign in the election at PATH, run the command once elected, and resign.\n\n" + aboutHolding,
		Example: `  coordd elect /leaders/scheduler --value "$(hostname):8080" -- ./scheduler`,
	}
	h := newHolding(cmd, p, "the leadership")
	value := cmd.Flags().String("value", "", "`text` that others see of the leader, such as its address (default host:pid)")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if h.timeout == 0 && cmd.Flags().Changed("timeout") {
			return usagef("--timeout: a campaign needs some time; give more than 0")
		}
		return nil
	}
	h.acquire = func(ctx context.Context, path string) (*recipes.Grant, error) {
		if !cmd.Flags().Changed("value") {
			host, _ := os.Hostname() // The process id alone will do.
			*value = fmt.Sprintf("%s:%d", host, os.Getpid())
		}
		leadership, err := recipes.NewElection(h.client, path).Campaign(ctx, []byte(*value))
		if err != nil {
			return nil, err
		}
		return leadership.Grant, nil
	}
	return cmd
}
