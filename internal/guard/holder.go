//go:build linux || darwin

package guard

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// Forwarded returns the signals that belong in Command.Signals. One that is
// ignored, as under nohup, stays ignored for the command.
func Forwarded() []os.Signal {
	return slices.DeleteFunc([]os.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGTSTP, syscall.SIGWINCH,
	}, signal.Ignored)
}

// Run returns once the command and all that it started have gone. The status is
// as a shell gives it, and is not zero if the error is that it could not start.
func Run(command Command, lease Lease) (status int, err error) {
	if err := adoptOrphans(); err != nil {
		return 0, err
	}
	terminal := openTerminal(syscall.Getpgrp())
	defer terminal.close()
	guard, socket, err := startGuard(command.Env)
	if err != nil {
		return 0, fmt.Errorf("start the guard: %w", err)
	}
	defer socket.Close()
	last := direct(guard.Process, socket, command, lease)
	death := guard.Wait()
	switch {
	case !last.Done:
		family{last.Group}.killAndWait()
		terminal.reclaim(true)
		return 0, fmt.Errorf("the command was stopped, since its guard process died: %w", death)
	case last.Lost:
		return 0, ErrLost
	case last.Failure != "":
		return last.Status, errors.New(last.Failure)
	default:
		return last.Status, nil
	}
}

func startGuard(env []string) (*exec.Cmd, *os.File, error) {
	self, err := executable()
	if err != nil {
		return nil, nil, err
	}
	// The guard's end is inherited under whatever number it has. ExtraFiles would
	// displace descriptors that are meant for the command.
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(ends[0])
	defer syscall.Close(ends[1])
	// With a name and a group of its own, it escapes what is aimed at the holder.
	guard := &exec.Cmd{
		Path: self, Args: []string{"guard", Argument, strconv.Itoa(ends[1])}, Env: append(os.Environ(), env...),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := guard.Start(); err != nil {
		syscall.Close(ends[0])
		return nil, nil, err
	}
	return guard, os.NewFile(uintptr(ends[0]), "guard"), nil
}

// direct gives orders until the guard has gone, and returns its last report.
func direct(guard *os.Process, socket *os.File, command Command, lease Lease) (last report) {
	reports, orders := receive[report](socket), gob.NewEncoder(socket)
	ticker := time.NewTicker(lease.Margin / 4)
	defer ticker.Stop()
	ended := lease.Context.Done()
	next := order{Start: &start{command.Args, command.Grace, syscall.Getpgrp()}}
	for {
		next.Warn, next.Kill = lease.deadlines(next.Kill)
		// If either fails the guard has gone, and the reports will end.
		_ = guard.Signal(syscall.SIGCONT) // A stopped guard would guard nothing.
		_ = orders.Encode(next)
		next.Start, next.Signal = nil, 0
		select {
		case report, more := <-reports:
			if !more {
				return last
			}
			last = report
		case signal := <-command.Signals:
			next.Signal = signal.(syscall.Signal)
		case <-ended:
			ended = nil
		case <-ticker.C:
		}
	}
}

// deadlines takes the time of the kill that was ordered last.
func (l Lease) deadlines(ordered instant) (warn, kill instant) {
	// In this order, a pause between two readings can only shorten the lease.
	reading := now()
	kill = reading + time.Until(l.Until()) - l.Margin/2
	switch {
	case l.Context.Err() == nil:
		return kill - l.Margin/2, kill
	case errors.Is(context.Cause(l.Context), l.Lapsed):
		return 0, min(kill, ordered)
	default:
		return 0, 0
	}
}
