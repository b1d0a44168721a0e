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
		if o.binary == "" && o.faultyDisks {
			o.binary = built(t, buildWithFaultsOnce)
		} else if o.binary == "" {
			o.binary = CoorddBinary(t)
		}
		return NewProcess(t, "coordd "+name, o.binary, "serve", "--config", configFile)
	})
}

// CoorddBinary returns the path of the coordd command, which is built once per
// test binary, with the race detector if the test has it.
func CoorddBinary(t testing.TB) string {
	t.Helper()
	return built(t, buildOnce)
}

func built(t testing.TB, build func() (string, error)) string {
	t.Helper()
	binary, err := build()
	must(t, err)
	return binary
}

// FaultsTag is the build tag that lets a diskfault.Disk steer a server.
const FaultsTag = "faults"

var (
	buildOnce           = sync.OnceValues(func() (string, error) { return build("coordd", "") })
	buildWithFaultsOnce = sync.OnceValues(func() (string, error) { return build("coordd-faults", FaultsTag) })
)

func build(name, tags string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	pkg := filepath.Join(root, "cmd", "coordd")
	binary := filepath.Join(root, ".cache", "bin", name)
	if racing() {
		binary += "-race"
	}
	// Other test binaries may be running this path, so replace it in one step.
	fresh := fmt.Sprintf("%s.%d", binary, os.Getpid())
	if _, err := goCommand(append(buildArgs(fresh, tags), pkg)...); err != nil {
		return "", err
	}
	if err := os.Rename(fresh, binary); err != nil {
		return "", err
	}
	return binary, dependOnSources(root, pkg)
}

func buildArgs(output, tags string) []string {
	return []string{"build", fmt.Sprint("-race=", racing()), "-buildvcs=false", "-tags", tags, "-o", output}
}

// racing reports whether the test has the race detector.
func racing() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// dependOnSources makes "go test" drop a cached result when the server changes.
// The cache knows only what the test binary itself imports or reads.
func dependOnSources(root, pkg string) error {
	dirs, err := goCommand("list", "-tags", FaultsTag, "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", pkg)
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
