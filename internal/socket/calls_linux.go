//go:build (amd64 || arm64) && !race

package socket

import (
	"syscall"
	"unsafe"
)

// Go's sockets never block, so these calls do not tell the scheduler that they
// might. Telling it wakes its monitor thread, which for a lone request costs more
// than the call. The race detector needs the ordinary ones.
//
// Unlike read and write, recvfrom and sendto skip the checks meant for files.

func read(fd uintptr, p []byte) (int, error) { return call(syscall.SYS_RECVFROM, fd, p, 0) }
func write(fd uintptr, p []byte) (int, error) {
	return call(syscall.SYS_SENDTO, fd, p, syscall.MSG_NOSIGNAL)
}

func call(number, fd uintptr, p []byte, flags uintptr) (int, error) {
	n, _, errno := syscall.RawSyscall6(number, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
