//go:build external

package security_test

import (
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func (s suite) testAuditLog(t *testing.T) {
	module := `org.apache.zookeeper.server.auth.DigestLoginModule required user_alice="secret"`
	m, secure := s.startSecure(t, s.files.path("server.pem"), s.files.path("trust.pem"),
		saslConfig(t, module, "audit.enable=true", "ssl.keyStore.password=")...)
	private := s.expectIdentity(t, s.files.login(secure, "admin"), "x509:CN=admin")

	for id, l := range map[string]login{
		daveID:       {address: m.Addr, digest: dave},
		"sasl:alice": {address: m.Addr, user: "alice", password: "secret"},
		bob:          s.files.login(secure, "bob"),
	} {
		user := regexp.QuoteMeta(strings.Split(id, ":")[1])
		for _, p := range s.probes {
			if !p.supports(l) {
				continue
			}
			// ZooKeeper lists the address among the users, and coordd names the schemes.
			recorded := func(path, result string) {
				m.WaitLog(`session=0x\w+\s+user=\S*\b` + user + `\b\S*\s+ip=127.0.0.1\s+operation=create\s+znode=` + path + `\s.*result=` + result)
			}
			path := "/" + rand.Text()
			expect(t, p, l, "create="+path, id)
			recorded(path, "success")
			expect(t, p, l, "create="+private+path, denied)
			recorded(private+path, "failure")
		}
	}
	hash := strings.Split(daveID, ":")[2]
	if slices.ContainsFunc([]string{dave, hash}, func(secret string) bool { return strings.Contains(m.Log(), secret) }) {
		t.Error("a credential is in the log")
	}
}
