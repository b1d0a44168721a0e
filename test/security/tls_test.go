//go:build external

package security_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/ensemble/zktest"
)

const (
	alice = `x509:1.2.840.113549.1.9.1=#1603614062,CN=Alïce: \#1,OU=a+UID=7,O=Acme\, Inc.,DC=org`
	bob   = "x509:CN=bob"
	netty = "serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory"
)

// certificates is the directory that testdata/certificates.sh has filled.
type certificates string

func makeCertificates(t *testing.T) certificates {
	dir := t.TempDir()
	run(t, "bash", testdata(t, "certificates.sh"), dir)
	return certificates(dir)
}

func (c certificates) path(name string) string { return filepath.Join(string(c), name) }

// login trusts the first authority, and presents the user's certificate, if one is named.
func (c certificates) login(address, user string) login {
	l := login{address: address, trust: c.path("trust.pem")}
	if user != "" {
		l.key = c.path(user + ".pem")
	}
	return l
}

func (l login) tlsConfig(t *testing.T) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM([]byte(read(t, l.trust)))
	if l.key != "" {
		pair, err := tls.LoadX509KeyPair(l.key, l.key)
		must(t, err)
		// Certificates would hold back one that the server is going to refuse.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config
}

// answers reports whether a four-letter word gets through over TLS.
func answers(t *testing.T, l login) bool {
	conn, err := tls.Dial("tcp", l.address, l.tlsConfig(t))
	if err != nil {
		return false
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "ruok") // A failure shows in the reply.
	reply, _ := io.ReadAll(conn)
	return string(reply) == "imok"
}

func stores(prefix, keyStore, trustStore string) []string {
	return []string{
		prefix + "keyStore.location=" + keyStore, prefix + "keyStore.password=changeit",
		prefix + "trustStore.location=" + trustStore, prefix + "trustStore.password=changeit",
	}
}

// startSecure starts a lone server with a secure port, and returns that too.
func (s suite) startSecure(t *testing.T, keyStore, trustStore string, config ...string) (*ensemble.Member, string) {
	secure := ensemble.ReserveAddr(t)
	host, port, err := net.SplitHostPort(secure)
	must(t, err)
	ports := []string{netty, "secureClientPortAddress=" + host, "secureClientPort=" + port}
	m := s.start(t, slices.Concat(ports, stores("ssl.", keyStore, trustStore), config)...)
	m.WaitUntil("opens its secure port", func() bool {
		conn, err := net.Dial("tcp", secure)
		return err == nil && conn.Close() == nil
	})
	return m, secure
}

func (s suite) testClientCertificates(t *testing.T) {
	m, secure := s.startSecure(t, s.files.path("server.jks"), s.files.path("trust.jks"), "X509AuthenticationProvider.superUser=CN=admin")
	private := s.expectIdentity(t, s.files.login(secure, "alice"), alice)
	s.expectRead(t, s.files.login(secure, "alice"), private, allowed)
	s.expectRead(t, s.files.login(secure, "admin"), private, allowed)
	s.expectRead(t, s.files.login(secure, "bob"), private, denied)
	s.expectRead(t, login{address: m.Addr}, private, denied)

	s.expectIdentity(t, s.files.login(secure, ""), refused)
	s.expectIdentity(t, s.files.login(secure, "stranger"), refused)
	s.expectIdentity(t, login{address: secure}, refused)
}

func (s suite) testPortUnification(t *testing.T) {
	m := s.start(t, append(stores("ssl.", s.files.path("server.p12"), s.files.path("trust.p12")),
		netty, "client.portUnification=true", "ssl.clientAuth=want", "ssl.enabledProtocols=TLSv1.2",
		"authProvider.x509=org.apache.zookeeper.server.auth.X509AuthenticationProvider",
		"ssl.keyStore.password=overridden", "ssl.keyStore.passwordPath="+s.files.path("password"))...)
	s.expectIdentity(t, s.files.login(m.Addr, "bob"), bob)
	s.expectIdentity(t, s.files.login(m.Addr, ""), anonymous)
	s.expectIdentity(t, login{address: m.Addr}, anonymous)
	s.expectIdentity(t, s.files.login(m.Addr, "stranger"), refused)
}

func (s suite) testReload(t *testing.T) {
	keyStore := write(t, "key.pem", read(t, s.files.path("server-3des.pem")))
	trustStore := write(t, "trust.pem", read(t, s.files.path("trust.pem")))
	m, secure := s.startSecure(t, keyStore, trustStore, "client.certReload=true")
	old, fresh := s.files.login(secure, "bob"), s.files.login(secure, "carol")
	fresh.trust = s.files.path("trust2.pem")
	s.expectIdentity(t, old, bob)

	key := read(t, s.files.path("server2-3des.pem"))
	must(t, os.WriteFile(keyStore, []byte(key[:len(key)/2]), 0o600))
	if !s.zooKeeper && !answers(t, old) {
		t.Error("a half-written key store shut the port")
	}
	must(t, os.WriteFile(keyStore, []byte(key), 0o600))
	must(t, os.WriteFile(trustStore, []byte(read(t, fresh.trust)), 0o600))
	m.WaitUntil("uses the new files", func() bool { return answers(t, fresh) })
	s.expectIdentity(t, fresh, "x509:CN=carol")
	old.trust = fresh.trust
	s.expectIdentity(t, old, refused)

	if !s.zooKeeper { // On Java 17 it cannot read what OpenSSL writes by default.
		must(t, os.WriteFile(keyStore, []byte(read(t, s.files.path("server-aes.pem"))), 0o600))
		if !answers(t, s.files.login(secure, "carol")) {
			t.Error("a key encrypted with AES was not taken up")
		}
	}
}

func (s suite) testQuorum(t *testing.T) {
	e := s.prepare(t, 2, append(stores("ssl.quorum.", s.files.path("member.jks"), s.files.path("members.jks")),
		"sslQuorum=true", "fips-mode=false")...) // In FIPS mode ZooKeeper checks no host names.
	e.Start()
	zktest.Connect(t, e.Members[0].Addr).MustCreate("/shared", "over TLS", 0)
	if data, _ := zktest.Connect(t, e.Members[1].Addr).MustGet("/shared"); data != "over TLS" {
		t.Errorf("the second member has %q", data)
	}

	// The server's certificate is for the right host, but the members do not trust it.
	for user, trusted := range map[string]bool{"member": true, "server": false, "": false} {
		config := s.files.login("", user).tlsConfig(t)
		config.InsecureSkipVerify = true     // Only the member's verdict matters,
		config.MaxVersion = tls.VersionTLS12 // and in this version the handshake includes it.
		conn, err := tls.Dial("tcp", e.Leader().PeerAddr, config)
		if err == nil {
			conn.Close()
		}
		if (err == nil) != trusted {
			t.Errorf("a handshake on the peer port as %q gave %v", user, err)
		}
	}
}
