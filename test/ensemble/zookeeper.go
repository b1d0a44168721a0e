package ensemble

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const classPathVariable = "COORDD_TEST_ZOOKEEPER_CLASSPATH"

// ZooKeeper starts an ensemble of Apache ZooKeeper 3.9 with that many voters,
// and waits until all members serve. It needs Java, so tests that call it
// belong behind the build tag "external".
func ZooKeeper(t testing.TB, voters int, opts ...Option) *Ensemble {
	t.Helper()
	java := []string{Require(t, "java"), "-Xmx1000m", "-cp", ZooKeeperClassPath(t)}
	return newEnsemble(t, voters, opts, func(name, configFile string, o options) *Process {
		main := []string{"org.apache.zookeeper.server.quorum.QuorumPeerMain", configFile}
		return NewProcess(t, "ZooKeeper "+name, slices.Concat(java, o.jvmFlags, main)...)
	})
}

// ZooKeeperClassPath returns the class path of ZooKeeper 3.9, server and
// client: COORDD_TEST_ZOOKEEPER_CLASSPATH if set, or else what .ci/install unpacked.
func ZooKeeperClassPath(t testing.TB) string {
	t.Helper()
	if classPath := os.Getenv(classPathVariable); classPath != "" {
		return classPath
	}
	root, err := moduleRoot()
	must(t, err)
	dir := filepath.Join(root, ".cache", "zookeeper", "usr", "share", "java")
	jars := []string{
		// Ahead of zookeeper.jar, whose manifest names the system's older copy.
		filepath.Join(dir, "zookeeper-jute.jar"),
		filepath.Join(dir, "zookeeper.jar"),
		// Without a logging back end, ZooKeeper prints nothing.
		"/usr/share/java/slf4j-simple.jar",
	}
	for _, jar := range jars {
		if _, err := os.Stat(jar); err != nil {
			t.Fatalf("ZooKeeper 3.9 is missing (%v): %s, or set %s", err, howToInstall, classPathVariable)
		}
	}
	return strings.Join(jars, string(os.PathListSeparator))
}

const howToInstall = "run .ci/install as root on Debian 12"

// Require returns the path of an outside program. If it is missing, the test
// fails: a skip would let a run pass without having checked anything.
func Require(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		t.Fatalf("%v: %s", err, howToInstall)
	}
	return path
}
