//go:build unix

package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/cli"
)

// envRole makes the test binary stand in for coordd.
const envRole = "COORDD_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(envRole) {
	case "main":
		main()
	case "stuck": // a server whose clean stop never ends
		ctx := untilSignal(make(chan os.Signal, 2))
		println("started")
		<-ctx.Done()
		println("stopping")
		time.Sleep(time.Hour)
	default:
		m.Run()
	}
}

// start returns a process and its standard error.
func start(t *testing.T, role string, args ...string) (*exec.Cmd, *bufio.Reader) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Dir, cmd.Env = t.TempDir(), []string{envRole + "=" + role}
	stderr, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return cmd, bufio.NewReader(stderr)
}

func signalAfterLine(t *testing.T, cmd *exec.Cmd, log *bufio.Reader, signal os.Signal) {
	t.Helper()
	if _, err := log.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Process.Signal(signal); err != nil {
		t.Fatal(err)
	}
}

func wantExit(t *testing.T, cmd *exec.Cmd, log io.Reader, code int) {
	t.Helper()
	rest, _ := io.ReadAll(log)
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != code {
		t.Errorf("%q: %v, want exit code %d; log:\n%s", cmd.Args[1:], err, code, rest)
	}
}

func TestExitCodes(t *testing.T) {
	for code, args := range [][]string{
		0:               {"--version"},
		cli.ExitFailure: {"serve", "--config", "missing"},
		cli.ExitUsage:   {"serve", "--no-such-flag"},
	} {
		cmd, log := start(t, "main", args...)
		wantExit(t, cmd, log, code)
	}
}

func TestSignalStopsTheServerCleanly(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGINT} {
		cmd, log := start(t, "main", "serve", "--listen", "127.0.0.1:0")
		signalAfterLine(t, cmd, log, signal)
		wantExit(t, cmd, log, 0)
	}
}

func TestSecondSignalEndsTheProcess(t *testing.T) {
	cmd, log := start(t, "stuck")
	signalAfterLine(t, cmd, log, syscall.SIGTERM)
	signalAfterLine(t, cmd, log, syscall.SIGINT)
	wantExit(t, cmd, log, cli.ExitFailure)
}
