package guard

import (
	"os"
	"syscall"
)

// macOS cannot follow a process that leaves its group.

func executable() (string, error)        { return os.Executable() }
func adoptOrphans() error                { return nil }
func dieWithParent(*syscall.SysProcAttr) {}
func descendantsOutside(int) []int       { return nil }
