// Package cli is the coordd command line, as a function that tests can call.
package cli

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/internal/guard"
	"github.com/coordd/coordd/server"
)

// Process is what a command sees of the process that runs it.
type Process struct {
	// Args is the command line without the program's name.
	Args   []string
	Getenv func(name string) string
	Stdin  io.Reader
	// Stdout receives results, and Stderr the log.
	Stdout, Stderr io.Writer
	// TakeSignals sends these signals to c from now on. Neither SIGINT nor
	// SIGTERM then cancels Run's context or ends the process.
	TakeSignals func(c chan<- os.Signal, signals ...os.Signal)

	// shell is set for the commands that are typed into one.
	shell *shell
}

// Run carries out a command line, and leaves the error to Report. Cancelling
// ctx asks a server to stop, which is not an error.
func Run(ctx context.Context, p Process) error {
	if len(p.Args) > 0 && p.Args[0] == guard.Argument {
		return guard.Serve(p.Args[1:])
	}
	root := &cobra.Command{Use: "coordd", Short: "A coordination service for ZooKeeper clients", Version: server.Version}
	root.SetVersionTemplate("coordd {{.Version}}\n")
	addGroup(root, "Run an ensemble:", append([]*cobra.Command{serveCommand(p)}, operatorCommands(p)...)...)
	addGroup(root, "Read and change the tree:", append(treeCommands(p), shellCommand(p))...)
	addGroup(root, "Coordinate programs:", lockCommand(p), electCommand(p), locksCommand(p))
	root.AddCommand(benchCommand(p), compareCommand(p), versionCommand(p))
	return execute(ctx, root, p)
}

// treeCommands are those that the shell has too.
func treeCommands(p Process) []*cobra.Command {
	return []*cobra.Command{
		lsCommand(p), treeCommand(p), findCommand(p), getCommand(p), statCommand(p), watchCommand(p),
		createCommand(p), setCommand(p), rmCommand(p), aclCommand(p), whoamiCommand(p), quotaCommand(p),
		exportCommand(p), loadCommand(p),
	}
}

func execute(ctx context.Context, root *cobra.Command, p Process) error {
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetUsageTemplate(usageTemplate)
	root.SetArgs(append([]string{}, p.Args...)) // for nil, cobra would read os.Args
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)

	// Cobra's errors have no type, but all come before a command starts.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateFlagGroups()
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		return usagef("%w\nSee `%s --help`", err, strings.TrimSpace(cmd.CommandPath()))
	}
	return err
}
