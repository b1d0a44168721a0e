package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/internal/backup"
	"github.com/coordd/coordd/server"
)

func backupCommand(p Process) *cobra.Command {
	var from string
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a running ensemble's state at one zxid",
		Long: `Save the whole state, at one zxid, from a running member, without pausing it.
The backup has every write acknowledged before the command began.

It bypasses ACLs, so it needs the cluster secret, or the local.secret in the data
directory of a server that has none. On a member's machine, give the settings
that it serves with. Elsewhere, give --from and --cluster-secret-file.`,
		Example: `  coordd backup monday.backup
  coordd backup monday.backup --config /etc/coordd/coordd.cfg
  coordd backup monday.backup --from b:2181 --cluster-secret-file cluster.secret`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			settings, err := loadSettings(cmd, p)
			if err != nil {
				return err
			}
			secret, err := server.OperatorSecret(settings.Config)
			if err != nil {
				return fmt.Errorf("%w; give the server's --config or --data-dir, or --cluster-secret-file", err)
			}
			progress := byteProgress(p, "receiving", -1)
			header, err := backup.Fetch(cmd.Context(), cmp.Or(from, settings.Config.Address), secret, args[0], progress)
			if progress.Close(); err != nil {
				return interrupted(err, "nothing was written")
			}
			_, err = fmt.Fprintf(p.Stdout, "Wrote %q: %d znodes at zxid %v.\n", args[0], header.Nodes, header.Zxid)
			return err
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "client `host:port` of the member to ask (default the one that the settings describe)")
	addOptions(cmd)
	return cmd
}
