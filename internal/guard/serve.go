//go:build linux || darwin

package guard

import (
	"encoding/gob"
	"errors"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	never = instant(math.MaxInt64)
	// poll is how often the guard looks at what nothing announces: whether a
	// group has emptied, and whether the holder has come to the foreground.
	poll = 10 * time.Millisecond
)

// Serve is the guard process.
func Serve(args []string) error {
	descriptor, err := strconv.Atoi(strings.Join(args, " "))
	if err != nil {
		return errors.New("a guard is started by its holder")
	}
	syscall.CloseOnExec(descriptor)
	socket := os.NewFile(uintptr(descriptor), "holder")
	orders, reports := receive[order](socket), gob.NewEncoder(socket)
	// Caught and dropped. To ignore them would make the command do so too.
	signal.Notify(make(chan os.Signal, 1), Forwarded()...)
	// Ctrl-Z is ignored, by the command too. To suspend the holder with it would
	// cost the lease, and so the command's life.
	signal.Ignore(syscall.SIGTSTP)
	if err := adoptOrphans(); err != nil {
		return err
	}
	first := <-orders
	if first.Start == nil {
		return nil
	}
	g := &guard{start: *first.Start, warn: first.Warn, kill: first.Kill, graceEnds: never, terminal: openTerminal(first.Start.HolderGroup)}
	defer g.terminal.close()
	// A report fails only if the holder has gone, and then the orders end too.
	if g.Lost = now() >= g.warn; !g.Lost && g.launch() {
		_ = reports.Encode(g.report)
		g.watch(orders)
	}
	if g.terminal.reclaim(g.killer != 0) && g.killer == syscall.SIGINT && g.forwarded != syscall.SIGINT {
		// That was Ctrl-C, which is meant for the script around the holder too.
		family{g.HolderGroup}.signalGroup(syscall.SIGINT)
	}
	g.Done = true
	_ = reports.Encode(g.report)
	return nil
}

type guard struct {
	start
	report
	terminal *terminal

	warn, kill instant
	// graceEnds is never until SIGTERM has been sent.
	graceEnds instant

	exited, childless, wantsTerminal bool
	// killer ended the command, and forwarded is the last that the holder passed on.
	killer, forwarded syscall.Signal
}

func (g *guard) launch() bool {
	cmd := exec.Command(g.Args[0], g.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	g.terminal.offer(cmd.SysProcAttr)
	runtime.LockOSThread() // It is the thread whose death dieWithParent is about.
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		g.Status, g.Failure = StatusOf(err), err.Error()
		return false
	}
	g.Group = cmd.Process.Pid
	return true
}

// watch returns when nothing is left of the command.
func (g *guard) watch(orders <-chan order) {
	family, changes := family{g.Group}, reap()
	for !g.childless || !family.gone() {
		select {
		case order, more := <-orders:
			if !more {
				orders, g.warn = nil, 0
			} else if g.obey(order); order.Signal != 0 {
				g.forwarded = order.Signal
				family.signalGroup(order.Signal)
			}
		case change, more := <-changes:
			if !more {
				changes, g.childless = nil, true
			} else if change.pid == g.Group {
				g.note(change.status)
			}
		case <-time.After(g.untilDue()):
		}
		g.enforce(family)
	}
}

func (g *guard) obey(o order) {
	if g.Lost { // No renewal undoes that.
		g.kill = min(g.kill, o.Kill)
	} else {
		g.warn, g.kill = o.Warn, o.Kill
	}
}

// note takes a change in the command's own process.
func (g *guard) note(status syscall.WaitStatus) {
	switch {
	case status.Exited():
		g.exited, g.Status = true, status.ExitStatus()
	case status.Signaled():
		g.exited, g.killer, g.Status = true, status.Signal(), 128+int(status.Signal())
	case status.StopSignal() == syscall.SIGTTIN || status.StopSignal() == syscall.SIGTTOU:
		g.wantsTerminal = true
	case status.StopSignal() == syscall.SIGTSTP:
		family{g.Group}.signalGroup(syscall.SIGCONT) // It has suspended itself all the same.
	}
}

func (g *guard) enforce(family family) {
	at := now()
	g.Lost = g.Lost || at >= g.warn && !g.exited
	switch {
	case at >= min(g.kill, g.graceEnds):
		family.signal(syscall.SIGKILL)
	case g.graceEnds == never && (g.Lost || g.exited):
		g.graceEnds = at + g.Grace
		family.signal(syscall.SIGTERM)
		family.signal(syscall.SIGCONT)
	case g.wantsTerminal && g.terminal.give(g.Group):
		g.wantsTerminal = false
		family.signalGroup(syscall.SIGCONT)
	}
}

func (g *guard) untilDue() time.Duration {
	if g.Lost || g.exited || g.wantsTerminal {
		return poll
	}
	return g.warn - now()
}
