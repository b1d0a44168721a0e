package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
)

func loadCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "load FILE [PATH]",
		Short: "Create the nodes of an export",
		Long: `Create the nodes of an export, where they came from or with their root at PATH.
FILE is "-" for standard input.

The whole file is checked, and compared with the tree, before anything is
written. A node that exists with other data or another ACL stops the load,
unless a flag says what to do with it. If a write fails, or the load is
interrupted, what it has done is undone. Nodes that are not in the file stay.`,
		Example: `  coordd load app.json
  coordd load app.json /staging/app --no-acl
  coordd load app.json --overwrite --dry-run`,
		Args: arguments(1, "FILE", "PATH"),
	}
	l := &loader{task: newTask(cmd, p)}
	cmd.ValidArgsFunction = l.completeArgument(1)
	flags := cmd.Flags()
	flags.BoolVar(&l.overwrite, "overwrite", false, "replace the data and ACL of nodes that differ")
	flags.BoolVar(&l.keepExisting, "keep-existing", false, "leave nodes that differ as they are")
	flags.BoolVar(&l.noACL, "no-acl", false, "disregard the file's ACLs, and open new nodes to everyone")
	flags.BoolVar(&l.ephemerals, "ephemerals", false, "load ephemeral nodes too, as persistent ones")
	flags.BoolVar(&l.dryRun, "dry-run", false, "check and count, but write nothing")
	l.offerJSON(cmd)
	cmd.MarkFlagsMutuallyExclusive("overwrite", "keep-existing")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		if len(args) > 1 {
			if l.target, err = l.path(args[1]); err != nil {
				return err
			}
		}
		if l.file, err = l.spool(cmd.Context(), args[0]); err != nil {
			return err
		}
		defer l.file.Close()
		if err := l.check(cmd.Context()); err != nil {
			return fmt.Errorf("%s: %w\nNothing was changed", choose(args[0] == "-", "standard input", args[0]), err)
		}
		// The identity that a load takes on must not stay with a shell's session.
		l.shell = nil
		return l.run(cmd.Context(), l.load)
	}
	return cmd
}

// spool copies the input to a file without a name, so that it can be read
// several times and is the same each time.
func (l *loader) spool(ctx context.Context, name string) (*os.File, error) {
	input, err := l.openInput(name)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	file, err := os.CreateTemp("", "coordd-load-")
	if err != nil {
		return nil, err
	}
	os.Remove(file.Name())
	if _, err := interruptibly(ctx, func() (int64, error) { return io.Copy(file, input) }); err != nil {
		file.Close()
		return nil, fmt.Errorf("copy %q to a temporary file: %w", name, cmp.Or(errors.Unwrap(err), err))
	}
	return file, nil
}

func (l *loader) load() error {
	if err := l.survey(); err != nil {
		return fmt.Errorf("%w\nNothing was changed", err)
	}
	if !l.dryRun {
		if err := l.write(); err != nil {
			return err
		}
	}
	n := l.tally
	line := fmt.Sprintf("%s %s: %d created, %d overwritten, %d left alone.",
		choose(l.dryRun, "Would load", "Loaded"), l.target, n.Created, n.Overwritten, n.Unchanged)
	if n.Ephemeral > 0 {
		line += fmt.Sprintf(" Skipped %s, which --ephemerals would load.", counted(n.Ephemeral, "ephemeral node"))
	}
	return l.print(n, line)
}
