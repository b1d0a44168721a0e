package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/internal/mirror"
	"github.com/coordd/coordd/znode"
)

const aboutTwoTrees = `

FROM and TO are each host:port,...[/path], on coordd or ZooKeeper. Each has its
own credentials: --from-user, --to-user and so on. /zookeeper is left out.`

// twoTrees are the two arguments of a command, and the ways to reach them.
type twoTrees struct{ from, to *connection }

func addTwoTrees(cmd *cobra.Command, p Process) twoTrees {
	cmd.Args = arguments(2, "FROM", "TO")
	return twoTrees{addSide(cmd, p, "from"), addSide(cmd, p, "to")}
}

// with calls use with a session on each side.
func (t twoTrees) with(ctx context.Context, args []string, use func(from, to mirror.Tree) error) error {
	var trees [2]mirror.Tree
	for i, side := range []*connection{t.from, t.to} {
		servers, root, _ := strings.Cut(args[i], "/")
		if trees[i].Root = "/" + strings.TrimSuffix(root, "/"); servers == "" || !znode.ValidPath(trees[i].Root) {
			return usagef("%q is not host:port,...[/path]", args[i])
		}
		session, err := side.openAt(ctx, servers)
		if err != nil {
			return fmt.Errorf("%s: %w", servers, err)
		}
		defer session.Close()
		trees[i].Client = session
	}
	return use(trees[0], trees[1])
}

func diffCommand(p Process) *cobra.Command {
	var options mirror.DiffOptions
	cmd := &cobra.Command{
		Use:   "diff FROM TO",
		Short: "Compare two live trees",
		Long: `Compare the names, data, ACLs and ephemeral owners of two live trees, and print
a line for each difference: - for a subtree only in FROM, + for one only in TO,
~ for a node that differs, and ? for a subtree that an ACL hides. The exit code
is 0 only if there are none.` + aboutTwoTrees,
		Example: "  coordd diff old:2181/app new:2181/app --skip-ephemerals",
	}
	cmd.Flags().BoolVar(&options.Stats, "stats", false, "also compare versions, zxids and times, which an import keeps")
	cmd.Flags().BoolVar(&options.SkipEphemerals, "skip-ephemerals", false, "leave out ephemeral nodes, as a mirror does")
	trees := addTwoTrees(cmd, p)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return trees.with(cmd.Context(), args, func(from, to mirror.Tree) error {
			progress, found := nodeProgress(p, "comparing"), 0
			options.Progress = func() { _ = progress.Add(1) }
			nodes, err := mirror.Diff(cmd.Context(), from, to, options, func(d mirror.Difference) error {
				found++
				_ = progress.Clear() // It is only for show.
				_, err := fmt.Fprintln(p.Stdout, escape(describeDifference(d)))
				return err
			})
			switch progress.Close(); {
			case err != nil:
				return err
			case found > 0:
				return fmt.Errorf("the trees differ, or cannot be compared, at %d of %d znodes", found, nodes)
			}
			_, err = fmt.Fprintf(p.Stdout, "No differences in %d znodes.\n", nodes)
			return err
		})
	}
	return cmd
}

func describeDifference(d mirror.Difference) string {
	switch {
	case d.OnlyLeft:
		return "- " + d.Path
	case d.OnlyRight:
		return "+ " + d.Path
	case d.Hidden:
		return "? " + d.Path + ": needs the read and admin permissions"
	default:
		return "~ " + d.Path + ": " + strings.Join(d.Aspects, ", ")
	}
}
