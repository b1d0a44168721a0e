package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/guard"
	"github.com/coordd/coordd/recipes"
)

// The exit codes of lock and elect, which have to stand apart from a command's.
// Those from 124 up mean what they do for timeout(1).
const (
	exitLost       = 123
	exitNotGranted = 124
	exitNotRun     = 125
)

const aboutHolding = `The command gets the fencing token in $COORDD_FENCING_TOKEN. Signals are passed
on to it. It is stopped, with all that it started, before anyone else can take
over, even if coordd itself is killed or suspended.

The exit code is the command's, or else
  123  the command was stopped, because its turn could not be kept
  124  --timeout ran out
  125  another failure, such as an unreachable ensemble
  126  the command cannot be run, or with 127 was not found`

// A holding is one run of a command under a grant.
type holding struct {
	*task
	// prize is what messages call the thing that is held.
	prize          string
	timeout, grace time.Duration
	acquire        func(ctx context.Context, path string) (*recipes.Grant, error)
}

func newHolding(cmd *cobra.Command, p Process, prize string) *holding {
	h := &holding{task: newTask(cmd, p), prize: prize}
	h.connection.patient = true // Nobody is there to try again after an election.
	cmd.DisableFlagsInUseLine = true
	cmd.Flags().DurationVar(&h.timeout, "timeout", 0, "give up after waiting for this `time` (default never)")
	cmd.Flags().DurationVar(&h.grace, "kill-after", 5*time.Second, "longest `time` from SIGTERM to SIGKILL, when it stops processes")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		switch {
		case cmd.ArgsLenAtDash() != 1 || len(args) < 2:
			return errors.New("give a path, then --, then the command")
		case h.timeout < 0 || h.grace < 0:
			return errors.New("a time cannot be negative")
		default:
			return nil
		}
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		path, err := h.path(args[0])
		if err != nil {
			return err
		}
		// Better to hear of it now than after the wait.
		if _, err := exec.LookPath(args[1]); err != nil {
			return exitError{guard.StatusOf(err), err}
		}
		err = h.run(cmd.Context(), func() error { return h.hold(path, args[1:]) })
		if err == nil || errors.As(err, new(exitError)) || errors.As(err, new(UsageError)) || errors.Is(err, context.Canceled) {
			return err
		}
		return exitError{exitNotRun, err}
	}
	return h
}

func (h *holding) hold(path string, args []string) error {
	grant, err := h.await(path)
	if err != nil {
		return err
	}
	forwarded := guard.Forwarded()
	signals := make(chan os.Signal, len(forwarded))
	if h.TakeSignals(signals, forwarded...); h.ctx.Err() != nil {
		return h.ctx.Err()
	}
	// Closing the session, which comes next whatever happens, is the release.
	status, err := guard.Run(
		guard.Command{Args: args, Env: []string{fmt.Sprint("COORDD_FENCING_TOKEN=", grant.Token())}, Grace: h.grace, Signals: signals},
		guard.Lease{Context: grant.Context(), Lapsed: client.ErrLeaseLapsed, Until: h.client.SafeUntil, Margin: h.client.SessionTimeout() / 6},
	)
	switch {
	case errors.Is(err, guard.ErrLost):
		cause := client.ErrLeaseLapsed
		if grant.Context().Err() != nil {
			cause = context.Cause(grant.Context())
		}
		return exitError{exitLost, fmt.Errorf("lost %s %q, so %w: %w", h.prize, path, err, cause)}
	case status != 0:
		return exitError{status, err}
	default:
		return err
	}
}

func (h *holding) await(path string) (*recipes.Grant, error) {
	ctx := h.ctx
	if h.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, h.timeout)
		defer cancel()
	}
	if isTerminal(h.Stderr) {
		defer time.AfterFunc(time.Second, func() {
			fmt.Fprintf(h.Stderr, "Waiting for %s; `coordd locks %s` shows who is ahead.\n", h.prize, escape(path))
		}).Stop()
	}
	grant, err := h.acquire(ctx, path)
	switch {
	case errors.Is(err, recipes.ErrBusy):
		return nil, exitError{exitNotGranted, err}
	case errors.Is(err, context.DeadlineExceeded):
		return nil, exitError{exitNotGranted, fmt.Errorf("did not get %s %q within %v", h.prize, path, h.timeout)}
	default:
		return grant, err
	}
}
