package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/internal/backup"
	"github.com/coordd/coordd/server"
)

func backupCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a running ensemble's state at one zxid",
		Long: `Save the whole state, at one zxid, from a running member, without pausing it.
The backup has every write acknowledged before the command began.

It bypasses ACLs, so it needs the cluster secret, or the local.secret in the data
directory of a server that has none. On a member's machine, give the settings
that it serves with. Elsewhere, give --server and --cluster-secret-file.`,
		Example: `  coordd backup monday.backup
  coordd backup monday.backup --config /etc/coordd/coordd.cfg
  coordd backup monday.backup --server a:2181,b:2181 --cluster-secret-file cluster.secret`,
		Args: arguments(1, "FILE"),
	}
	addOptions(cmd)
	// A backup opens no session, so it takes only some of a client's flags.
	link := addConnection(&cobra.Command{}, p)
	for _, name := range []string{"server", "tls", "tls-ca", "tls-cert", "tls-key", "tls-server-name"} {
		cmd.Flags().AddFlag(link.cmd.Flag(name))
	}
	cmd.Flag("server").Usage = "`host:port,...` of members to try in turn (default the one that the settings describe)"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		from, err := backupSource(cmd, p, link)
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

func backupSource(cmd *cobra.Command, p Process, link *connection) (from backup.Source, err error) {
	settings, err := loadSettings(cmd, p)
	if err != nil {
		return from, err
	}
	cfg := settings.Config
	if from.TLS, err = link.tlsConfig(); err != nil {
		return from, err
	}
	switch servers := link.setting("server"); {
	case servers.text != "" || cmd.Flags().Changed("server"):
		from.Addresses = splitMembers(servers.text)
		if len(from.Addresses) == 0 || strings.Contains(servers.text, "/") {
			return from, usagef("%s: %q is not host:port,... without a path; a backup is of the whole tree", servers.origin, servers.text)
		}
	case from.TLS != nil:
		from.Addresses = []string{cmp.Or(cfg.SecureAddress, cfg.Address)}
	case cfg.SecureOnly:
		return from, usagef("this member has only a TLS port; give --tls-ca, and --tls-cert if it wants a certificate")
	default:
		from.Addresses = []string{cfg.Address}
	}
	if from.Secret, err = server.OperatorSecret(cfg); err != nil {
		return from, fmt.Errorf("%w; give the server's --config or --data-dir, or --cluster-secret-file", err)
	}
	return from, nil
}
