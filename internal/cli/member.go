package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/internal/admin"
	"github.com/coordd/coordd/internal/operator"
	"github.com/coordd/coordd/internal/serverline"
)

func memberCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "member",
		Short: "List, add and remove members while the ensemble serves",
		Long: `List, add and remove members, one at a time, while the ensemble serves.

A change ` + aboutAuthority,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(memberListCommand(p), memberAddCommand(p), memberRemoveCommand(p))
	return cmd
}

func memberListCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the stored membership", Args: noArguments}
	target := addTarget(cmd, p)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ensemble, err := target.status(cmd.Context())
		if err != nil {
			return err
		}
		if !ensemble.Quorum {
			fmt.Fprintf(p.Stderr, "Member %d sees no quorum, so its list may be out of date.\n", ensemble.Self)
		}
		return printMembers(p.Stdout, ensemble.Members)
	}
	return cmd
}

func memberAddCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add ID=HOST:PORT[:observer]",
		Short: "Add a voter or an observer, or change a member's role",
		Long: `Add a voter or an observer, or change a member's role. The port is the one on
which it listens for other members.

Start the new member first, empty, with the others and itself in its settings.
The command returns once it has caught up, and only then does a voter vote.
A lone server that has no address for other members is added first, as member 1.`,
		Example: `  coordd member add 4=d:2888 --config coordd.cfg
  coordd member add 5=e:2888:observer --server a:2181 --cluster-secret-file cluster.secret`,
		Args: arguments(1, "ID=HOST:PORT"),
	}
	target := addTarget(cmd, p)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		id, address, ok := strings.Cut(args[0], "=")
		if !ok {
			return usagef("%q is not ID=HOST:PORT; write it like 4=d:2888", args[0])
		}
		line, err := serverline.Parse(strings.TrimSpace(id), strings.TrimSpace(address))
		if err != nil {
			return UsageError{err}
		}
		return target.change(operator.Change{ID: line.ID, Address: line.Address, Observer: line.Observer},
			"Now bring the server lines in every member's configuration up to date. No restart is needed.")
	}
	return cmd
}

func memberRemoveCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove ID",
		Short:   "Remove a member, running or dead, unless that would lose the quorum",
		Example: `  coordd member remove 2 --config coordd.cfg`,
		Args:    arguments(1, "ID"),
	}
	target := addTarget(cmd, p)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		id, ok := serverline.ParseID(args[0])
		if !ok {
			return usagef("%q is not a member's id; see `coordd member list`", args[0])
		}
		return target.change(operator.Change{ID: id, Remove: true},
			fmt.Sprintf("Now stop member %d, and delete its line from the others' configurations. No restart is needed.", id))
	}
	return cmd
}

func (t target) change(change operator.Change, next string) error {
	found, err := t.authorised(t.cmd.Context())
	if err != nil {
		return err
	}
	if isTerminal(t.p.Stderr) && !change.Remove {
		fmt.Fprintf(t.p.Stderr, "Waiting for member %d to catch up; `coordd status` shows its lag.\n", change.ID)
	}
	ensemble, err := found.Change(t.cmd.Context(), change)
	if errors.Is(err, operator.ErrOutcomeUnknown) {
		return exitError{exitUnknown, err}
	} else if err != nil {
		return err
	}
	// The member that answered may not have heard of the change yet. A removed one never does.
	members := slices.DeleteFunc(ensemble.Members, func(m admin.Member) bool { return m.ID == change.ID })
	if !change.Remove {
		members = append(members, admin.Member{ID: change.ID, Address: change.Address, Observer: change.Observer, Voting: !change.Observer})
		slices.SortFunc(members, func(a, b admin.Member) int { return cmp.Compare(a.ID, b.ID) })
	}
	defer fmt.Fprintln(t.p.Stderr, next)
	return printMembers(t.p.Stdout, members)
}

func printMembers(w io.Writer, members []admin.Member) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tADDRESS\tKIND")
	for _, m := range members {
		kind := choose(m.Observer, "observer", choose(m.Voting, "voter", "joining"))
		fmt.Fprintf(table, "%d\t%s\t%s\n", m.ID, escape(cmp.Or(m.Address, "-")), kind)
	}
	return table.Flush()
}
