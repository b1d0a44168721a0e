//go:build external

package security_test

import (
	"fmt"
	"strings"
	"testing"
)

func saslConfig(t *testing.T, module string, more ...string) []string {
	return append(more,
		"authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
		"java.security.auth.login.config="+write(t, "jaas.conf", "Server {\n"+module+";\n};\n"))
}

func (s suite) testDigestMD5(t *testing.T) {
	const secret = `s3 "cret\`
	module := fmt.Sprintf(`org.apache.zookeeper.server.auth.DigestLoginModule required
		user_alice=%[1]q user_bob=%[1]q user_super=%[1]q user_boss=%[1]q`, secret)
	m, secure := s.startSecure(t, s.files.path("server.p12"), s.files.path("trust.pem"), saslConfig(t, module, "superUser=boss")...)
	as := func(user string) login { return login{address: m.Addr, user: user, password: secret} }

	private := s.expectIdentity(t, as("alice"), "sasl:alice")
	s.expectRead(t, as("alice"), private, allowed)
	s.expectRead(t, as("bob"), private, denied)
	s.expectRead(t, login{address: m.Addr}, private, denied)
	s.expectRead(t, as("super"), private, allowed)

	// The user named super stands for every sasl id, and superUser for every id.
	private = s.expectIdentity(t, login{address: m.Addr, digest: dave}, daveID)
	s.expectRead(t, as("super"), private, denied)
	s.expectRead(t, as("boss"), private, allowed)

	both := s.files.login(secure, "bob")
	both.user, both.password = "alice", secret
	s.expectIdentity(t, both, "sasl:alice & "+bob)

	s.expectIdentity(t, as("nobody"), refused)
	s.expectIdentity(t, login{address: m.Addr, user: "alice", password: "wrong"}, refused)
	if strings.Contains(m.Log(), "cret") {
		t.Error("a password is in the log")
	}
}

func (s suite) kerberosConfig(t *testing.T, more ...string) []string {
	return saslConfig(t, fmt.Sprintf(`com.sun.security.auth.module.Krb5LoginModule required
		useKeyTab=true storeKey=true useTicketCache=false keyTab=%q principal=%q`, s.kdc.keytab(service), service), more...)
}

func (s suite) testKerberos(t *testing.T) {
	m := s.start(t, s.kerberosConfig(t, "sessionRequireClientSASLAuth=true")...)
	private := s.expectIdentity(t, s.kdc.login(m.Addr, "alice/web@OWN.TEST"), "sasl:alice/web@OWN.TEST")
	s.expectRead(t, s.kdc.login(m.Addr, "alice/web@OWN.TEST"), private, allowed)
	s.expectRead(t, s.kdc.login(m.Addr, "alice@OWN.TEST"), private, denied)

	s.expectRead(t, login{address: m.Addr}, "/", refused)
	s.expectRead(t, login{address: m.Addr, digest: dave}, "/", refused)
	s.expectRead(t, login{address: m.Addr, user: "alice", password: "any"}, "/", refused)
}

func (s suite) testShortNames(t *testing.T) {
	m := s.start(t, s.kerberosConfig(t, "kerberos.removeHostFromPrincipal=true", "kerberos.removeRealmFromPrincipal=true",
		"security.auth_to_local=RULE:[1:$1@$0](guest-.*@OTHER.TEST)s/guest-(.*)@.*/$1_guest/ DEFAULT")...)
	private := s.expectIdentity(t, s.kdc.login(m.Addr, "alice/web@OWN.TEST"), "sasl:alice")
	s.expectRead(t, s.kdc.login(m.Addr, "alice@OWN.TEST"), private, allowed)
	s.expectRead(t, s.kdc.login(m.Addr, "alice@OTHER.TEST"), private, denied)
	s.expectIdentity(t, s.kdc.login(m.Addr, "alice@OTHER.TEST"), "sasl:alice@OTHER.TEST")
	s.expectIdentity(t, s.kdc.login(m.Addr, "guest-bob@OTHER.TEST"), "sasl:bob_guest")
}
