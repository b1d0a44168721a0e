//go:build linux || darwin

package guard

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A terminal is the controlling one, which only one process group at a time may
// read. A nil terminal is the lack of one.
type terminal struct {
	descriptor  int
	holderGroup int
	// modes are those from before the command had the terminal.
	modes *term.State
}

func openTerminal(holderGroup int) *terminal {
	descriptor, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	t := &terminal{descriptor: descriptor, holderGroup: holderGroup}
	t.available()
	return t
}

func (t *terminal) close() {
	if t != nil {
		unix.Close(t.descriptor)
	}
}

func (t *terminal) foreground() int {
	group, _ := unix.IoctlGetInt(t.descriptor, unix.TIOCGPGRP) // Zero after a hangup.
	return int(int32(group))
}

// available reports whether the holder has the terminal to give, and if so notes
// its modes.
func (t *terminal) available() bool {
	if t == nil || t.foreground() != t.holderGroup {
		return false
	}
	t.modes, _ = term.GetState(t.descriptor)
	return true
}

// offer starts a command in the foreground, unless it is part of a pipeline or a
// script's background job, whose other processes may need the terminal. Such a
// command is given the terminal if it reaches for it.
func (t *terminal) offer(attributes *syscall.SysProcAttr) {
	if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) && t.available() {
		attributes.Foreground, attributes.Ctty = true, t.descriptor
	}
}

func (t *terminal) give(group int) bool { return t.available() && t.setForeground(group) }

func (t *terminal) setForeground(group int) bool {
	// Otherwise this would stop us, who are in the background. The command has
	// started by now, and so does not inherit it.
	signal.Ignore(syscall.SIGTTOU)
	return unix.IoctlSetPointerInt(t.descriptor, unix.TIOCSPGRP, group) == nil
}

// reclaim gives the holder the terminal back, unless somebody living has it, as
// does the shell of a holder that was killed. A command that was killed had no
// chance to restore the modes.
func (t *terminal) reclaim(killed bool) (reclaimed bool) {
	if t == nil || !(family{t.foreground()}).gone() || !t.setForeground(t.holderGroup) {
		return false
	}
	if killed && t.modes != nil {
		_ = term.Restore(t.descriptor, t.modes) // There is no remedy.
	}
	return true
}
