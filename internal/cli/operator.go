package cli

import "github.com/spf13/cobra"

// operatorCommands are those that prepare, move and repair an ensemble's data.
func operatorCommands(p Process) []*cobra.Command {
	return []*cobra.Command{
		bootstrapCommand(p), importCommand(p), backupCommand(p), restoreCommand(p), recoverCommand(p), inspectCommand(p),
		diffCommand(p), mirrorCommand(p),
	}
}
