package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const usageTemplate = `{{usage .}}`

func init() {
	cobra.EnableCommandSorting = false
	cobra.AddTemplateFunc("usage", usage)
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// usage differs from cobra's own in setting the connection flags apart, since
// they would bury the few that are particular to a command.
func usage(cmd *cobra.Command) string {
	var sections []string
	section := func(title, body string) {
		if body != "" {
			sections = append(sections, title+"\n"+strings.TrimRight(body, "\n")+"\n")
		}
	}
	if cmd.Runnable() {
		section("Usage:", "  "+strings.TrimSpace(cmd.UseLine()))
	}
	section("Examples:", cmd.Example)
	for _, group := range cmd.Groups() {
		section(group.Title, listCommands(cmd, group.ID))
	}
	section(choose(len(cmd.Groups()) > 0, "Other commands:", "Commands:"), listCommands(cmd, ""))

	own, connecting := pflag.NewFlagSet("", 0), pflag.NewFlagSet("", 0)
	own.SortFlags, connecting.SortFlags = cmd.Flags().SortFlags, false
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if _, apart := flag.Annotations[connectionFlag]; apart {
			connecting.AddFlag(flag)
		} else {
			own.AddFlag(flag)
		}
	})
	section("Flags:", own.FlagUsages())
	section("Connection flags, or variables such as $COORDD_TLS_CA for --tls-ca:", connecting.FlagUsages())
	if cmd.HasAvailableSubCommands() {
		sections = append(sections, fmt.Sprintf("`%s` says more about a command.\n", strings.TrimSpace(cmd.CommandPath()+" COMMAND --help")))
	}
	return strings.Join(sections, "\n")
}

func listCommands(parent *cobra.Command, group string) string {
	var list strings.Builder
	for _, cmd := range parent.Commands() {
		if cmd.GroupID == group && cmd.IsAvailableCommand() {
			fmt.Fprintf(&list, "  %-*s %s\n", cmd.NamePadding(), cmd.Name(), cmd.Short)
		}
	}
	return list.String()
}

// arguments accepts those named, of which the first few are required. A last
// name that ends in "..." stands for any number.
func arguments(required int, names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < required:
			return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
		case len(args) > len(names) && (len(names) == 0 || !strings.HasSuffix(names[len(names)-1], "...")):
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		default:
			return nil
		}
	}
}
