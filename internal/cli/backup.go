package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/internal/backup"
)

func backupCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a running ensemble's state at one zxid",
		Long: `Save the whole state, at one zxid, from a running member, without pausing it.
The backup has every write acknowledged before the command began.

It bypasses ACLs, so it ` + aboutAuthority,
		Example: `  coordd backup monday.backup
  coordd backup monday.backup --config /etc/coordd/coordd.cfg
  coordd backup monday.backup --server a:2181,b:2181 --cluster-secret-file cluster.secret`,
		Args: arguments(1, "FILE"),
	}
	target := addTarget(cmd, p)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		from, err := target.authorised(cmd.Context())
		if err != nil {
			return err
		}
		progress := byteProgress(p, "receiving", -1)
		header, err := backup.Fetch(cmd.Context(), from, args[0], progress)
		if progress.Close(); err != nil {
			return interrupted(err, "nothing was written")
		}
		_, err = fmt.Fprintf(p.Stdout, "Wrote %q: %d znodes at zxid %v.\n", args[0], header.Nodes, header.Zxid)
		return err
	}
	return cmd
}
