package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

func getCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get PATH",
		Short: "Print a node's data",
		Long: `Print a node's data. A file or a pipe gets exactly its bytes. On a terminal,
control characters and bytes that are not UTF-8 are shown as escapes.`,
		Args: arguments(1, "PATH"),
	}
	t := newTask(cmd, p)
	t.offerJSON(cmd)
	cmd.RunE = t.reading(func(path string) error {
		node, err := t.client.Get(t.ctx, path)
		if err != nil {
			return err
		}
		if t.json {
			return printJSON(t.out, describeWithData(node))
		}
		text := string(node.Data)
		if isTerminal(t.Stdout) {
			text = escapeLines(text)
		}
		// In a shell's output, the next command's must start on a line of its own.
		if (isTerminal(t.Stdout) || t.shell != nil) && text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		_, err = t.out.WriteString(text)
		return err
	})
	return cmd
}
