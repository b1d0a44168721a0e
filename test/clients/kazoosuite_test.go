//go:build external

package clients_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
)

// kazooLeftOut matches the tests that have a server but are not run.
var kazooLeftOut = []string{
	// ZooKeeper 3.9 fails it too: it wants a session to move to a read-only member.
	"TestReadOnlyMode.test_read_only",
	// coordd deliberately refuses to add a member that is not running.
	"TestReconfig.test_add_remove_observer",
	// It names a fixed port, which a server that wrongly agreed would dial.
	"TestReconfig.test_no_super_auth",
	// It hangs if the lock changes hands before its main thread has seen it free.
	"KazooLockTests.test_lock",
	// They skip themselves outside kazoo's own CI. test/security has kazoo use Kerberos.
	"TestBuildEnvironment.*", "TestSASLGSSAPIAuthentication.*",
	// They repeat other tests with another of kazoo's event loops.
	"TestEventlet.*", "TestGevent.*",
}

// A kazooPlan tells testdata/kazoo_suite.py what to run.
type kazooPlan struct {
	Command       []string // of a server, without its configuration
	Ports         []uint16 // four for each of three members
	Only, LeftOut string   // regular expressions for whole names
	Shard, Shards int
}

var kazooResult = regexp.MustCompile(`(?m)^result: (\w+) (\S+)$`)

// TestKazooSuite runs the tests that are installed with kazoo. They mostly
// sleep, so they are shared out among several ensembles. But some allow only a
// tenth of a second for a step, so one that fails in that crowd is run again alone.
func TestKazooSuite(t *testing.T) {
	plan := kazooPlan{Command: []string{ensemble.CoorddBinary(t), "serve"}, Only: ".*", LeftOut: strings.Join(kazooLeftOut, "|"), Shards: 8}
	if *useZooKeeper {
		plan.Command, plan.Shards = []string{ensemble.Require(t, "java"), "-Xmx300m"}, 1
	}
	passed, failed := runKazoo(t, plan)
	if len(failed) > 0 {
		t.Logf("running again alone: %s", failed)
		plan.Only, plan.Shards = strings.Join(failed, "|"), 1
		var more int
		more, failed = runKazoo(t, plan)
		passed += more
	}
	t.Logf("%d tests passed", passed)
	if len(failed) > 0 || passed < 200 {
		t.Errorf("want over 200 to pass, and none to fail; failed: %s", failed)
	}
}

func runKazoo(t *testing.T, plan kazooPlan) (passed int, failed []string) {
	var shards []*ensemble.Process
	for plan.Shard = range plan.Shards {
		shards = append(shards, startKazooShard(t, plan))
	}
	for _, shard := range shards {
		results := func() [][]string { return kazooResult.FindAllStringSubmatch(shard.Log(), -1) }
		// ensemble.Patience applies to each test, not to all.
		for shard.Running() {
			before := len(results())
			ensemble.Eventually(t, "kazoo's next test ends", func() bool { return !shard.Running() || len(results()) > before })
		}
		const someTestsFailed = 1
		if code := shard.Wait(); code != 0 && code != someTestsFailed || !strings.Contains(shard.Log(), "[100%]") {
			t.Fatalf("pytest did not get through its tests; it exited with status %d", code)
		}
		for _, result := range results() {
			if result[1] == "passed" {
				passed++
			} else {
				failed = append(failed, result[2])
			}
		}
	}
	return passed, failed
}

func startKazooShard(t *testing.T, plan kazooPlan) *ensemble.Process {
	for range 12 {
		plan.Ports = append(plan.Ports, netip.MustParseAddrPort(ensemble.ReserveAddr(t)).Port())
	}
	encoded, err := json.Marshal(plan)
	must(t, err)
	p := ensemble.NewProcess(t, fmt.Sprint("pytest ", plan.Shard), ensemble.Require(t, "/usr/bin/python3"), "-m", "pytest",
		"-p", "kazoo_suite", "-p", "no:cacheprovider", "-q", "--tb=short", "--disable-warnings",
		"-o", "faulthandler_timeout=50", "--pyargs", "kazoo.tests")
	p.Env = []string{
		"PLAN=" + string(encoded), "TMPDIR=" + t.TempDir(), "PYTHONDONTWRITEBYTECODE=1",
		"PYTHONPATH=" + filepath.Dir(testdata(t, "kazoo_suite.py")),
		"ZOOKEEPER_VERSION=3.9.0", "ZOOKEEPER_CLASSPATH=" + ensemble.ZooKeeperClassPath(t),
	}
	p.Start()
	return p
}
