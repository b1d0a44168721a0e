package ensemble

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Coordd starts an ensemble of coordd processes with that many voters, and
// waits until all members serve.
func Coordd(t testing.TB, voters int, opts ...Option) *Ensemble {
	t.Helper()
	return newEnsemble(t, voters, opts, func(name, configFile string, o options) *Process {
		if o.binary == "" {
			o.binary = CoorddBinary(t)
		}
		return NewProcess(t, "coordd "+name, o.binary, "serve", "--config", configFile)
	})
}

// CoorddBinary returns the path of the coordd command, which is built once per
// test binary, with the race detector if the test has it.
func CoorddBinary(t testing.TB) string {
	t.Helper()
	binary, err := buildOnce()
	must(t, err)
	return binary
}

var buildOnce = sync.OnceValues(func() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	pkg := filepath.Join(root, "cmd", "coordd")
	binary := filepath.Join(root, ".cache", "bin", "coordd")
	if racing() {
		binary += "-race"
	}
	// Other test binaries may be running this path, so replace it in one step.
	fresh := fmt.Sprintf("%s.%d", binary, os.Getpid())
	if _, err := goCommand(append(buildArgs(fresh), pkg)...); err != nil {
		return "", err
	}
	if err := os.Rename(fresh, binary); err != nil {
		return "", err
	}
	return binary, dependOnSources(root, pkg)
})

func buildArgs(output string) []string {
	return []string{"build", fmt.Sprint("-race=", racing()), "-buildvcs=false", "-o", output}
}

// racing reports whether the test has the race detector.
func racing() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// dependOnSources makes "go test" drop a cached result when the server changes.
// The cache knows only what the test binary itself imports or reads.
func dependOnSources(root, pkg string) error {
	dirs, err := goCommand("list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", pkg)
	if err != nil {
		return err
	}
	for dir := range strings.SplitSeq(dirs, "\n") {
		if _, err := os.ReadDir(dir); err != nil {
			return err
		}
	}
	_, err = os.Stat(filepath.Join(root, "go.mod"))
	return err
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	goMod, err := goCommand("env", "GOMOD")
	return filepath.Dir(goMod), err
})

// goCommand runs the go tool and returns its trimmed output.
func goCommand(args ...string) (string, error) {
	out, err := exec.Command("go", args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, exit.Stderr)
	}
	return strings.TrimSpace(string(out)), err
}
