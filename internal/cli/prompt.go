package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"unicode"

	"github.com/peterh/liner"
	"github.com/spf13/cobra"
)

// converse is the shell on a terminal.
func (s *shell) converse(ctx context.Context) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	signals, interrupts := make(chan os.Signal, 1), make(chan struct{})
	s.p.TakeSignals(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		for <-signals == os.Interrupt {
			select {
			case interrupts <- struct{}{}:
			default: // No command is running.
			}
		}
		hangUp()
	}()

	editor := liner.NewLiner()
	defer editor.Close()
	editor.SetCtrlCAborts(true)
	editor.SetTabCompletionStyle(liner.TabPrints)
	editor.SetWordCompleter(func(line string, position int) (string, []string, string) {
		runes := []rune(line)
		head, words := s.complete(ctx, string(runes[:position]))
		return head, words, string(runes[position:])
	})
	history := openHistory(s.p, editor)

	fmt.Fprintf(s.p.Stdout, "Connected to %s as session %v. Try help, and Tab.\n", escape(s.client.Server()), s.client.SessionID())
	for !s.done && ctx.Err() == nil {
		line, err := interruptibly(ctx, func() (string, error) { return editor.Prompt(s.prompt()) })
		switch {
		case errors.Is(err, liner.ErrPromptAborted):
		case err == nil:
			history.add(line)
			s.runUntilInterrupt(ctx, line, interrupts)
		case isAny(err, io.EOF, context.Canceled):
			s.done = true
			fmt.Fprintln(s.p.Stdout)
		default:
			return err
		}
	}
	return nil
}

func (s *shell) prompt() string {
	// The editor refuses more kinds of character than steer a terminal.
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.C, r) {
			return '?'
		}
		return r
	}, "coordd "+escape(s.directory)+"> ")
}

func (s *shell) runUntilInterrupt(ctx context.Context, line string, interrupts <-chan struct{}) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-interrupts:
			cancel()
		case <-ctx.Done():
		}
	}()
	Report(s.p.Stderr, s.runLine(ctx, line))
}

var (
	lastWord = regexp.MustCompile(`(?:\\.|[^\s\\])*$`)
	special  = regexp.MustCompile("[ \\\\'\"`$#;&|<>()]")
)

// complete returns the line before its last word, and what that word could
// become. It asks cobra, just as the completion scripts of other shells do.
func (s *shell) complete(ctx context.Context, line string) (head string, words []string) {
	head = strings.TrimSuffix(line, lastWord.FindString(line))
	args, err := splitWords(line + `""`) // The quotes make an empty last word count.
	if err != nil {
		return head, nil
	}
	var answer strings.Builder
	p := s.p
	p.Args, p.Stdout, p.Stderr = append([]string{cobra.ShellCompNoDescRequestCmd}, args...), &answer, io.Discard
	if s.execute(ctx, p) != nil {
		return head, nil
	}
	// The last line is for a script.
	lines := strings.Split(strings.TrimSuffix(answer.String(), "\n"), "\n")
	for _, word := range lines[:len(lines)-1] {
		words = append(words, special.ReplaceAllString(word, `\$0`))
	}
	if len(words) == 1 && !strings.HasSuffix(words[0], "/") {
		words[0] += " "
	}
	return head, words
}
