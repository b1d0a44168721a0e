package cli_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/cli"
	"github.com/coordd/coordd/server"
)

const (
	secret    = "c2VjcmV0LXNlY3JldC1zZWNyZXQ"
	superHash = "xQJmxLMiHGwaqBvst5y6rkB6HQs="
)

type environment map[string]string

func (e environment) get(name string) string { return e[name] }

// run carries out a command that ends by itself, and fails the test if it
// shows a credential.
func run(t *testing.T, env environment, line string) (stdout, stderr string, err error) {
	t.Helper()
	var out, log strings.Builder
	err = cli.Run(t.Context(), cli.Process{Args: strings.Fields(line), Getenv: env.get, Stdout: &out, Stderr: &log})
	shown := out.String() + log.String()
	if err != nil {
		shown += err.Error()
	}
	if strings.Contains(shown, secret[:10]) || strings.Contains(shown, superHash[:10]) {
		t.Errorf("%s showed a credential:\n%s", line, shown)
	}
	return out.String(), log.String(), err
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// wantText disregards the width of white space.
func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func TestVersion(t *testing.T) {
	if out, _, err := run(t, nil, "--version"); err != nil || out != "coordd "+server.Version+"\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestCheckShowsDefaultsAndTouchesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	out, log, err := run(t, nil, "serve --check")
	if err != nil || log != "" {
		t.Fatalf("log %q, error %v", log, err)
	}
	wantText(t, out, "client address 127.0.0.1:2181", `data directory "coordd-data"`, "a lone server", "4s to 1m0s")
	if entries, err := os.ReadDir("."); err != nil || len(entries) > 0 {
		t.Errorf("left %v, %v", entries, err)
	}
}

func TestFlagsBeatEnvironmentBeatsFile(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "zoo.cfg", "dataDir=file\ndataLogDir=file\nclientPort=1\nmaxClientCnxns=1\njute.maxbuffer=1\n"+
		"server.8=x:1\nserver.9=y:1\nclusterSecretFile=missing\ninitLimit=10\n"+
		"DigestAuthenticationProvider.superDigest=super:"+superHash)
	writeFile(t, "secret", secret+"\n")
	env := environment{
		"COORDD_CONFIG": "zoo.cfg", "COORDD_DATA_DIR": "env", "COORDD_LISTEN": ":2", "COORDD_ID": "2",
		"COORDD_MEMBERS": "server.1=a:2888:3888 2=b:2888,3=c:2888:observer", "COORDD_CLUSTER_SECRET": secret,
		"COORDD_SET": "maxClientCnxns=2 jute.maxbuffer=2",
	}
	out, _, err := run(t, env, "serve --check")
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, out, "address 0.0.0.0:2 ", `data directory "env"`, `log directory "file"`, "per IP 2",
		"member 1 a:2888 voter member 2 b:2888 voter (this member, listening on b:2888) member 3 c:2888 observer cluster secret set",
		"superuser set", `ignored keys "initLimit"`)

	env["COORDD_ID"], env["COORDD_CLUSTER_SECRET"] = "replaced", "short"
	out, _, err = run(t, env, "serve --check --data-dir flag --listen [::1]:3 --id 5 --member 4=d:1,5=e:1 --member 6=f:1 "+
		"--cluster-secret-file secret --set maxClientCnxns=3 --set 4lw.commands.whitelist=ruok,mntr")
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, out, "address [::1]:3 ", `data directory "flag"`, "per IP 3", "limit 2 bytes", "words mntr ruok srvr",
		`"file" member 4 d:1 voter member 5 e:1 voter (this member, listening on e:1) member 6 f:1 voter cluster secret set`)
}

func TestWarningsGoToTheLog(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "zoo.cfg", "dataDir=data\nclientPort=2181\ntikTime=2000\n")
	_, log, err := run(t, environment{"COORDD_LOG_FORMAT": "json"}, "serve --check --config zoo.cfg")
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, log, `"level":"WARN"`, "did you mean tickTime?")
	if _, log, err = run(t, nil, "serve --check --config zoo.cfg --log-level error"); err != nil || log != "" {
		t.Errorf("log %q, error %v; want neither", log, err)
	}
}

func TestErrors(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, tc := range []struct {
		line  string
		env   environment
		usage bool
		want  string
	}{
		{"serv", nil, true, "Did you mean this? serve"},
		{"serve --check zoo.cfg", nil, true, "--config"},
		{"serve --check --cluster-secret=" + secret, nil, true, "unknown flag"},
		{"serve --check --data-dir=", nil, true, "--data-dir is empty"},
		{"serve --check --member=", nil, true, "--member is empty"},
		{"serve --check --member ,", nil, true, "lists no members"},
		{"serve --check --member a:2888", nil, true, "no member id"},
		{"serve --check --member 1=a", nil, true, "is not host:port"},
		{"serve --check --member 1=a:1,1=b:1", nil, true, "listed twice"},
		{"serve --check --listen 2181", nil, true, `--listen: "2181"`},
		{"serve --check --set tikTime=1", nil, true, "did you mean tickTime?"},
		{"serve --check --set owner=" + secret, nil, true, `--set: key "owner": unknown`},
		{"serve --check --set super:" + superHash, nil, true, "entry 1 is not key=value"},
		{"serve --check --log-level loud", nil, true, "debug, info"},
		{"serve --check --log-format xml", nil, true, "text or json"},
		{"bootstrap", environment{"COORDD_ID": "one"}, true, `COORDD_ID: "one"`},
		{"serve --check", environment{"COORDD_CLUSTER_SECRET": secret[:12]}, true, "shorter than 16"},
		{"serve --check", environment{"COORDD_CLUSTER_SECRET": secret, "COORDD_CLUSTER_SECRET_FILE": "s"}, true, "both set"},
		{"serve --check --config missing", nil, false, `read "missing"`},
		{"serve --check --set sslQuorum=true", nil, false, `--set: key "sslQuorum": refused`},
		{"serve --check --member 1=a:1 --id 2", nil, false, "--id: id 2 is not among"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			out, _, err := run(t, tc.env, tc.line)
			if err == nil || out != "" {
				t.Fatalf("output %q, error %v; want only an error", out, err)
			}
			wantText(t, err.Error(), tc.want)
			if usage := errors.As(err, new(cli.UsageError)); usage != tc.usage {
				t.Errorf("usage error: %v, want %v", usage, tc.usage)
			}
		})
	}
}
