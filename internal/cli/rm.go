package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
)

func rmCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rm PATH...",
		Short: "Remove nodes",
		Long: `Remove nodes, stopping at the first failure. --recursive is not atomic: after a
failure, part of the subtree may be gone.`,
		Args: arguments(1, "PATH..."),
	}
	t := newTask(cmd, p)
	cmd.ValidArgsFunction = t.completeArgument(everyArgument)
	recursive := cmd.Flags().BoolP("recursive", "r", false, "remove all below them too")
	force := cmd.Flags().BoolP("force", "f", false, "succeed if a node does not exist")
	version := addIfVersion(cmd, "the data")
	cmd.MarkFlagsMutuallyExclusive("recursive", "if-version")
	remove := func(path string) error {
		if *recursive {
			return t.client.DeleteTree(t.ctx, path)
		}
		err := t.client.Delete(t.ctx, path, *version)
		if errors.Is(err, client.ErrNotEmpty) {
			return fmt.Errorf("%w; --recursive removes them too", err)
		}
		return err
	}
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		paths := make([]string, len(args))
		for i, arg := range args {
			if paths[i], err = t.path(arg); err != nil {
				return err
			} else if paths[i] == "/" {
				return usagef("the root cannot be removed")
			}
		}
		return t.run(cmd.Context(), func() error {
			for _, path := range paths {
				if err := remove(path); err != nil && (!*force || !errors.Is(err, client.ErrNoNode)) {
					return err
				}
			}
			return nil
		})
	}
	return cmd
}
