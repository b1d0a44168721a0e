package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
)

type createFlags struct {
	parents, sequential, ephemeral, container bool
	ttl                                       time.Duration
	acl                                       []string
}

func createCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create PATH [DATA]",
		Short: "Add a node",
		Long: `Add a node, and print its path.

` + aboutData + `

An ephemeral node lasts as long as its session. So outside the shell,
--ephemeral keeps the command running until it is interrupted.`,
		Example: `  coordd create --parents /app/config/db 'host=db1'
  coordd create --sequential /jobs/job- --file job.json
  coordd create /app/secret - --user app --acl auth::cdrwa < secret.bin`,
		Args: arguments(1, "PATH", "DATA"),
	}
	t := newTask(cmd, p)
	var f createFlags
	flags := cmd.Flags()
	addFileFlag(cmd)
	flags.BoolVarP(&f.parents, "parents", "p", false, "add missing ancestors, with the same ACL")
	flags.BoolVarP(&f.sequential, "sequential", "s", false, "append a rising number to the name")
	flags.BoolVarP(&f.ephemeral, "ephemeral", "e", false, "remove it when the session ends")
	flags.BoolVarP(&f.container, "container", "c", false, "remove it some time after its last child")
	flags.DurationVar(&f.ttl, "ttl", 0, "remove it once childless and not set for this `time`")
	flags.StringArrayVar(&f.acl, "acl", nil, "an `entry` of its ACL, as for the acl command (default world:anyone:cdrwa)")
	t.offerJSON(cmd)
	cmd.MarkFlagsMutuallyExclusive("ephemeral", "container", "ttl")
	cmd.MarkFlagsMutuallyExclusive("sequential", "container")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		// The number is part of the name, which may have nothing else.
		suffix := choose(f.sequential && strings.HasSuffix(args[0], "/"), "0", "")
		path, err := t.path(args[0] + suffix)
		if err != nil {
			return err
		}
		options, err := f.options(cmd)
		if err != nil {
			return err
		}
		data, err := t.data(cmd, args[1:])
		if err != nil {
			return err
		}
		return t.run(cmd.Context(), func() error { return f.create(t, strings.TrimSuffix(path, suffix), data, options) })
	}
	return cmd
}

func (f *createFlags) options(cmd *cobra.Command) ([]client.CreateOption, error) {
	var options []client.CreateOption
	for flag, on := range map[client.Flag]bool{client.Sequential: f.sequential, client.Ephemeral: f.ephemeral, client.Container: f.container} {
		if on {
			options = append(options, flag)
		}
	}
	if cmd.Flags().Changed("ttl") {
		if f.ttl < time.Millisecond {
			return nil, usagef("--ttl: %v is less than a millisecond", f.ttl)
		}
		options = append(options, client.TTL(f.ttl))
	}
	if !cmd.Flags().Changed("acl") {
		return options, nil
	}
	acl, err := parseACL(f.acl)
	if err != nil {
		return nil, usagef("--acl: %w", err)
	}
	return append(options, client.ProtectedBy(acl...)), nil
}

func (f *createFlags) create(t *task, path string, data []byte, options []client.CreateOption) error {
	create := t.client.Create
	if f.parents {
		create = t.client.CreateWithParents
	}
	node, err := create(t.ctx, path, data, options...)
	if errors.Is(err, client.ErrNoNode) && !f.parents {
		return reworded{fmt.Sprintf("create %q: its parent does not exist; --parents adds that too", path), err}
	} else if err != nil {
		return err
	}
	if err := t.print(describe(node.Path, node.Stat), node.Path); err != nil || !f.ephemeral || t.shell != nil {
		return err
	}
	t.notef("Keeping the node until interrupted.")
	select {
	case <-t.ctx.Done():
		return nil
	case <-t.client.Done():
		return t.client.Err()
	}
}
