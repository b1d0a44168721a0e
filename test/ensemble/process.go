package ensemble

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// Process is a command that can be started again after it ends. The test fails
// if the command logs a data race or a Go panic, or if it exits without a call
// to Kill, Stop or Wait to show that this was expected.
type Process struct {
	// Env holds "KEY=value" settings to add to the test's own environment.
	Env []string
	// Stdin is the command's standard input. The default is an empty one.
	Stdin io.Reader

	t       testing.TB
	name    string
	argv    []string
	logFile string // Standard output and error of all runs. Its folder is the working directory.

	cmd    *exec.Cmd     // The latest run; nil before the first.
	exited chan struct{} // Closed once cmd has been waited for.
	reaped bool          // The test knows that cmd has ended.
	paused bool
}

// NewProcess prepares argv without starting it. The name labels failures and logs.
func NewProcess(t testing.TB, name string, argv ...string) *Process {
	t.Helper()
	p := &Process{t: t, name: name, argv: argv, logFile: filepath.Join(t.TempDir(), "log"), reaped: true}
	must(t, os.WriteFile(p.logFile, nil, 0o600))
	t.Cleanup(p.cleanup)
	return p
}

// Start starts the command and returns without waiting for it to be ready.
func (p *Process) Start() {
	p.t.Helper()
	if !p.reaped {
		p.t.Fatalf("%s: started again without Kill, Stop or Wait", p.name)
	}
	log, err := os.OpenFile(p.logFile, os.O_WRONLY|os.O_APPEND, 0)
	must(p.t, err)
	defer log.Close()

	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Dir = filepath.Dir(p.logFile)
	cmd.Env = append(inheritedEnv(), p.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = p.Stdin, log, log
	cmd.SysProcAttr = dieWithParent()

	started, exited := make(chan error), make(chan struct{})
	go func() {
		// The parent-death signal follows the thread that forked, not the
		// process, so that thread has to last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // ProcessState holds the outcome.
		}
	}()
	must(p.t, <-started)
	p.cmd, p.exited, p.reaped, p.paused = cmd, exited, false, false
}

// inheritedEnv leaves out the developer's own coordd settings.
func inheritedEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(s string) bool { return strings.HasPrefix(s, "COORDD_") })
}

// Running reports whether the command has started and not ended. A paused
// command is running.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// Pid returns the process id of the latest run.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Log returns all that the command has printed, earlier runs included.
func (p *Process) Log() string {
	p.t.Helper()
	text, err := os.ReadFile(p.logFile)
	must(p.t, err)
	return string(text)
}

// Kill sends SIGKILL and waits for the end. It does nothing if the command has
// already been ended.
func (p *Process) Kill() {
	p.t.Helper()
	if p.reaped {
		return
	}
	p.abort()
	<-p.exited
	p.reaped = true
	if status, _ := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL {
		p.t.Errorf("%s ended by itself: %v", p.name, p.cmd.ProcessState)
	}
}

// abort sends SIGKILL without waiting.
func (p *Process) abort() {
	if p.Running() {
		_ = p.cmd.Process.Kill() // It fails only if the command just ended, which Kill reports.
	}
}

// Stop sends SIGTERM, waits for the end and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	return p.Wait()
}

// Wait waits for the command to end and returns its exit code, which is -1 if
// a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	Eventually(p.t, p.name+" exits", func() bool { return !p.Running() })
	p.reaped = true
	return p.cmd.ProcessState.ExitCode()
}

// Pause freezes the command with SIGSTOP. Its sockets stay open.
func (p *Process) Pause() {
	p.t.Helper()
	p.signal(syscall.SIGSTOP)
	// On a busy machine, threads run on for a while after the signal is sent.
	_, err := syscall.Wait4(p.Pid(), nil, syscall.WUNTRACED, nil)
	must(p.t, err)
	p.paused = true
}

// Resume undoes Pause.
func (p *Process) Resume() {
	p.t.Helper()
	p.signal(syscall.SIGCONT)
	p.paused = false
}

func (p *Process) signal(sig syscall.Signal) {
	p.t.Helper()
	if !p.Running() {
		p.t.Fatalf("%s: cannot be sent signal %d, as it is not running", p.name, sig)
	}
	must(p.t, p.cmd.Process.Signal(sig))
}

// WaitUntil is Eventually, but gives up as soon as the command has ended.
func (p *Process) WaitUntil(what string, cond func() bool) {
	p.t.Helper()
	Eventually(p.t, p.name+" "+what, func() bool {
		p.t.Helper()
		running := p.Running() // Read first: the command's last act may satisfy cond.
		if cond() {
			return true
		}
		if !running {
			p.t.Fatalf("waiting until %s %s: it is not running", p.name, what)
		}
		return false
	})
}

// WaitLog waits until Log matches the regular expression, and returns the
// match followed by its groups.
func (p *Process) WaitLog(pattern string) []string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	var match []string
	p.WaitUntil("logs "+pattern, func() bool {
		match = re.FindStringSubmatch(p.Log())
		return match != nil
	})
	return match
}

var goCrash = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )`)

// The lines of a log that a failure prints, from the end and from a crash.
const logLines = 120

func (p *Process) cleanup() {
	p.Kill()
	log := p.Log()
	if at := goCrash.FindStringIndex(log); at != nil {
		lines := slices.Collect(strings.Lines(log[at[0]:]))
		p.t.Errorf("%s crashed or raced:\n%s", p.name, strings.Join(lines[:min(len(lines), logLines)], ""))
	}
	if p.t.Failed() {
		lines := slices.Collect(strings.Lines(log))
		p.t.Logf("end of the log of %s:\n%s", p.name, strings.Join(lines[max(0, len(lines)-logLines):], ""))
	}
}
