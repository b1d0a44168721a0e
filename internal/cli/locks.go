package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/recipes"
)

type jsonContender struct {
	Path    string        `json:"path"`
	Holds   bool          `json:"holds"`
	Shared  bool          `json:"shared"`
	Token   recipes.Token `json:"token"`
	Session string        `json:"session"`
	Since   string        `json:"since"`
	jsonData
}

func locksCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "locks PATH",
		Short: "Show who holds a lock or leads, and who waits",
		Long: `Show who holds the lock, or leads the election, at PATH, and who waits, in order
of arrival. Users of Curator's and kazoo's locks are shown too.`,
		Args: arguments(1, "PATH"),
	}
	t := newTask(cmd, p)
	t.offerJSON(cmd)
	cmd.RunE = t.reading(func(path string) error {
		contenders, err := recipes.Contenders(t.ctx, t.client, path)
		if err != nil {
			return err
		}
		const row = "%-5s  %-9s  %12v  %-18s  %-24s  %s"
		switch {
		case t.json:
		case len(contenders) == 0:
			t.notef("Nobody holds or waits for %s.", path)
		default:
			fmt.Fprintf(t.out, row+"\n", "STATE", "MODE", "TOKEN", "SESSION", "ASKED", "LABEL")
		}
		for _, c := range contenders {
			shown := jsonContender{c.Path, c.Holds, c.Shared, c.Token, c.Session.String(), timestamp(c.Since.UnixMilli()), dataAsJSON(c.Label)}
			line := fmt.Sprintf(row, choose(c.Holds, "holds", "waits"), choose(c.Shared, "shared", "exclusive"),
				c.Token, shown.Session, shown.Since, preview(c.Label))
			if err := t.print(shown, line); err != nil {
				return err
			}
		}
		return nil
	})
	return cmd
}
