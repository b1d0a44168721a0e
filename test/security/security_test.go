//go:build external

package security_test

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
)

// A suite is what all the cases share, since it is slow to set up, and the
// kind of server that they run against.
type suite struct {
	probes []probe
	files  certificates
	kdc    kdc

	zooKeeper bool
}

func TestSecurity(t *testing.T) {
	java := startJava(t)
	s := suite{probes: startProbes(t, java), files: makeCertificates(t), kdc: startKDC(t)}
	t.Run("x509 names", func(t *testing.T) { compareNamesWithJava(t, java) })
	for _, server := range []string{"ZooKeeper", "coordd"} {
		s.zooKeeper = server == "ZooKeeper"
		t.Run(server, func(t *testing.T) {
			t.Run("client certificates", s.testClientCertificates)
			t.Run("port unification", s.testPortUnification)
			t.Run("reload", s.testReload)
			t.Run("sslQuorum", s.testQuorum)
			t.Run("DIGEST-MD5", s.testDigestMD5)
			t.Run("Kerberos", s.testKerberos)
			t.Run("Kerberos short names", s.testShortNames)
			t.Run("required digest", s.testRequiredDigest)
			t.Run("maxClientCnxns", s.testConnectionLimit)
			t.Run("audit log", s.testAuditLog)
			t.Run("ensemble", s.testEnsemble)
		})
	}
}

// prepare sets up servers with the given zoo.cfg lines. One that starts with
// "java." or "readonlymode." is a property to ZooKeeper's JVM.
func (s suite) prepare(t *testing.T, members int, config ...string) *ensemble.Ensemble {
	t.Helper()
	if !s.zooKeeper {
		return ensemble.Coordd(t, members, ensemble.Config(config...), ensemble.Unstarted())
	}
	flags := append(jvmFlags(t), "-Djava.security.krb5.conf="+s.kdc.config)
	for _, line := range config {
		if strings.HasPrefix(line, "java.") || strings.HasPrefix(line, "readonlymode.") {
			flags = append(flags, "-D"+line)
		}
	}
	return ensemble.ZooKeeper(t, members, ensemble.Config(config...), ensemble.JVMFlags(flags...), ensemble.Unstarted())
}

// start starts a lone server.
func (s suite) start(t *testing.T, config ...string) *ensemble.Member {
	t.Helper()
	e := s.prepare(t, 1, config...)
	e.Start()
	return e.Members[0]
}

// expectIdentity checks whom the server takes each client for, or that it is
// refused. It returns the path of a node that only that identity may use.
func (s suite) expectIdentity(t *testing.T, l login, want string) (path string) {
	t.Helper()
	for _, p := range s.probes {
		if p.supports(l) {
			path = "/" + p.name + "-" + rand.Text()
			expect(t, p, l, "create="+path, want)
		}
	}
	return path
}

// expectRead checks whether each client may read a node.
func (s suite) expectRead(t *testing.T, l login, path, want string) {
	t.Helper()
	for _, p := range s.probes {
		if p.supports(l) {
			expect(t, p, l, "read="+path, want)
		}
	}
}

func expect(t *testing.T, p probe, l login, task, want string) {
	t.Helper()
	if got := p.run(t, l, task); got != want && (want != refused || !strings.HasPrefix(got, refused)) {
		t.Errorf("%s with %+v, %s:\n got %s\nwant %s", p.name, l, task, got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func run(t *testing.T, argv ...string) {
	t.Helper()
	if output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(argv, " "), err, output)
	}
}
