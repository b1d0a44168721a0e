// Package guard runs a command that must never outlast a lease.
//
// The holder of the lease cannot see to that alone, since it may be killed or
// stopped. So it starts a second process, the guard, which starts the command.
// The holder keeps telling the guard how long the lease is good for, and the
// guard stops the command, with all that it started, when that time draws near
// or the holder has gone. If the guard dies, the holder does so instead.
package guard

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"time"
)

// Argument, as a program's first, means that it must call Serve with the rest.
const Argument = "__guard"

// ErrLost means that the command was stopped because the lease had ended.
var ErrLost = errors.New("the command was stopped")

// A Lease is the time for which a command may run.
type Lease struct {
	// Context ends with the lease, or Margin before Until.
	Context context.Context
	// Lapsed is the cause of Context in the second case. After any other, somebody
	// else may have the lease already, so the command is killed at once.
	Lapsed error
	// Until returns the time by which the command must be gone, unless renewed.
	Until func() time.Time
	// Margin before Until, the command gets SIGTERM, and half way from there SIGKILL.
	Margin time.Duration
}

// A Command is a program to run on the process's own standard streams.
type Command struct {
	Args []string
	// Env is added to the process's environment.
	Env []string
	// Grace is the time from SIGTERM to SIGKILL, if the lease allows that much.
	Grace time.Duration
	// Signals are passed on to its process group.
	Signals <-chan os.Signal
}

// StatusOf returns the status that a shell gives when a command cannot start.
func StatusOf(err error) int {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return 127
	}
	return 126
}
