//go:build !linux

package ensemble

import "syscall"

// dieWithParent has no portable equivalent of Linux's parent-death signal to
// offer, so only the test's cleanup ends a child here.
func dieWithParent() *syscall.SysProcAttr { return nil }
