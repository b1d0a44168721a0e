package cli

import "github.com/spf13/cobra"

func setCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set PATH [DATA]",
		Short: "Replace a node's data",
		Long:  "Replace a node's data.\n\n" + aboutData,
		Example: `  coordd set /app/config/db 'host=db2' --if-version 3
  gzip < rules.json | coordd set /app/rules -`,
		Args: arguments(1, "PATH", "DATA"),
	}
	t := newTask(cmd, p)
	addFileFlag(cmd)
	version := addIfVersion(cmd, "the data")
	t.offerJSON(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		path, err := t.path(args[0])
		if err != nil {
			return err
		}
		if len(args) == 1 && !cmd.Flags().Changed("file") {
			return usagef(`the data is missing; give DATA, "-" for standard input, or --file`)
		}
		data, err := t.data(cmd, args[1:])
		if err != nil {
			return err
		}
		return t.run(cmd.Context(), func() error {
			stat, err := t.client.Set(t.ctx, path, data, *version)
			if err != nil || !t.json {
				return err
			}
			return printJSON(t.out, describe(path, stat))
		})
	}
	return cmd
}
