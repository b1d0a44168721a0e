//go:build linux || darwin

package guard

import (
	"errors"
	"syscall"
	"time"
)

// A family is a command's process group, and on Linux also the descendants of
// this process that have left it. The group is zero if it is not known.
type family struct{ group int }

// Errors from kill are of no use here: a process has gone already, or it has
// changed its user, and then there is nothing for it but to wait.

func (f family) signalGroup(signal syscall.Signal) {
	if f.group > 0 {
		_ = syscall.Kill(-f.group, signal)
	}
}

func (f family) signal(signal syscall.Signal) {
	f.signalGroup(signal)
	for _, pid := range descendantsOutside(f.group) {
		_ = syscall.Kill(pid, signal)
	}
}

// gone speaks only of the group. The others have gone when reap is done.
func (f family) gone() bool {
	return f.group <= 0 || errors.Is(syscall.Kill(-f.group, 0), syscall.ESRCH)
}

func (f family) killAndWait() {
	for changes := reap(); changes != nil || !f.gone(); {
		f.signal(syscall.SIGKILL)
		select {
		case _, more := <-changes:
			if !more {
				changes = nil
			}
		case <-time.After(poll):
		}
	}
}

type change struct {
	pid    int
	status syscall.WaitStatus
}

// reap reports each child that stops or ends, until there are none.
func reap() <-chan change {
	changes := make(chan change)
	go func() {
		defer close(changes)
		for {
			var status syscall.WaitStatus
			if pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil); err == nil {
				changes <- change{pid, status}
			} else if !errors.Is(err, syscall.EINTR) {
				return
			}
		}
	}()
	return changes
}
