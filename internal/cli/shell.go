package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mattn/go-shellwords"
	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
)

// A shell runs the tree's commands in one session, from a current node.
type shell struct {
	p           Process
	connection  *connection
	client      *client.Client
	directory   string
	interactive bool
	done        bool
}

func shellCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "shell",
		Short: "Run these commands in one session, with history and completion",
		Long: `Run the tree's commands in one session, with cd and relative paths.

On a terminal, Tab completes commands, flags and paths, and Ctrl-C ends the
running command. History is kept in $COORDD_HISTORY, or ~/.coordd_history, except
for lines that start with a space.

Otherwise it reads commands from standard input, and stops at the first that
fails, with its exit code.`,
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	s := &shell{p: p, connection: addConnection(cmd, p), directory: "/"}
	cmd.RunE = func(*cobra.Command, []string) (err error) {
		if s.client, err = s.connection.open(cmd.Context()); err != nil {
			return err
		}
		defer func() { s.client.Close() }()
		if s.interactive = isTerminal(p.Stdin) && isTerminal(p.Stdout); s.interactive {
			return s.converse(cmd.Context())
		}
		return s.runScript(cmd.Context())
	}
	return cmd
}

// session replaces one that has ended, but not under a script, which may be
// counting on its ephemeral nodes.
func (s *shell) session(ctx context.Context) (*client.Client, error) {
	if s.client.Err() == nil || !s.interactive {
		return s.client, s.client.Err()
	}
	fresh, err := s.connection.open(ctx)
	if err == nil {
		fmt.Fprintln(s.p.Stderr, "The session had ended, and its ephemeral nodes with it. This is a new one.")
		s.client = fresh
	}
	return fresh, err
}

func (s *shell) runScript(ctx context.Context) error {
	lines := bufio.NewReader(asText(s.p.Stdin))
	for number := 1; !s.done; number++ {
		line, err := interruptibly(ctx, func() (string, error) { return lines.ReadString('\n') })
		if s.done = errors.Is(err, io.EOF); err != nil && !s.done {
			return err
		}
		if err := s.runLine(ctx, line); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	return nil
}

func (s *shell) runLine(ctx context.Context, line string) (err error) {
	p := s.p
	if p.Args, err = splitWords(line); err != nil || len(p.Args) == 0 {
		return err
	}
	return s.execute(ctx, p)
}

func splitWords(line string) ([]string, error) {
	parser := &shellwords.Parser{ParseComment: true}
	words, err := parser.Parse(line)
	switch {
	case !utf8.ValidString(line):
		return nil, usagef("the line is not UTF-8; take such data from a file with --file")
	case strings.Contains(strings.TrimRight(line, "\r\n"), "\r"): // Several commands would run together as one.
		return nil, usagef("there is a carriage return within the line; end lines with LF or CRLF")
	case err != nil:
		return nil, usagef("a quote is not closed, or a parenthesis is not quoted")
	case parser.Position >= 0:
		return nil, usagef("there are no pipes or redirections here; quote any of ; & | < >")
	default:
		return words, nil
	}
}

func (s *shell) execute(ctx context.Context, p Process) error {
	p.shell = s
	root := &cobra.Command{CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true}}
	root.AddCommand(slices.Concat(treeCommands(p), []*cobra.Command{locksCommand(p)}, s.ownCommands(p))...)
	if name := p.Args[0]; !slices.Contains([]string{"help", "-h", "--help", cobra.ShellCompNoDescRequestCmd}, name) {
		if cmd, _, _ := root.Find([]string{name}); cmd == root {
			return usagef("there is no command %q; help lists them", name)
		}
	}
	return execute(ctx, root, p)
}

func (s *shell) ownCommands(p Process) []*cobra.Command {
	cd := &cobra.Command{Use: "cd [PATH]", Short: "Change the node from which relative paths start", Args: arguments(0, "PATH")}
	t := newTask(cd, p)
	change := t.reading(func(path string) error {
		_, err := t.client.Stat(t.ctx, path)
		if err == nil {
			s.directory = path
		}
		return err
	})
	cd.RunE = func(_ *cobra.Command, args []string) error { return change(cd, append(args, "/")) }
	return []*cobra.Command{cd, {
		Use: "pwd", Short: "Print that node's path", Args: arguments(0),
		Run: func(*cobra.Command, []string) { fmt.Fprintln(p.Stdout, escape(s.directory)) },
	}, {
		Use: "exit", Aliases: []string{"quit"}, Short: "End the session", Args: arguments(0),
		Run: func(*cobra.Command, []string) { s.done = true },
	}}
}
