//go:build external

// Package security_test tries TLS, SASL and the rules on who may connect with
// every client, against both coordd and ZooKeeper. ZooKeeper's run shows that
// what a test expects is right.
package security_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/test/ensemble"
)

// A login is how a client connects. Each part is optional but the address.
type login struct {
	address                     string
	trust, key                  string // PEM files, for TLS
	digest                      string // user:password, for the digest scheme
	user, password              string // for DIGEST-MD5
	principal, keytab, krb5conf string // for Kerberos
	readOnly                    bool   // allows read-only mode
}

// A probe is one client library. For each task it opens a session, and then
//
//   - for "create=PATH", creates a node that only its creator may use, and answers
//     with the identities in its ACL, or "anonymous" if it has none;
//   - for "read=PATH", answers "allowed" or "denied";
//   - for "join=LINE" and "version=N", adds a member, and answers "listed" if the reply has it.
//
// If the server does not let it get so far, it answers "refused: " and a detail.
type probe struct {
	name      string
	tls, sasl bool
	kerberos  bool
	run       func(t *testing.T, l login, task string) string
}

const (
	anonymous = "anonymous"
	allowed   = "allowed"
	denied    = "denied"
	refused   = "refused"
	listed    = "listed"
)

func (p probe) supports(l login) bool {
	return (l.trust == "" || p.tls) && (l.user == "" || p.sasl) && (l.principal == "" || p.kerberos)
}

// A driver is a program in testdata that runs probes, one to a line.
type driver struct {
	name   string
	input  io.Writer
	output *os.File
	lines  *bufio.Reader
	log    string
}

// startDriver starts a program that ends with the test.
func startDriver(t *testing.T, name string, argv ...string) *driver {
	d := &driver{name: name, log: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(d.log)
	must(t, err)
	defer log.Close()
	output, stdout, err := os.Pipe()
	must(t, err)
	defer stdout.Close()

	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "LC_ALL=C.UTF-8"), stdout, log
	d.input, err = cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait(); output.Close() })
	d.output, d.lines = output, bufio.NewReader(output)
	return d
}

// ask leaves out the fields that have no value.
func (d *driver) ask(t *testing.T, fields ...string) string {
	t.Helper()
	var set []string
	for _, field := range fields {
		if !strings.HasSuffix(field, "=") {
			set = append(set, field)
		}
	}
	_, err := fmt.Fprintln(d.input, strings.Join(set, "\t"))
	var answer string
	if must(t, d.output.SetReadDeadline(time.Now().Add(ensemble.Patience))); err == nil {
		answer, err = d.lines.ReadString('\n')
	}
	if err != nil {
		log, _ := os.ReadFile(d.log)
		t.Fatalf("%s gave no answer to %q: %v; its log ends:\n%s", d.name, set, err, log[max(0, len(log)-4000):])
	}
	return strings.TrimSuffix(answer, "\n")
}

func (d *driver) as(client string) func(*testing.T, login, string) string {
	return func(t *testing.T, l login, task string) string {
		t.Helper()
		return d.ask(t, "task="+client, task, "address="+l.address, "trust="+l.trust, "key="+l.key, "digest="+l.digest,
			"user="+l.user, "password="+l.password, "principal="+l.principal, "keytab="+l.keytab, "krb5conf="+l.krb5conf,
			"readOnly="+map[bool]string{true: "yes"}[l.readOnly])
	}
}

// jvmFlags make Java start sooner, look up no name beyond the hosts file, and
// find Curator and the parts of Netty that ZooKeeper's manifest leaves out.
func jvmFlags(t *testing.T) []string {
	classPath := ensemble.ZooKeeperClassPath(t)
	for _, jar := range []string{"curator-client", "curator-framework", "guava", "netty-codec", "netty-resolver", "netty-transport-native-unix-common"} {
		classPath += ":/usr/share/java/" + jar + ".jar"
	}
	return []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djdk.net.hosts.file=/etc/hosts", "-cp", classPath}
}

func startJava(t *testing.T) *driver {
	argv := append([]string{ensemble.Require(t, "java"), "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"}, jvmFlags(t)...)
	return startDriver(t, "Java", append(argv, testdata(t, "Probe.java"))...)
}

func startProbes(t *testing.T, java *driver) []probe {
	// Debian's python3-kazoo is invisible to any other Python on the PATH.
	kazoo := startDriver(t, "kazoo", ensemble.Require(t, "/usr/bin/python3"), testdata(t, "probe.py"))
	c := startDriver(t, "C", compile(t, "probe.c"))
	return []probe{
		{name: "Java", tls: true, sasl: true, kerberos: true, run: java.as("java")},
		{name: "Curator", tls: true, sasl: true, kerberos: true, run: java.as("curator")},
		{name: "kazoo", tls: true, sasl: true, kerberos: true, run: kazoo.as("kazoo")},
		{name: "Go", tls: true, sasl: true, run: runGoProbe},
		{name: "C", run: c.as("c")}, // Debian builds it without TLS and SASL.
	}
}

func compile(t *testing.T, source string) string {
	program := filepath.Join(t.TempDir(), "program")
	run(t, ensemble.Require(t, "gcc"), "-Wall", "-Werror", "-o", program, testdata(t, source), "-lzookeeper_mt")
	return program
}

// testdata returns a file's absolute path. The Stat also tells "go test" that
// its cached result depends on the file.
func testdata(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("testdata", name))
	must(t, err)
	_, err = os.Stat(path)
	must(t, err)
	return path
}
