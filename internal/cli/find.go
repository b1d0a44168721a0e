package cli

import (
	"errors"
	"path"
	"regexp"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
)

func findCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "find [PATH]",
		Short: "List the nodes at or below a path that pass every test",
		Example: `  coordd find /services --ephemeral
  coordd find --name '*.json' --data 'db[0-9]+\.example'
  coordd find /jobs --older 720h`,
		Args: arguments(0, "PATH"),
	}
	t := newTask(cmd, p)
	var tests nodeTests
	tests.addFlags(cmd)
	var depth depthFlag
	depth.add(cmd)
	t.offerJSON(cmd)
	cmd.RunE = t.reading(func(root string) error {
		walk := t.client.Walk(t.ctx, root, client.WalkOptions{Depth: int(depth), SkipData: !cmd.Flags().Changed("data")})
		return visit(walk, func(node client.Node, hidden bool) error {
			if hidden || !tests.pass(node) {
				return nil
			}
			return t.print(describe(node.Path, node.Stat), node.Path)
		})
	})
	return cmd
}

type (
	nodeTest  func(client.Node) bool
	nodeTests []nodeTest
)

func (tests *nodeTests) pass(node client.Node) bool {
	for _, test := range *tests {
		if !test(node) {
			return false
		}
	}
	return true
}

func (tests *nodeTests) addFlags(cmd *cobra.Command) {
	adding := func(parse func(text string) (nodeTest, error)) func(string) error {
		return func(text string) error {
			test, err := parse(text)
			*tests = append(*tests, test)
			return err
		}
	}
	flags := cmd.Flags()
	flags.Func("name", "its name matches this `glob`", adding(func(glob string) (nodeTest, error) {
		_, err := path.Match(glob, "")
		return func(node client.Node) bool {
			matches, _ := path.Match(glob, path.Base(node.Path))
			return matches
		}, err
	}))
	flags.Func("data", "its data has a match for this `regexp`", adding(func(text string) (nodeTest, error) {
		pattern, err := regexp.Compile(text)
		return func(node client.Node) bool { return pattern.Match(node.Data) }, err
	}))
	flags.BoolFunc("ephemeral", "it is ephemeral, or with =false is not", adding(func(text string) (nodeTest, error) {
		wanted, err := strconv.ParseBool(text)
		return func(node client.Node) bool { return (node.EphemeralOwner != 0) == wanted }, err
	}))
	flags.Func("owner", "it is an ephemeral node of this `session`", adding(func(text string) (nodeTest, error) {
		id, err := strconv.ParseUint(text, 0, 64)
		if err != nil || id == 0 {
			err = errors.New("give a session as stat shows it, such as 0x1a2b")
		}
		return func(node client.Node) bool { return uint64(node.EphemeralOwner) == id }, err
	}))
	flags.Func("larger", "it has more than this many `bytes` of data", adding(func(text string) (nodeTest, error) {
		size, err := strconv.Atoi(text)
		return func(node client.Node) bool { return int(node.DataLength) > size }, errors.Unwrap(err)
	}))
	byAge := func(older bool) func(string) error {
		return adding(func(text string) (nodeTest, error) {
			age, err := time.ParseDuration(text)
			moment := time.Now().Add(-age).UnixMilli()
			return func(node client.Node) bool { return (node.Mtime < moment) == older }, err
		})
	}
	flags.Func("older", "its data was last set more than this `time` ago", byAge(true))
	flags.Func("newer", "its data was set within this `time`", byAge(false))
}
