package cli

import "github.com/spf13/cobra"

// operatorCommands are those that show and change an ensemble, and prepare, move
// and repair its data.
func operatorCommands(p Process) []*cobra.Command {
	return []*cobra.Command{
		statusCommand(p), memberCommand(p),
		bootstrapCommand(p), importCommand(p), backupCommand(p), restoreCommand(p), recoverCommand(p), inspectCommand(p),
		diffCommand(p), mirrorCommand(p),
	}
}
