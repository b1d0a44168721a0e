package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/znode"
)

// A task is one run of a command that works on the tree.
type task struct {
	Process
	connection *connection
	json       bool

	// The rest is set by the time that the command's action runs.
	ctx    context.Context
	client *client.Client
	out    *bufio.Writer
}

// newTask gives cmd the flags, and the completion, that all such commands have.
func newTask(cmd *cobra.Command, p Process) *task {
	t := &task{Process: p}
	if p.shell != nil {
		t.connection = p.shell.connection
	} else {
		t.connection = addConnection(cmd, p)
	}
	cmd.Flags().SortFlags = false
	cmd.ValidArgsFunction = t.completeArgument(0)
	return t
}

func (t *task) offerJSON(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&t.json, "json", false, "print JSON, one object a line")
}

// run calls action in a session: the shell's, or else one of its own.
func (t *task) run(ctx context.Context, action func() error) (err error) {
	if t.shell != nil {
		t.client, err = t.shell.session(ctx)
	} else if t.client, err = t.connection.open(ctx); err == nil {
		defer t.client.Close()
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // A watch must not stay on in the shell's session.
	t.ctx, t.out = ctx, bufio.NewWriter(t.Stdout)
	if err = action(); errors.Is(err, client.ErrInvalidACL) {
		err = fmt.Errorf("%w\nThe server does not know an entry's scheme or ID, or auth:: was given without --user", err)
	}
	return cmp.Or(t.out.Flush(), err)
}

// reading returns the RunE of a command that reads at its first argument.
func (t *task) reading(action func(path string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		path, err := t.pathToRead(args)
		if err != nil {
			return err
		}
		return t.run(cmd.Context(), func() error { return action(path) })
	}
}

// pathToRead takes the first argument, if any. It allows the final slash that
// completion leaves.
func (t *task) pathToRead(args []string) (string, error) {
	switch {
	case len(args) > 0 && len(args[0]) > 1:
		return t.path(strings.TrimSuffix(args[0], "/"))
	case len(args) > 0:
		return t.path(args[0])
	case t.shell != nil:
		return t.shell.directory, nil
	default:
		return "/", nil
	}
}

// path checks an argument. A final slash is refused, or else `rm -r /app/$UNSET`
// would remove /app.
func (t *task) path(arg string) (string, error) {
	full := arg
	switch {
	case arg == "":
		return "", usagef("the path is empty")
	case arg != "/" && strings.HasSuffix(arg, "/"):
		return "", usagef("%q ends in a slash; is a name missing?", arg)
	case t.shell != nil && !path.IsAbs(arg):
		full = path.Join(t.shell.directory, arg)
	case !path.IsAbs(arg):
		return "", usagef("%q is not a path; start it with a slash", arg)
	}
	if !znode.ValidPath(full) {
		return "", usagef(`%q is not a path: a name cannot be empty, "." or "..", or hold a control character or one beyond U+FFEF`, arg)
	}
	return full, nil
}

// print writes one result, as JSON or as a line of text.
func (t *task) print(value any, line string) error {
	if t.json {
		return printJSON(t.out, value)
	}
	_, err := fmt.Fprintln(t.out, escape(line))
	return err
}

// notef tells the user something that is not a result.
func (t *task) notef(format string, args ...any) {
	if t.out != nil {
		t.out.Flush()
	}
	fmt.Fprintln(t.Stderr, escape(fmt.Sprintf(format, args...)))
}

// visit calls found for every node of a walk. It goes on past those that ACLs
// hide, as find(1) does, and fails at the end.
func visit(walk iter.Seq2[client.Node, error], found func(node client.Node, hidden bool) error) error {
	var first error
	count := 0
	for node, err := range walk {
		hidden := errors.Is(err, client.ErrNoAuth)
		if hidden {
			first, count = cmp.Or(first, err), count+1
		} else if err != nil {
			return err
		}
		if err := found(node, hidden); err != nil {
			return err
		}
	}
	if count > 1 {
		return fmt.Errorf("%w, and likewise %s", first, counted(count-1, "other node"))
	}
	return first
}

func counted(n int, noun string) string {
	return fmt.Sprintf("%d %s%s", n, noun, choose(n == 1, "", "s"))
}

// depthFlag is the depth of a walk.
type depthFlag int

func (d *depthFlag) add(cmd *cobra.Command) {
	cmd.Flags().Func("depth", "go down only this `number` of levels", func(text string) error {
		n, err := strconv.Atoi(text)
		if *d = depthFlag(n); err != nil || n < 1 {
			return errors.New("give a number from 1 up")
		}
		return nil
	})
}

// addIfVersion returns the version that a write is conditional on.
func addIfVersion(cmd *cobra.Command, of string) *int32 {
	version := client.AnyVersion
	cmd.Flags().Func("if-version", "fail unless "+of+" has this `version`", func(text string) error {
		n, err := strconv.ParseUint(text, 10, 31)
		if version = int32(n); err != nil {
			return errors.New("give a number from 0 up")
		}
		return nil
	})
	return &version
}
