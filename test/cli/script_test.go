// Package cli_test runs the coordd command as its users do.
package cli_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/coordd/coordd/internal/sasl"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/server/servertest"
	"github.com/coordd/coordd/test/ensemble"
)

const patience = 30 * time.Second

func newEnsemble(t servertest.TB) *servertest.Ensemble {
	return servertest.New(t, servertest.Options{Configure: func(_ int, cfg *server.Config) {
		cfg.MinSessionTimeout, cfg.EnforceQuota = time.Second, true
		cfg.SASL = sasl.WithPasswords(map[string]string{"amy": "s3cret"})
	}})
}

// environment keeps the command away from all but the test's own server.
func environment(t *testing.T, server string) []string {
	bin := t.TempDir()
	must(t, os.Symlink(ensemble.CoorddBinary(t), filepath.Join(bin, "coordd")))
	return []string{
		"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"), "COORDD_SERVER=" + server, "HOME=" + t.TempDir(),
		"TERM=xterm", "GORACE=atexit_sleep_ms=0",
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(holds func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}

func TestScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, func(t testing.TB) string { return newEnsemble(t).ConnectString() })
}

// runScripts gives each file in testdata an empty tree, and in $SILENT an address
// that accepts and never answers.
func runScripts(t *testing.T, emptyTree func(testing.TB) (connectString string)) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { silent.Close() })
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			for _, variable := range environment(t, emptyTree(env.T().(testing.TB))) {
				name, value, _ := strings.Cut(variable, "=")
				env.Setenv(name, value)
			}
			env.Setenv("SILENT", silent.Addr().String())
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "await": await, "bytes": writeBytes},
	})
}

// exits CODE COMMAND... is exec, for a command that must exit with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || fmt.Sprint(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit code %s", err, args[0])
	}
}

// await COMMAND... repeats a command until it succeeds.
func await(ts *testscript.TestScript, _ bool, args []string) {
	if !eventually(func() bool { return ts.Exec(args[0], args[1:]...) == nil }) {
		ts.Fatalf("it never succeeded")
	}
}

// bytes FILE TEXT writes what TEXT means as a Go string.
func writeBytes(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}
