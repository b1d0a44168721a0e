//go:build linux || darwin

package guard

import (
	"encoding/gob"
	"io"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// An instant is a reading of a clock that both processes share and that nobody
// can set. Unlike "so long from now", it stays true however late it is read.
type instant = time.Duration

func now() instant {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // It fails only for an unknown clock.
	return instant(t.Nano())
}

// An order goes from the holder to the guard. The first has Start.
type order struct {
	Start  *start
	Signal syscall.Signal
	// At Warn the command gets SIGTERM, and at Kill SIGKILL.
	Warn, Kill instant
}

type start struct {
	Args        []string
	Grace       time.Duration
	HolderGroup int
}

// A report goes from the guard to the holder: once when the command has
// started, and with Done once nothing is left of it.
type report struct {
	Group      int
	Done, Lost bool
	Status     int
	Failure    string
}

// receive closes its channel when the other process has gone.
func receive[T any](r io.Reader) <-chan T {
	messages := make(chan T, 2) // Reports never block, then.
	go func() {
		defer close(messages)
		for decoder := gob.NewDecoder(r); ; {
			var message T
			if decoder.Decode(&message) != nil {
				return
			}
			messages <- message
		}
	}()
	return messages
}
