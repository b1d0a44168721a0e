package guard

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// executable is this very program, even if an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// adoptOrphans keeps every descendant a descendant, however it detaches itself.
func adoptOrphans() error {
	return os.NewSyscallError("become a subreaper", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// dieWithParent is the last resort, for when holder and guard are killed together.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

func descendantsOutside(group int) (outside []int) {
	type process struct{ pid, group int }
	children := map[int][]process{}
	entries, _ := os.ReadDir("/proc") // It is there, or executable would have failed.
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The line is "pid (name) state parent group ...", and the name may be anything.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		var state string
		var parent, itsGroup int
		if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent, &itsGroup); err == nil {
			children[parent] = append(children[parent], process{pid, itsGroup})
		}
	}
	for queue := children[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		if next.group != group {
			outside = append(outside, next.pid)
		}
		queue = append(queue, children[next.pid]...)
		delete(children, next.pid)
	}
	return outside
}
