//go:build external

package security_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
)

const (
	ownRealm   = "OWN.TEST"
	otherRealm = "OTHER.TEST" // trusted by ownRealm
	service    = "zookeeper/localhost@" + ownRealm
)

// krb5conf keeps everything on loopback, and makes DNS needless.
const krb5conf = `[libdefaults]
default_realm = OWN.TEST
dns_lookup_kdc = false
dns_lookup_realm = false
dns_uri_lookup = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1
[domain_realm]
localhost = OWN.TEST
[kdcdefaults]
kdc_listen = ""
kdc_tcp_listen = %[1]s
[logging]
kdc = STDERR
[dbmodules]
db_module_dir = %[2]s
[realms]
`

const realmConf = `%[1]s = {
kdc = %[2]s
database_name = %[3]s/%[1]s.db
key_stash_file = %[3]s/%[1]s.stash
}
`

// A kdc is MIT Kerberos, serving both realms.
type kdc struct{ dir, config string }

func startKDC(t *testing.T) kdc {
	root, err := filepath.Abs("../../.cache/kerberos/usr")
	must(t, err)
	program := func(name string) string { return ensemble.Require(t, filepath.Join(root, "sbin", name)) }
	create, admin, serve := program("kdb5_util"), program("kadmin.local"), program("krb5kdc")
	modules, err := filepath.Glob(filepath.Join(root, "lib/*/krb5/plugins/kdb"))
	must(t, err)

	k, address := kdc{dir: t.TempDir()}, ensemble.ReserveAddr(t)
	k.config = filepath.Join(k.dir, "krb5.conf")
	config := fmt.Sprintf(krb5conf, address, modules[0]) +
		fmt.Sprintf(realmConf, ownRealm, address, k.dir) + fmt.Sprintf(realmConf, otherRealm, address, k.dir)
	must(t, os.WriteFile(k.config, []byte(config), 0o600))
	env := []string{"env", "KRB5_CONFIG=" + k.config, "KRB5_KDC_PROFILE=" + k.config, "KRB5RCACHETYPE=none"}

	for realm, principals := range map[string][]string{
		ownRealm:   {service, "alice@" + ownRealm, "alice/web@" + ownRealm, "bob@" + ownRealm},
		otherRealm: {"alice@" + otherRealm, "guest-bob@" + otherRealm},
	} {
		run(t, append(env, create, "-r", realm, "-P", "master", "create", "-s")...)
		manage := func(args ...string) { run(t, slices.Concat(env, []string{admin, "-r", realm, "-p", "root"}, args)...) }
		manage("addprinc", "-pw", "trust", "krbtgt/"+ownRealm+"@"+otherRealm)
		for _, principal := range principals {
			manage("addprinc", "-nokey", principal)
			manage("ktadd", "-k", k.keytab(principal), principal)
		}
	}

	process := ensemble.NewProcess(t, "KDC", append(env, serve, "-n", "-r", ownRealm, "-r", otherRealm)...)
	process.Start()
	process.WaitUntil("listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return k
}

func (k kdc) keytab(principal string) string {
	return filepath.Join(k.dir, strings.ReplaceAll(principal, "/", "_")+".keytab")
}

func (k kdc) login(address, principal string) login {
	return login{address: address, principal: principal, keytab: k.keytab(principal), krb5conf: k.config}
}
