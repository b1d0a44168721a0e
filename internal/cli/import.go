package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/internal/zkimport"
)

func importCommand(p Process) *cobra.Command {
	var source zkimport.Source
	cmd := &cobra.Command{
		Use:   "import ZK_DATA_DIR",
		Short: "Turn a stopped ZooKeeper's data, sessions included, into a data directory",
		Long: `Read a stopped ZooKeeper's snapshots and transaction logs, which are never
altered, and write a new data directory with its znodes, ACLs and sessions.
Clients that reconnect in time keep their sessions, and so their locks.

For an ensemble, import once, from the member with the highest zxid. The other
members start empty and copy it. Give the settings that this member will serve
with, so that they are checked too. --dry-run works while ZooKeeper runs.`,
		Example: `  coordd import /var/lib/zookeeper --data-dir /var/lib/coordd
  coordd import /var/lib/zookeeper --zk-log-dir /mnt/zklog --config coordd.cfg --dry-run`,
	}
	cmd.Flags().StringVar(&source.LogDir, "zk-log-dir", "", "ZooKeeper's dataLogDir, if it has that `directory`")
	cmd.Flags().BoolVar(&source.IgnoreDigest, "ignore-digest", false, "accept a tree that fails ZooKeeper's own digest")
	return asSeeding(cmd, p, func(ctx context.Context, dataDir string, out *report) (*state.Machine, error) {
		progress := progressbar.DefaultBytesSilent(-1)
		source.DataDir, source.Progress = dataDir, func(name string, size int64) io.Writer {
			progress.Close()
			progress = byteProgress(p, "reading "+name, max(size, 1))
			return progress
		}
		result, err := zkimport.Read(ctx, source)
		progress.Close()
		switch dryRun, _ := cmd.Flags().GetBool("dry-run"); {
		case errors.Is(err, zkimport.ErrNoLogs):
			return nil, fmt.Errorf("%w; if its zoo.cfg has a dataLogDir, name that with --zk-log-dir", err)
		case errors.Is(err, zkimport.ErrDigest):
			return nil, fmt.Errorf("%w; import from another member, or if ZooKeeper itself logs \"Digests are not matching\", give --ignore-digest", err)
		case err != nil:
			return nil, err
		case result.Running && !dryRun:
			return nil, errors.New("ZooKeeper is still using these files, and what it writes from now on would be lost; stop all its members first")
		case result.Running:
			out.warnf("ZooKeeper is running; stop all its members before the import itself")
		}
		out.rowf("read", "%q and %d transactions", result.Snapshot, result.Transactions)
		out.rowf("ZooKeeper's zxid", "%v", result.LastZxid)
		out.rowf("its digest", "%s", choose(result.DigestMatches, "matches", "not verified"))
		for _, warning := range result.Warnings {
			out.warnf("%s", warning)
		}
		return result.Machine, nil
	})
}
