// Package dist_test checks the files that ship beside the binary.
package dist_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/cli"
)

// install returns a shipped file with its absolute paths moved under root.
func install(t *testing.T, root, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer("/etc/coordd", root, "/var/lib/coordd", filepath.Join(root, "data")).Replace(string(text))
}

func TestTheUnitsCommandAcceptsTheExampleForEachMember(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{"zoo.cfg": install(t, root, "zoo.cfg"), "cluster.secret": "0123456789abcdef\n"} {
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	command := regexp.MustCompile(`(?m)^ExecStart=\S+/coordd (.*)$`).FindStringSubmatch(install(t, root, "coordd.service"))
	if command == nil {
		t.Fatal("the unit does not start coordd")
	}
	for _, id := range []string{"1", "2", "3"} {
		var out, log strings.Builder
		environment := map[string]string{"COORDD_ID": id}
		err := cli.Run(t.Context(), cli.Process{
			Args: strings.Fields(command[1] + " --check"), Getenv: func(name string) string { return environment[name] }, Stdout: &out, Stderr: &log,
		})
		if err != nil || log.Len() > 0 || strings.Contains(out.String(), "ignored") {
			t.Fatalf("member %s: error %v, log %q, settings:\n%s", id, err, &log, &out)
		}
		for _, want := range []string{
			fmt.Sprintf(`member %s +coordd%[1]s.example.com:2888 voter \(this member`, id), `cluster secret +set`, `admin server +127.0.0.1:8080\n`,
		} {
			if !regexp.MustCompile(want).MatchString(out.String()) {
				t.Errorf("member %s: nothing matches %q in:\n%s", id, want, &out)
			}
		}
	}
}
