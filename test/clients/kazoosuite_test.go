//go:build external

package clients_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
)

// kazooLeftOut matches the tests that have a server but are not run.
var kazooLeftOut = []string{
	// ZooKeeper 3.9 fails it too: it wants a session to move to a read-only member.
	"TestReadOnlyMode.test_read_only",
	// They skip themselves outside kazoo's own CI, whatever the server. test/security has kazoo use Kerberos.
	"TestBuildEnvironment.*", "TestSASLGSSAPIAuthentication.*",
}

// kazooHurried matches the tests that allow a step only a tenth of a second or so.
var kazooHurried = []string{
	".*test_connect_auth", ".*test_connect_sasl_auth", ".*test_concurrent_execution", ".*test_watch_iterations",
	".*test_party_of_two", ".*test_party_expansion", "KazooPartitionerTests.test_connection_loss",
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
// sleep, so they are shared out among several ensembles. The hurried ones would
// wait too long for a core in that crowd, and run after it.
func TestKazooSuite(t *testing.T) {
	crowd := kazooPlan{Command: []string{ensemble.CoorddBinary(t), "serve"}, Only: ".*", Shards: 8}
	if *useZooKeeper {
		crowd.Command, crowd.Shards = []string{ensemble.Require(t, "java"), "-Xmx300m"}, 1
	}
	crowd.LeftOut = strings.Join(slices.Concat(kazooLeftOut, kazooHurried), "|")
	passed, failed := runKazoo(t, crowd)
	morePassed, moreFailed := runKazoo(t, kazooPlan{Command: crowd.Command, Only: strings.Join(kazooHurried, "|"), Shards: 1})
	if passed, failed = passed+morePassed, append(failed, moreFailed...); len(failed) > 0 || passed < 392 {
		t.Errorf("%d passed, want at least 392; failed: %s", passed, failed)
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
