//go:build linux || darwin

package cli_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/server/servertest"
)

// A scene is a server, a directory, and shell commands that use the two.
type scene struct {
	*testing.T
	server *servertest.Ensemble
	client *client.Client
	dir    string
	env    []string
}

func newScene(t *testing.T) *scene {
	s := &scene{T: t, server: newEnsemble(t), dir: t.TempDir()}
	s.env = environment(t, s.server.ConnectString())
	var err error
	s.client, err = client.Connect(t.Context(), s.server.ConnectString())
	must(t, err)
	t.Cleanup(func() { s.client.Close() })
	return s
}

func (s *scene) write(name, text string) {
	must(s, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s *scene) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(text)
}

func (s *scene) until(what string, holds func() bool) {
	s.Helper()
	if !eventually(holds) {
		s.Fatalf("gave up waiting until %s", what)
	}
}

func (s *scene) untilWritten(name string) {
	s.Helper()
	s.until(name+" is written", func() bool { return s.read(name) != "" })
}

// A process leads a session of its own, as after a login.
type process struct {
	*exec.Cmd
	s        *scene
	terminal *os.File

	mu     sync.Mutex
	output []byte
	// seen is how much of the output expect has passed.
	seen int
}

func (s *scene) command(line string) *process {
	ctx, cancel := context.WithTimeout(s.Context(), 2*patience)
	p := &process{Cmd: exec.CommandContext(ctx, "sh", "-c", line), s: s}
	p.Dir, p.Env, p.WaitDelay = s.dir, s.env, patience
	s.Cleanup(func() {
		cancel()
		_ = p.Wait()
	})
	return p
}

func (s *scene) start(line string) *process {
	p := s.command(line)
	p.Stdout, p.Stderr, p.SysProcAttr = p, p, &syscall.SysProcAttr{Setsid: true}
	must(s, p.Start())
	return p
}

func (s *scene) startOnTerminal(line string) *process {
	p := s.command(line)
	var err error
	p.terminal, err = pty.StartWithSize(p.Cmd, &pty.Winsize{Rows: 24, Cols: 200})
	must(s, err)
	s.Cleanup(func() { p.terminal.Close() })
	go io.Copy(p, p.terminal) //nolint:errcheck // It ends with an error when the terminal closes.
	return p
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.output = append(p.output, data...)
	return len(data), nil
}

func (p *process) shown() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return string(p.output)
}

// expect waits for texts, in order, that follow those expected before.
func (p *process) expect(texts ...string) {
	p.s.Helper()
	for _, text := range texts {
		if !eventually(func() bool { return strings.Contains(p.shown()[p.seen:], text) }) {
			p.s.Fatalf("%q never followed in %q", text, p.shown()[p.seen:])
		}
		p.seen += strings.Index(p.shown()[p.seen:], text) + len(text)
	}
}

func (p *process) press(keys string) {
	_, err := p.terminal.WriteString(keys)
	must(p.s, err)
}

func (p *process) signal(signal syscall.Signal) { must(p.s, p.Process.Signal(signal)) }

func (p *process) wantExit(code int) {
	p.s.Helper()
	if err := p.Wait(); p.ProcessState.ExitCode() != code {
		p.s.Fatalf("%s: %v, want exit code %d; output:\n%s", p.Args[2], err, code, p.shown())
	}
}

// sideBySide runs cases that mostly wait, however few cores there are.
func sideBySide(t *testing.T, cases map[string]func(*scene)) {
	t.Parallel()
	var running sync.WaitGroup
	for name, run := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { run(newScene(t)) }) })
	}
	running.Wait()
}
