package recipes_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/coordd/coordd/server/servertest"
)

func TestReadmeExampleRunsInAModuleOfItsOwn(t *testing.T) {
	checkout, module := must(filepath.Abs("..")), t.TempDir()
	program := regexp.MustCompile("(?s)```go\n(package main.*?)```").FindSubmatch(must(os.ReadFile("../README.md")))[1]
	address := servertest.New(t, servertest.Options{}).Addr(0)
	for name, text := range map[string]string{
		"main.go": strings.Replace(string(program), "127.0.0.1:2181", address, 1),
		"go.sum":  string(must(os.ReadFile("../go.sum"))),
		"go.mod":  "module example\nrequire github.com/coordd/coordd v0.0.0\nreplace github.com/coordd/coordd => " + checkout,
	} {
		check(os.WriteFile(filepath.Join(module, name), []byte(text), 0o600))
	}
	goTool := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = module, append(os.Environ(), "GOFLAGS=-mod=mod", "GOWORK=off")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("go %v: %v\n%s", args, err, out)
		}
		return string(out)
	}
	if packages := goTool("list", "-deps", "."); regexp.MustCompile(`raft|bolt|coordd/server|krb5`).MatchString(packages) {
		t.Errorf("it links the server's packages:\n%s", packages)
	}
	if !strings.Contains(string(must(os.ReadFile(filepath.Join(module, "main.go")))), address) {
		t.Fatal("the example no longer names the default address, and so would not use the test's server")
	}
	if out := goTool("run", "."); !regexp.MustCompile(`only one of us is here, with token [1-9]`).MatchString(out) {
		t.Errorf("it printed %q", out)
	}
}
