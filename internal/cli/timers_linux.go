package cli

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// relaxTimers lets the kernel fire the process's timers up to a millisecond late.
// No request waits for a timer, but during each sync Go's scheduler naps for some
// microseconds at a time, and those wake-ups cost a lone write a sixth of its time.
func relaxTimers() {
	// It fails, harmlessly, in a build with cgo.
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(time.Millisecond), 0)
}
