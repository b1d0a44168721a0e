package sasl

import (
	"errors"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/coordd/coordd/internal/sasl/digestmd5"
)

var loopback = netip.MustParseAddr("127.0.0.1")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

const sample = `// Who may connect
Client { other.Module optional user_nobody="x"; };
Server {
    org.apache.zookeeper.server.auth.DigestLoginModule REQUIRED /* two
    lines */ user_bob = "a//b;\"\\\t\101é"
    "user_carol@example" = plain
    user_super="listed";
};
`

func TestJAASFileAsPeopleSaveIt(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	must(t, err)
	want := map[string]string{"bob": "a//b;\"\\\tAé", "carol@example": "plain", "super": "replaced"}
	for name, text := range map[string]string{
		"clean":             sample,
		"Notepad":           "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"carriage returns":  strings.ReplaceAll(sample, "\n", "\r"),
		"UTF-16":            utf16,
		"no-break spaces":   strings.ReplaceAll(sample, " ", "\u00a0"),
		"a Latin-1 comment": sample + "// caf\xe9",
	} {
		s, err := Load(Options{File: write(t, text), SuperPassword: "replaced"})
		if err != nil || !maps.Equal(s.passwords, want) {
			t.Errorf("%s: got %v, %v", name, s, err)
		}
	}
}

func TestBadJAASFileIsExplainedWithoutItsPasswords(t *testing.T) {
	section := func(options string) string { return "Server {\n a.Module required\n " + options + "\n};\n" }
	kerberos := func(options string) string { return "Server { a.Krb5LoginModule required " + options + "; };" }
	keytab := writeKeytab(t, newKeytab(t, service, "hunter2"))
	keys, err := os.ReadFile(keytab)
	must(t, err)
	for text, want := range map[string]string{
		section(`user_a="hunter2"`):                                                   "line 4: expected an option, or ;",
		section(`user_a="hunter2;`):                                                   "line 3: expected a value",
		section(`user_a='hunter2';`):                                                  "line 3: expected a value",
		section(`user_a=“hunter2”;`):                                                  "line 3: expected a value",
		section(`user_a "hunter2";`):                                                  "line 3: expected =",
		section(`user_a="hunter2"; user_b="hunter2";`):                                "line 3: expected required",
		section("user_a=\"hunter2\xe9\";"):                                            "line 3: not UTF-8",
		section(`user_a="${hunter2}";`):                                               "Java property",
		section(`username="a" password="hunter2";`):                                   "neither",
		section(`user_a="hunter2"; /*`):                                               "line 3: expected a login module",
		section(`;`) + section(`;`):                                                   "line 5: a section of this name came earlier",
		`Server { a.Module required user_a="hunter2"; }`:                              "line 1: expected ;",
		kerberos(`useTicketCache=true`):                                               "needs the options keyTab",
		kerberos(`keyTab="/missing" principal=a`):                                     "no such file",
		kerberos(`keyTab="` + keytab + `" principal="a@B"`):                           `no key for "a@B"`,
		kerberos(`keyTab="` + write(t, string(keys[:len(keys)-9])) + `" principal=a`): "cut short",
	} {
		_, err := Load(Options{File: write(t, text)})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	if _, err := Load(Options{File: write(t, sample), Section: "server"}); !errors.Is(err, ErrNoSection) {
		t.Errorf("a missing section gave %v", err)
	}
}

func TestUserOfTheChosenSectionAuthenticates(t *testing.T) {
	s, err := Load(Options{File: write(t, sample), Section: "Client"})
	must(t, err)
	exchange := s.Begin(loopback)
	challenge, _, err := exchange.Step(nil)
	must(t, err)
	response, _, err := digestmd5.NewClient("nobody", "x").Step(challenge)
	must(t, err)
	if _, id, err := exchange.Step(response); id != "nobody" {
		t.Errorf("got %q, %v", id, err)
	}
}
