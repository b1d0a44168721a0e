//go:build unix

// Package socket makes TCP connections cheaper for small requests, and gives
// them a write that never waits.
package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Quick returns conn, which must no longer be read or written directly, with
// cheaper reads and writes if it is TCP.
func Quick(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	c := &quickConn{Conn: conn, raw: raw}
	c.reading.attempt, c.writing.attempt = c.reading.read, c.writing.write
	return c
}

// TryWrite writes as much of the parts as conn will take at once. That is nothing,
// unless conn came from Quick. Any error is left for the next Write to find.
func TryWrite(conn net.Conn, parts ...[]byte) (written int) {
	c, ok := conn.(*quickConn)
	if !ok || !c.writing.TryLock() {
		return 0
	}
	defer c.writing.Unlock()
	if len(parts) > 1 {
		return c.gather(slices.Clone(parts))
	}
	written, _ = c.writing.run(c.raw.Write, parts[0], false)
	return written
}

func (c *quickConn) gather(parts [][]byte) (written int) {
	_ = c.raw.Write(func(fd uintptr) bool {
		written, _ = unix.SendmsgBuffers(int(fd), parts, nil, nil, 0)
		return true
	})
	return max(written, 0)
}

type quickConn struct {
	net.Conn
	raw              syscall.RawConn
	reading, writing transfer
}

func (c *quickConn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.reading.Lock()
	defer c.reading.Unlock()
	n, err := c.reading.run(c.raw.Read, p, true)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, c.named("read", err)
}

func (c *quickConn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	n, err := c.writing.run(c.raw.Write, p, true)
	return n, c.named("write", err)
}

// named gives an error the form that package net gives it.
func (c *quickConn) named(op string, err error) error {
	if err == nil {
		return nil
	}
	if raw, ok := errors.AsType[*net.OpError](err); ok {
		err = raw.Err
	} else {
		err = os.NewSyscallError(op, err)
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

// A transfer is one read or write. It is reused, so that neither allocates.
type transfer struct {
	sync.Mutex
	// attempt reports false to be called again once the socket is ready.
	attempt func(fd uintptr) bool

	data    []byte
	patient bool
	done    int
	err     error
}

func (t *transfer) run(poll func(func(uintptr) bool) error, data []byte, patient bool) (int, error) {
	t.data, t.patient, t.done, t.err = data, patient, 0, nil
	err := poll(t.attempt)
	if t.data = nil; err == nil {
		err = t.err
	}
	return t.done, err
}

func (t *transfer) read(fd uintptr) bool {
	t.done, t.err = read(fd, t.data)
	return t.err != syscall.EAGAIN //nolint:errorlint // It comes straight from the system.
}

func (t *transfer) write(fd uintptr) bool {
	for t.err = nil; t.done < len(t.data) && t.err == nil; {
		var n int
		n, t.err = write(fd, t.data[t.done:])
		t.done += n
	}
	return t.err != syscall.EAGAIN || !t.patient //nolint:errorlint // As above.
}
