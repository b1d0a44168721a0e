package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/mirror"
)

func mirrorCommand(p Process) *cobra.Command {
	var m mirror.Mirror
	cmd := &cobra.Command{
		Use:   "mirror FROM TO",
		Short: "Copy a live subtree to another ensemble, and follow its changes",
		Long: `Give TO the names, data and ACLs of FROM, and keep it so until interrupted.

A copy through the client protocol cannot keep sessions, ephemeral nodes, zxids,
times, versions or sequence counters, and makes containers and TTL nodes
persistent. ` + "`coordd import`" + ` keeps them all.` + aboutTwoTrees,
		Example: `  coordd mirror old:2181/app new:2181/app
  coordd mirror old:2181/app new:2181/app --once --overwrite`,
	}
	once := cmd.Flags().Bool("once", false, "copy and exit, without following")
	cmd.Flags().BoolVar(&m.Overwrite, "overwrite", false, "change and delete what TO already has")
	cmd.Flags().DurationVar(&m.Rescan, "rescan", 5*time.Minute, "`time` between the full passes that find changed ACLs")
	trees := addTwoTrees(cmd, p)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if m.Rescan <= 0 {
			return usagef("--rescan must be a positive time, such as 30s")
		}
		ctx, progress, copied := cmd.Context(), nodeProgress(p, "copying"), false
		defer progress.Close()
		m.Progress = func() { _ = progress.Add(1) }
		m.Copied = func(c mirror.Counts) {
			if progress.Close(); !copied || c.Created+c.Changed+c.Deleted > 0 {
				fmt.Fprintf(p.Stdout, "%d znodes in step: %d created, %d changed, %d subtrees deleted, %d ephemeral left out.%s\n",
					c.Nodes, c.Created, c.Changed, c.Deleted, c.Ephemerals, choose(*once || copied, "", " Following changes."))
			}
			copied, m.Progress = true, nil
		}
		for {
			err := trees.with(ctx, args, func(from, to mirror.Tree) error {
				if *once {
					return m.Copy(ctx, from, to)
				}
				return m.Follow(ctx, from, to)
			})
			switch {
			case errors.Is(err, mirror.ErrWouldOverwrite):
				return fmt.Errorf("%w; nothing was written. To allow that, give --overwrite", err)
			case copied && ctx.Err() != nil:
				return nil
			case copied && isAny(err, client.ErrSessionExpired, client.ErrUnreachable):
				fmt.Fprintf(p.Stderr, "The mirror is behind, and reconnecting: %s\n", escape(err.Error()))
			default:
				return interrupted(err, "the copy is incomplete")
			}
		}
	}
	return cmd
}
