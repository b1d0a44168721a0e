package zoocfg_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/coordd/coordd/internal/zoocfg"
	"github.com/coordd/coordd/server"
)

const (
	lone  = "dataDir=data\nclientPort=2181\n"
	three = "server.1=a:2888:3888\nserver.2=b:2888:3888\nserver.3=c:2888:3888\n"

	secret      = "c2VjcmV0LXNlY3JldC1zZWNyZXQ"
	superKey    = "DigestAuthenticationProvider.superDigest"
	superHash   = "xQJmxLMiHGwaqBvst5y6rkB6HQs="
	superDigest = "super:" + superHash
)

var threeMembers = []server.Member{
	{ID: 1, Address: "a:2888", ElectionPort: 3888}, {ID: 2, Address: "b:2888", ElectionPort: 3888}, {ID: 3, Address: "c:2888", ElectionPort: 3888},
}

// files maps relative paths to contents.
type files map[string]string

func (f files) write(t *testing.T) {
	t.Helper()
	for path, text := range f {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

// read returns the settings of a zoo.cfg in a fresh working directory, where
// myid is 2 unless others says otherwise.
func read(t *testing.T, cfg string, others files) (*zoocfg.Settings, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	files{"zoo.cfg": cfg, "data/myid": "2\n"}.write(t)
	others.write(t)
	return zoocfg.Read("zoo.cfg")
}

func resolve(t *testing.T, cfg string, others files) (zoocfg.Result, error) {
	t.Helper()
	s, err := read(t, cfg, others)
	if err != nil {
		return zoocfg.Result{}, err
	}
	return s.Resolve()
}

// loneConfig is what the file lone comes to.
func loneConfig() server.Config {
	return server.Config{
		Address: "0.0.0.0:2181", DataDir: "data", LogDir: "data",
		MinSessionTimeout: 6 * time.Second, MaxSessionTimeout: 60 * time.Second,
		Admin:           server.Admin{Address: "127.0.0.1:8080", Optional: true},
		MaxRequestBytes: server.DefaultMaxRequestBytes,
		MaxConnections:  server.DefaultMaxConnections, MaxSessions: server.DefaultMaxSessions, MaxWatches: server.DefaultMaxWatches,
		MaxTreeBytes: server.DefaultMaxTreeBytes, MaxBacklogBytes: server.DefaultMaxBacklogBytes, WatchHistoryBytes: server.DefaultWatchHistoryBytes,
		ContainerSweep: server.DefaultContainerSweep,
		SnapshotBytes:  server.DefaultSnapshotBytes,
	}
}

func wantConfig(t *testing.T, got zoocfg.Result, err error, want server.Config) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(got.Config, want) {
		t.Errorf("\n got %+v\nwant %+v", got.Config, want)
	}
	if len(got.Warnings) > 0 {
		t.Errorf("warnings: %q", got.Warnings)
	}
}

func wantMessage(t *testing.T, message string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(message, part) {
			t.Errorf("%q is not in: %s", part, message)
		}
	}
	for _, credential := range []string{secret[:10], superHash[:10]} {
		if strings.Contains(message, credential) {
			t.Errorf("a credential is in: %s", message)
		}
	}
}

func utf16(t *testing.T, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestFiles(t *testing.T) {
	type config = server.Config
	same := func(*config) {}
	ensemble := func(c *config) { c.ID, c.Members = 2, slices.Clone(threeMembers) }
	address := func(a string) func(*config) { return func(c *config) { c.Address = a } }
	dir := func(d string) func(*config) { return func(c *config) { c.DataDir, c.LogDir = d, d } }
	timeouts := func(low, high time.Duration) func(*config) {
		return func(c *config) { c.MinSessionTimeout, c.MaxSessionTimeout = low, high }
	}
	for _, tc := range []struct {
		name, cfg string
		others    files
		want      func(*config)
	}{
		{"least", lone, nil, same},
		{"usual keys", lone + "tickTime=2000\ninitLimit=10\nsyncLimit=5\n", nil, timeouts(4*time.Second, 40*time.Second)},
		{"bounds of -1", lone + "minSessionTimeout=-1\nmaxSessionTimeout=-1", nil, same},
		{"bounds", lone + "minSessionTimeout=0\nmaxSessionTimeout=900", nil, timeouts(time.Millisecond, 900*time.Millisecond)},
		{"byte-order mark", "\ufeff" + lone, nil, same},
		{"UTF-16", utf16(t, "dataDir=données\r\nclientPort=2181\r\n"), nil, dir("données")},
		{"Latin-1 comment", "# caf\xe9\n" + lone, nil, same},
		{"no-break spaces", "\u00a0\ndataDir\u00a0=data\u00a0\nclientPort=2181", nil, same},
		{"escaped path", lone + `dataDir=caf\u00e9`, nil, dir("café")},
		{"last duplicate", "clientPort=1\n" + lone, nil, same},
		{"empty value", lone + "tickTime=\nsecureClientPort=\n", nil, same},
		{"continued line with CRLF", lone + "4lw.commands.whitelist=ruok, \\\r\n  mntr\r\n", nil,
			func(c *config) { c.FourLetterWords = []string{"ruok", "mntr"} }},
		{"empty whitelist", lone + "4lw.commands.whitelist=", nil, func(c *config) { c.FourLetterWords = []string{} }},
		{"prefix", lone + "zookeeper.extendedTypesEnabled=FALSE", nil, func(c *config) { c.DisableTTL = true }},
		{"log directory", lone + "dataLogDir=wal", nil, func(c *config) { c.LogDir = "wal" }},
		{"connections", lone + "maxClientCnxns=60", nil, func(c *config) { c.MaxConnectionsPerIP = 60 }},
		{"limits", lone + "maxCnxns=1\nmaxSessions=2\nmaxWatches=3\nmaxTreeBytes=4\nmaxBacklogBytes=5", nil, func(c *config) {
			c.MaxConnections, c.MaxSessions, c.MaxWatches, c.MaxTreeBytes, c.MaxBacklogBytes = 1, 2, 3, 4, 5
		}},
		{"quotas", lone + "enforceQuota=true", nil, func(c *config) { c.EnforceQuota = true }},
		{"modes", lone + "reconfigEnabled=true\nreadonlymode.enabled=true", nil, func(c *config) { c.Reconfig, c.ReadOnlyMode = true, true }},
		{"admin server", lone + "admin.serverAddress=::\nadmin.serverPort=9\nadmin.commandURL=c/\nadmin.allowedHosts=a, b", nil,
			func(c *config) { c.Admin = server.Admin{Address: "[::]:9", Path: "/c", Hosts: []string{"a", "b"}} }},
		{"hexadecimal", lone + "jute.maxbuffer=0x400000", nil, func(c *config) { c.MaxRequestBytes = 4 << 20 }},
		{"sweep", lone + "znode.container.checkIntervalMs=100", nil, func(c *config) { c.ContainerSweep = time.Second / 10 }},
		{"small snapshots", lone + "snapSizeLimitInKb=8", nil, func(c *config) { c.SnapshotBytes = 8192 }},
		{"huge snapshots", lone + "snapSizeLimitInKb=9223372036854775807", nil, same},
		{"no snapshot limit", lone + "snapSizeLimitInKb=-1", nil, same},
		{"superuser", lone + superKey + "=" + superDigest, nil, func(c *config) { c.SuperDigest = superDigest }},
		{"secret", lone + "clusterSecretFile=clé", files{"clé": "\ufeff" + secret + " \r\n"},
			func(c *config) { c.ClusterSecret = secret }},
		{"harmless values", lone + "sslQuorum=False\nquorum.auth.enableSasl=false\nenforceQuota=false\nmaxCnxns=0\n" +
			"DigestAuthenticationProvider.digestAlg=SHA-1\nadmin.enableServer=false\nssl.keyStore.password=x\nskipACL=no", nil,
			func(c *config) { c.Admin = server.Admin{} }},

		{"client host", lone + "clientPortAddress=localhost", nil, address("localhost:2181")},
		{"client IPv6", lone + "clientPortAddress=::1", nil, address("[::1]:2181")},
		{"client IPv6 in brackets", lone + "clientPortAddress=[::1]", nil, address("[::1]:2181")},
		{"a lone server needs no myid", lone, files{"data/myid": "replace this text"}, same},
		{"one line is a lone server", "dataDir=data\nserver.1=localhost:2888:3888;2181", nil, func(c *config) { c.ID = 1 }},
		{"ensemble of one", lone + "standaloneEnabled=false\nserver.2=b:2888:3888", nil,
			func(c *config) { c.ID, c.Members = 2, threeMembers[1:2] }},
		{"ensemble", lone + three, nil, ensemble},
		{"myid from Windows", lone + three, files{"data/myid": "\ufeff2 \r\n"}, ensemble},
		{"myid from PowerShell", lone + three, files{"data/myid": utf16(t, "2\r\n")}, ensemble},
		{"dynamic file", lone + "dynamicConfigFile=zoo.cfg.dynamic.100000000", files{"zoo.cfg.dynamic.100000000": three}, ensemble},
		{"all IPs", lone + three + "quorumListenOnAllIPs=true", nil, func(c *config) { ensemble(c); c.PeerAddress = "0.0.0.0:2888" }},
		{"observer on IPv6", lone + three + "peerType=observer\nserver.2=[fe80::1%eth0]:2888:3888:OBSERVER;[::1]:2181", nil,
			func(c *config) {
				ensemble(c)
				c.Address = "[::1]:2181"
				c.Members[1] = server.Member{ID: 2, Address: "[fe80::1%eth0]:2888", Observer: true, ElectionPort: 3888, ClientAddress: c.Address}
			}},
		{"client port in the line", "dataDir=data\n" + three + "server.2=b:2888:participant; 2182", nil,
			func(c *config) {
				ensemble(c)
				c.Address, c.Members[1].ClientAddress, c.Members[1].ElectionPort = "0.0.0.0:2182", "0.0.0.0:2182", 0
			}},
		{"a line does not widen the client host", lone + three + "clientPortAddress=b\nserver.2=b:2888:3888;0.0.0.0:2181", nil,
			func(c *config) { ensemble(c); c.Address, c.Members[1].ClientAddress = "b:2181", "0.0.0.0:2181" }},
	} {
		t.Run(tc.name, func(t *testing.T) {
			want := loneConfig()
			tc.want(&want)
			got, err := resolve(t, tc.cfg, tc.others)
			wantConfig(t, got, err, want)
		})
	}
}

func TestWrongFiles(t *testing.T) {
	for _, tc := range []struct {
		cfg    string
		others files
		want   []string
	}{
		{"", nil, []string{`"zoo.cfg"`, "dataDir is not set"}},
		{"dataDir=data", nil, []string{`"zoo.cfg"`, "clientPort=2181"}},
		{lone + "=" + secret, nil, []string{`"zoo.cfg", line 3`, "key=value"}},
		{lone + `dataDir=C:\users`, nil, []string{"line 3", "backslash"}},
		{lone + `dataDir=C:\tmp`, nil, []string{`"dataDir"`, "backslash"}},
		{lone + "dataDir=caf\xe9", nil, []string{`"dataDir"`, "UTF-8"}},
		{lone + "tickTime=2s", nil, []string{`"zoo.cfg": key "tickTime": "2s"`, "digits"}},
		{lone + "tickTime=0\nclientPort=65536\njute.maxbuffer=99999999", nil, []string{"tickTime", "jute.maxbuffer", "16777216"}},
		{lone + "clientPort=65536", nil, []string{`"clientPort"`, "65535"}},
		{lone + "clientPort=${PORT}", nil, []string{`"${PORT}"`}},
		{lone + "clientPortAddress=a:2181", nil, []string{`"clientPortAddress"`, "port in clientPort"}},
		{lone + "maxSessionTimeout=5000", nil, []string{`"maxSessionTimeout"`, "6000 ms"}},
		{lone + "extendedTypesEnabled=yes", nil, []string{`"extendedTypesEnabled"`, "true or false"}},
		{lone + "peerType=witness", nil, []string{`"peerType"`, "participant or observer"}},
		{lone + superKey + "=super:" + secret, nil, []string{superKey, "openssl sha1"}},
		{lone + "clusterSecretFile=s", nil, []string{`"clusterSecretFile"`, `read "s"`}},
		{lone + "clusterSecretFile=s", files{"s": "\n"}, []string{`"clusterSecretFile"`, "shorter than 16"}},
		{lone + "clusterSecretFile=s", files{"s": secret + "\xff"}, []string{"not UTF-8", "base64"}},
		{lone + "secureClientPort=2281", nil, []string{"ssl.keyStore.location", "not set"}},
		{lone + three + "sslQuorum=true", nil, []string{"ssl.quorum.keyStore.location", "not set"}},
		{lone + "authProvider.1=com.example.Provider", nil, []string{`"authProvider.1": refused`}},
		{lone + "sessionRequireClientSASLAuth=true", nil, []string{`"sessionRequireClientSASLAuth"`, "java.security.auth.login.config"}},
		{lone + "enforce.auth.enabled=true", nil, []string{"enforce.auth.schemes"}},
		{lone + "enforce.auth.enabled=true\nenforce.auth.schemes=digest,x509", nil, []string{`"x509"`, "secureClientPort"}},
		{lone + "java.security.auth.login.config=j", nil, []string{`"java.security.auth.login.config"`}},
		{lone + "admin.forceHttps=true", nil, []string{"ssl.quorum.keyStore.location", "not set"}},
		{lone + "admin.forceHttp=true", nil, []string{"did you mean admin.forceHttps?"}},
		{lone + "clusterSecret=" + secret, nil, []string{"clusterSecretFile"}},

		{lone + "standaloneEnabled=false", nil, []string{`"standaloneEnabled"`, "add server lines"}},
		{lone + three + "dataDir=elsewhere", nil, []string{"myid", "--id"}},
		{lone + three, files{"data/myid": "two"}, []string{"myid", `"two"`}},
		{lone + three, files{"data/myid": "4"}, []string{"myid", "[1 2 3]", "server.4"}},
		{lone + three + "server.3=", nil, []string{`"server.3"`, "zk1:2888:3888"}},
		{lone + three + "server.3=::1:2888:3888", nil, []string{`"server.3"`, "[::1]"}},
		{lone + three + "server.3=c:2888:3888:obsrver", nil, []string{`"server.3"`, ":observer"}},
		{lone + three + "server.3=c d:2888", nil, []string{`"server.3"`, "malformed host"}},
		{lone + three + "server.3=c:0", nil, []string{`"server.3"`, "1 to 65535"}},
		{lone + three + "server.3=c:1:2|d:1:2", nil, []string{`"server.3"`, "one address"}},
		{lone + three + "server.3=a:2888", nil, []string{`"server.3"`, `"server.1"`}},
		{lone + three + "server.03=d:2888", nil, []string{`"server.3"`, `"server.03"`}},
		{lone + three + "server.x=d:2888", nil, []string{`"server.x"`, "not a number"}},
		{lone + "server.2=b:2888:observer", nil, []string{"every member is an observer"}},
		{lone + three + "server.2=b:2888;2182", nil, []string{`"clientPort"`, `"server.2"`}},
		{lone + three + "clientPortAddress=10.0.0.1\nserver.2=b:2888;10.0.0.2:2181", nil, []string{`"clientPortAddress"`, `"server.2"`}},
		{lone + "dynamicConfigFile=d", nil, []string{`"dynamicConfigFile"`, `read "d"`}},
		{lone + "dynamicConfigFile=d", files{"d": ""}, []string{"lists no members"}},
		{lone + three + "dynamicConfigFile=d", files{"d": three}, []string{`"server.1"`, `move the line to "d"`}},
		{lone + "dynamicConfigFile=d", files{"d": three + "version=1"}, []string{`"d": key "version"`}},
		{lone + "dynamicConfigFile=d", files{"d": three + "weight.1=2"}, []string{`"d": key "weight.1": refused`}},
	} {
		t.Run(strings.Join(tc.want, " "), func(t *testing.T) {
			_, err := resolve(t, tc.cfg, tc.others)
			if err == nil {
				t.Fatalf("accepted:\n%s", tc.cfg)
			}
			wantMessage(t, err.Error(), tc.want...)
		})
	}
}

func TestRefusedKeysAreAllNamed(t *testing.T) {
	lines := strings.Fields(`portUnification=true quorum.auth.enableSasl=true
		group.1=1:2 weight.1=1 oraclePath=x letAnySaslUserDoX=x
		DigestAuthenticationProvider.digestAlg=SHA3-256 DigestAuthenticationProvider.enabled=false`)
	for _, prefix := range []string{"\n", "\nzookeeper."} {
		_, err := resolve(t, lone+prefix+strings.Join(lines, prefix), nil)
		if err == nil {
			t.Fatal("accepted")
		}
		for _, line := range lines {
			key, _, _ := strings.Cut(line, "=")
			wantMessage(t, err.Error(), `key "`+key+`": refused`)
		}
	}
}

func TestDangerousMisspellings(t *testing.T) {
	for written, meant := range map[string]string{
		"datadir": "dataDir", "DATA_LOG_DIR": "dataLogDir", "clientPortAdress": "clientPortAddress",
		"sever.1": "server.*", "server1": "server.*", "Server.1": "server.*", "sevrer.1": "server.*",
		"ssl.quorum": "sslQuorum", "secureClientPrt": "secureClientPort", "enforce.auth.enable": "enforce.auth.enabled",
		"quorum.auht.enableSasl": "quorum.auth.*", "4lw.command.whitelist": "4lw.commands.whitelist",
	} {
		t.Run(written, func(t *testing.T) {
			_, err := resolve(t, lone+written+"=true", nil)
			if err == nil {
				t.Fatal("accepted")
			}
			wantMessage(t, err.Error(), written, "did you mean "+meant+"?")
		})
	}
}

func TestWarnings(t *testing.T) {
	for line, want := range map[string]string{
		"tikcTime=2000":                    "did you mean tickTime?",
		"autopurge.purgeIntervall=1":       "did you mean autopurge.purgeInterval?",
		"superDigest=" + superDigest:       "did you mean " + superKey + "?",
		"owner=" + secret:                  `key "owner": unknown; correct or remove it`,
		"serverId=1":                       `key "serverId": unknown`,
		secret:                             "sets nothing",
		"a\x1b[2J=1":                       `"a\x1b[2J"`,
		"forceSync=no":                     "ignored, because",
		"enforce.auth.schemes=digest":      "enforce.auth.enabled",
		"skipACL=true":                     "leaves ACL checks on",
		"skipACL=yes":                      "ACLs are not checked",
		"peerType=observer":                "overruled",
		"dataLogDir=wal # the fast disk":   "taken literally",
		"dataLogDir=${HOME}/wal":           "taken literally",
		"4lw.commands.whitelist=ruok mntr": "commas",
	} {
		t.Run(want, func(t *testing.T) {
			got, err := resolve(t, lone+line, nil)
			if err != nil || len(got.Warnings) != 1 {
				t.Fatalf("warnings %q, error %v; want one warning", got.Warnings, err)
			}
			wantMessage(t, got.Warnings[0], `"zoo.cfg"`, want)
			if got.Config.SkipACL != (line == "skipACL=yes") {
				t.Errorf("SkipACL is %v", got.Config.SkipACL)
			}
		})
	}
}

func TestWithoutFile(t *testing.T) {
	var s zoocfg.Settings
	want := loneConfig()
	want.Address, want.DataDir, want.LogDir = server.DefaultAddress, server.DefaultDataDir, server.DefaultDataDir
	want.Admin = server.Admin{}
	want.MinSessionTimeout, want.MaxSessionTimeout = server.DefaultMinSessionTimeout, server.DefaultMaxSessionTimeout
	got, err := s.Resolve()
	wantConfig(t, got, err, want)

	// A port alone stays on loopback, and one bound pulls the other along.
	if err := errors.Join(s.Set("flag", "clientPort", "2182"), s.Set("flag", "maxSessionTimeout", "1000")); err != nil {
		t.Fatal(err)
	}
	want.Address, want.MinSessionTimeout, want.MaxSessionTimeout = "127.0.0.1:2182", time.Second, time.Second
	got, err = s.Resolve()
	wantConfig(t, got, err, want)
}

func TestOverridesBeatTheFile(t *testing.T) {
	s, err := read(t, lone+"secureClientPort=2281\nclusterSecretFile=gone\ndynamicConfigFile=d",
		files{"d": three + "server.3=c:2888;10.0.0.3:2181"})
	if err != nil {
		t.Fatal(err)
	}
	s.SetDataDir("flag", "other")
	if err := errors.Join(
		s.Set("flag", "secureClientPort", ""), s.Set("flag", "server.1", "z:1"),
		s.SetID("flag", "3"), s.SetListen("flag", ":9"), s.SetSecret("variable", secret+"\n"),
	); err != nil {
		t.Fatal(err)
	}
	want := loneConfig()
	want.Address, want.DataDir, want.LogDir, want.ID, want.ClusterSecret = "0.0.0.0:9", "other", "other", 3, secret
	want.Members = append([]server.Member{{ID: 1, Address: "z:1"}}, threeMembers[1:]...)
	want.Members[2].ElectionPort, want.Members[2].ClientAddress = 0, "10.0.0.3:2181"
	got, err := s.Resolve()
	wantConfig(t, got, err, want)

	if err := s.SetMembers("flag", []string{"server.3=y:1;[::1]:8"}); err != nil {
		t.Fatal(err)
	}
	want.Address, want.Members = "[::1]:8", []server.Member{{ID: 3, Address: "y:1", ClientAddress: "[::1]:8"}}
	got, err = s.Resolve()
	wantConfig(t, got, err, want)
}
