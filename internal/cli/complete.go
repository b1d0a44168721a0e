package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
)

const (
	// completionPatience is how long a Tab may take.
	completionPatience = 2 * time.Second
	// mostMarked is how many candidates are worth a request each, to put a
	// slash after those that have children.
	mostMarked = 500

	everyArgument = -1
)

// completeArgument completes a path at that position, and files before it.
func (t *task) completeArgument(position int) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		switch {
		case len(args) < position:
			return nil, cobra.ShellCompDirectiveDefault
		case len(args) > position && position != everyArgument:
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
		defer cancel()
		var paths []string
		// A Tab that fails offers nothing. Running the command says why.
		_ = t.run(ctx, func() (err error) {
			paths, err = t.completePath(typed)
			return err
		})
		if slices.ContainsFunc(paths, func(path string) bool { return strings.HasSuffix(path, "/") }) {
			return paths, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		}
		return paths, cobra.ShellCompDirectiveNoFileComp
	}
}

func (t *task) completePath(typed string) (paths []string, err error) {
	if typed == "" && t.shell == nil {
		typed = "/"
	}
	cut := strings.LastIndexByte(typed, '/') + 1
	directory, start := typed[:cut], typed[cut:]
	parent, err := t.pathToRead([]string{cmp.Or(directory, ".")})
	if err != nil {
		return nil, err
	}
	names, err := t.client.Children(t.ctx, parent)
	// A shell would show a candidate raw.
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, start) || escape(name) != name })
	var stats []*client.Future[client.Stat]
	for _, name := range names {
		if paths = append(paths, directory+name); len(names) <= mostMarked {
			stats = append(stats, t.client.StatAsync(t.ctx, client.Join(parent, name)))
		}
	}
	for i, future := range stats {
		if stat, _ := future.Wait(); stat.NumChildren > 0 {
			paths[i] += "/"
		}
	}
	return paths, err
}
