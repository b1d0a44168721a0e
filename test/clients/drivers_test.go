//go:build external

package clients_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
)

func TestKazoo(t *testing.T) {
	// Debian's python3-kazoo is invisible to any other Python on the PATH.
	runDriver(t, "kazoo", ensemble.Require(t, "/usr/bin/python3"), testdata(t, "kazoo_driver.py"))
}

func TestCurator(t *testing.T) {
	classPath := ensemble.ZooKeeperClassPath(t)
	for _, jar := range []string{"curator-client", "curator-framework", "curator-recipes", "guava"} {
		classPath += ":/usr/share/java/" + jar + ".jar"
	}
	runDriver(t, "Curator", ensemble.Require(t, "java"), "-cp", classPath,
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", testdata(t, "CuratorDriver.java"))
}

// runDriver runs a program that does its own checks, on either side of a failover:
//
//  1. Its last two arguments are the roaming and the pinned session's servers.
//  2. It prints "ready" when it wants the leader killed, and then reads a line.
//  3. It prints "disconnects: ROAMING PINNED" and exits with status 0.
func runDriver(t *testing.T, name string, argv ...string) {
	f := newFailover(t)
	argv = append(argv, strings.Join(f.roamingAddrs(), ","), strings.Join(f.pinnedAddrs(), ","))
	driver, stdin := startInteractive(t, name, argv...)

	driver.WaitLog(`(?m)^ready$`)
	f.killLeader()
	_, err := fmt.Fprintln(stdin)
	must(t, err)
	if code := driver.Wait(); code != 0 {
		t.Fatalf("%s exited with status %d", name, code)
	}

	counts := driver.WaitLog(`(?m)^disconnects: (\d+) (\d+)$`)
	roaming, err := strconv.Atoi(counts[1])
	must(t, err)
	pinned, err := strconv.Atoi(counts[2])
	must(t, err)
	f.checkDisconnects(roaming, pinned)
}

// startInteractive starts a program and returns its standard input, which is
// closed when the test ends.
func startInteractive(t *testing.T, name string, argv ...string) (*ensemble.Process, io.Writer) {
	t.Helper()
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	t.Cleanup(func() { w.Close() })
	p := ensemble.NewProcess(t, name, argv...)
	p.Stdin = r
	p.Start()
	return p, w
}

// testdata returns a driver's absolute path. The Stat also tells "go test"
// that its cached result depends on the file.
func testdata(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", name))
	must(t, err)
	_, err = os.Stat(path)
	must(t, err)
	return path
}
