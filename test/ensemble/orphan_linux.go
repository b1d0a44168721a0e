package ensemble

import "syscall"

// dieWithParent covers the ends that run no cleanup: a test timeout, a panic
// on another goroutine, or SIGKILL.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
