// Package cli is the coordd command line, as a function that tests can call.
package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/server"
)

// Process is what a command sees of the process that runs it.
type Process struct {
	// Args is the command line without the program's name.
	Args   []string
	Getenv func(name string) string
	// Stdout receives results, and Stderr the log.
	Stdout, Stderr io.Writer
}

// UsageError is a fault in how a command was called, as opposed to a
// failure in carrying it out.
type UsageError struct{ error }

func usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// Run carries out a command line, and leaves reporting the error to its
// caller. Cancelling ctx asks a server to stop, which is not an error.
func Run(ctx context.Context, p Process) error {
	root := &cobra.Command{
		Use:           "coordd",
		Short:         "A coordination service for ZooKeeper clients",
		Version:       server.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(serveCommand(p), compareCommand(p))
	root.AddCommand(operatorCommands(p)...)
	root.SetVersionTemplate("coordd {{.Version}}\n")
	root.SetArgs(append([]string{}, p.Args...)) // for nil, cobra would read os.Args
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)

	// Cobra's errors have no type, but all come before a command starts.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		return usagef("%w\nSee `%s --help`", err, cmd.CommandPath())
	}
	return err
}
