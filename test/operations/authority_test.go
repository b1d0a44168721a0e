package operations_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/keystore/certtest"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/znode"
)

func fileWith(t *testing.T, contents string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, []byte(contents), 0o600))
	return file
}

func TestTheSuperuserNeedsNoSecret(t *testing.T) {
	t.Parallel()
	root, secure := certtest.SelfSigned(t, "root"), ensemble.ReserveAddr(t)
	_, port, _ := net.SplitHostPort(secure)
	jaas := fileWith(t, `Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_boss="sesame" user_clerk="sesame"; };`)
	m := ensemble.Coordd(t, 1, ensemble.Config(
		"skipACL=yes", // It makes nobody the superuser.
		"DigestAuthenticationProvider.superDigest="+znode.Digest("root:sesame").ID,
		"superUser=boss", "java.security.auth.login.config="+jaas,
		"X509AuthenticationProvider.superUser=CN=boss", "secureClientPortAddress=127.0.0.1", "secureClientPort="+port,
		"ssl.keyStore.location="+root.Issue("member", "127.0.0.1").KeyStoreFile(), "ssl.trustStore.location="+root.TrustStoreFile())).Members[0]

	right, wrong := fileWith(t, "sesame\n"), fileWith(t, "barley\n")
	user := func(name, password string, more ...string) []string {
		return append(more, "--server", m.Addr, "--user", name, "--password-file", password)
	}
	holder := func(name string) []string {
		return []string{"--server", secure, "--tls-ca", root.TrustStoreFile(), "--tls-cert", root.Issue(name).KeyStoreFile()}
	}
	backup := func(login []string) []string {
		return append([]string{"backup", filepath.Join(t.TempDir(), "backup")}, login...)
	}
	add := []string{"member", "add", line(m)}
	for _, login := range [][]string{
		user("root", wrong), user("clerk", right), user("boss", right), user("boss", wrong, "--sasl"), user("clerk", right, "--sasl"), holder("clerk"),
	} {
		refused(t, "neither the superuser's credentials nor", backup(login)...)
		refused(t, "neither the superuser's credentials nor", append(add, login...)...)
	}
	for _, login := range [][]string{user("root", right), user("boss", right, "--sasl"), holder("boss")} {
		wantText(t, coordd(t, backup(login)...), "4 znodes")
		wantText(t, coordd(t, append(add, login...)...), m.PeerAddr+" voter")
	}
	m.WaitLog(`sent a backup.* user="?[^ ]*root`)
	if log := m.Log(); strings.Contains(log, "sesame") || strings.Contains(log, "barley") {
		t.Errorf("a password is in the log:\n%s", log)
	}
}

func TestCommandsNeedNothingThatOnlyAMemberHas(t *testing.T) {
	t.Parallel()
	const secret = "the secret of this ensemble"
	m := ensemble.Coordd(t, 1, ensemble.Config("clusterSecretFile="+fileWith(t, secret))).Members[0]
	_, port, _ := net.SplitHostPort(m.Addr)
	_, unused, _ := net.SplitHostPort(ensemble.ReserveAddr(t))
	const members = "COORDD_MEMBERS=1=127.0.0.1:2881,2=127.0.0.1:2882"
	absent := filepath.Join(t.TempDir(), "absent")
	// It has no dataDir or myid, and names files that only the members have.
	shared := fileWith(t, fmt.Sprintf("server.1=127.0.0.1:2881:3881;%s\nserver.2=127.0.0.1:2882:3882;%s\n"+
		"clusterSecretFile=%[3]s\nsslQuorum=true\nssl.quorum.keyStore.location=%[3]s\njava.security.auth.login.config=%[3]s\n", unused, port, absent))

	for _, env := range [][]string{
		{members, "COORDD_SERVER=" + m.Addr},
		{members, "COORDD_LISTEN=:" + port},
		{"COORDD_CONFIG=" + shared},
		{"COORDD_CONFIG=" + shared, "COORDD_ID=2"},
	} {
		for _, args := range [][]string{{"status"}, {"member", "list"}, {"backup", "monday.backup"}} {
			if args[0] == "backup" {
				env = append(env, "COORDD_CLUSTER_SECRET="+secret)
			}
			if code := commandWith(t, env, args...).Wait(); code != 0 {
				t.Errorf("%v with %v: exit code %d", args, env, code)
			}
		}
	}
	refused(t, "id 3 is not among the members", "status", "--config", shared, "--id", "3")
	refused(t, absent, "backup", "monday.backup", "--config", shared)
}
