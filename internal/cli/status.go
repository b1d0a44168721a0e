package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/internal/admin"
	"github.com/coordd/coordd/internal/operator"
)

func statusCommand(p Process) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each member's role, health, zxid, lag and size",
		Long: `Show each member's role, health, zxid, lag and size. One member is enough to
ask, since it asks the others.

The exit code is 1 if there is no quorum, and 6 if no member answers.`,
		Example: `  coordd status
  coordd status --config /etc/coordd/coordd.cfg
  coordd status --server a:2181,b:2181,c:2181 --json`,
		Args: noArguments,
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON instead of a table")
	target := addTarget(cmd, p)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ensemble, err := target.status(cmd.Context())
		if err != nil {
			return err
		}
		if asJSON {
			err = printJSON(p.Stdout, ensemble)
		} else {
			err = printStatus(p.Stdout, ensemble)
		}
		if err == nil && !ensemble.Quorum {
			return fmt.Errorf("there is no quorum, as far as member %d can see", ensemble.Self)
		}
		return err
	}
	return cmd
}

// status looks for the secret only if a member asks for it.
func (t target) status(ctx context.Context) (admin.Ensemble, error) {
	found, err := t.find()
	if err != nil {
		return admin.Ensemble{}, err
	}
	ensemble, err := found.Status(ctx)
	if errors.Is(err, operator.ErrSecretNeeded) {
		if err := t.authorise(ctx, &found); err != nil {
			return ensemble, exitError{exitDenied, fmt.Errorf("%w: %w", operator.ErrSecretNeeded, err)}
		}
		if ensemble, err = found.Status(ctx); err != nil && ctx.Err() == nil {
			err = exitError{exitDenied, err}
		}
	} else if err != nil && ctx.Err() == nil {
		err = exitError{exitUnreachable, err}
	}
	return ensemble, err
}

func printStatus(w io.Writer, ensemble admin.Ensemble) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tADDRESS\tROLE\tZXID\tLAG\tZNODES\tSIZE\tCLIENTS\tVERSION\tHEALTH")
	for _, m := range ensemble.Members {
		figures := "-\t-\t-\t-\t-\t-"
		if m.Answered {
			figures = fmt.Sprintf("%v\t%d\t%d\t%.1f MiB\t%d\t%s", m.Zxid, m.Lag, m.Nodes, float64(m.TreeBytes)/(1<<20), m.Connections, escape(m.Version))
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\n",
			m.ID, escape(cmp.Or(m.Address, "-")), escape(cmp.Or(string(m.Mode), "-")), figures, escape(cmp.Or(m.Problem, "ok")))
	}
	return table.Flush()
}
