//go:build !linux && !darwin

package guard

import (
	"errors"
	"os"
)

var errUnsupported = errors.New("running a command under a lock needs Linux or macOS")

// Forwarded returns the signals that belong in Command.Signals.
func Forwarded() []os.Signal { return []os.Signal{os.Interrupt} }

// Run fails on this system.
func Run(Command, Lease) (status int, err error) { return 0, errUnsupported }

// Serve fails on this system.
func Serve([]string) error { return errUnsupported }
