package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
)

func lsCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{Use: "ls [PATH]", Short: "List a node's children", Args: arguments(0, "PATH")}
	t := newTask(cmd, p)
	long := cmd.Flags().BoolP("long", "l", false, "show each one's size, children, version, time of change and owner")
	t.offerJSON(cmd)
	cmd.RunE = t.reading(func(path string) error {
		names, err := t.client.Children(t.ctx, path)
		if err != nil {
			return err
		}
		if *long || t.json {
			return t.listInFull(path, names)
		}
		for _, name := range names {
			fmt.Fprintln(t.out, escape(name))
		}
		return nil
	})
	return cmd
}

func (t *task) listInFull(parent string, names []string) error {
	const row = "%7v %8v %7v  %-24v  %-18v  %s"
	if !t.json && len(names) > 0 {
		fmt.Fprintf(t.out, row+"\n", "BYTES", "CHILDREN", "VERSION", "MODIFIED", "SESSION", "NAME")
	}
	var stats pipeline
	for _, name := range names {
		path := client.Join(parent, name)
		future := t.client.StatAsync(t.ctx, path)
		stats.add(func() error {
			switch stat, err := future.Wait(); {
			case errors.Is(err, client.ErrNoNode):
				return nil
			case errors.Is(err, client.ErrNoAuth):
				return t.print(hiddenNode{path, true}, fmt.Sprintf(row, "?", "?", "?", "?", "?", name))
			case err != nil:
				return err
			default:
				node := describe(path, stat)
				return t.print(node, fmt.Sprintf(row, node.DataLength, node.NumChildren, node.Version, node.Mtime, cmp.Or(node.EphemeralOwner, "-"), name))
			}
		})
		if stats.err != nil {
			return stats.err
		}
	}
	return stats.finish()
}

// A hiddenNode is the JSON for a node that its ACL keeps from being read.
type hiddenNode struct {
	Path   string `json:"path"`
	Hidden bool   `json:"hidden"`
}
