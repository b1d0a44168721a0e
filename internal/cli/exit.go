package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/coordd/coordd/client"
)

// The exit codes, which docs/cli.md lists.
const (
	ExitFailure     = 1
	ExitUsage       = 2
	exitNoNode      = 3
	exitConflict    = 4
	exitDenied      = 5
	exitUnreachable = 6
	exitUnknown     = 7
	ExitInterrupted = 130
)

// UsageError is a fault in how a command was called, as opposed to a
// failure in carrying it out.
type UsageError struct{ error }

func usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// An exitError chooses the exit code. If err is nil, there is nothing to say.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string {
	if e.err == nil {
		return fmt.Sprint("exit code ", e.code)
	}
	return e.err.Error()
}

func (e exitError) Unwrap() error { return e.err }

// Report prints the error that Run returned, if any, and returns the exit code.
func Report(w io.Writer, err error) int {
	if exit, chosen := errors.AsType[exitError](err); err == nil || chosen && exit.err == nil {
		return exit.code
	}
	fmt.Fprintln(w, "coordd:", escapeLines(strings.ReplaceAll(err.Error(), context.Canceled.Error(), "interrupted")))
	return exitCode(err)
}

func exitCode(err error) int {
	if exit, chosen := errors.AsType[exitError](err); chosen {
		return exit.code
	}
	switch {
	case errors.As(err, new(UsageError)):
		return ExitUsage
	case isAny(err, client.ErrOutcomeUnknown):
		return exitUnknown
	case isAny(err, context.Canceled):
		return ExitInterrupted
	case isAny(err, client.ErrNoNode):
		return exitNoNode
	case isAny(err, client.ErrNodeExists, client.ErrBadVersion, client.ErrNotEmpty):
		return exitConflict
	case isAny(err, client.ErrNoAuth, client.ErrAuthFailed):
		return exitDenied
	case isAny(err, client.ErrUnreachable, client.ErrConnectionLost, client.ErrSessionExpired):
		return exitUnreachable
	default:
		return ExitFailure
	}
}

func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}
