package ensemble

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A Variant is a build of coordd that differs from the product. The source
// tree is left as it is.
type Variant struct {
	Tags  []string
	Edits []Edit
}

// An Edit replaces the one occurrence of Old in some source files.
type Edit struct {
	// Files is a glob, absolute or relative to the root of the module.
	Files, Old, New string
}

// Build returns the path of a command that lasts until the test ends.
func (v Variant) Build(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	must(t, err)
	dir, replacements := t.TempDir(), map[string]string{}
	for file, text := range v.Sources(t) {
		replacements[file] = filepath.Join(dir, fmt.Sprint(len(replacements), ".go"))
		must(t, os.WriteFile(replacements[file], []byte(text), 0o600))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replacements})
	must(t, err)
	binary, overlayFile, pkg := filepath.Join(dir, "coordd"), filepath.Join(dir, "overlay.json"), filepath.Join(root, "cmd", "coordd")
	must(t, os.WriteFile(overlayFile, overlay, 0o600))
	_, err = goCommand(append(buildArgs(binary, strings.Join(v.Tags, ",")), "-overlay", overlayFile, pkg)...)
	must(t, err)
	must(t, dependOnSources(root, pkg))
	return binary
}

// Sources returns the edited files by their paths. The test fails if an edit no
// longer applies.
func (v Variant) Sources(t testing.TB) map[string]string {
	t.Helper()
	root, err := moduleRoot()
	must(t, err)
	sources := map[string]string{}
	for _, edit := range v.Edits {
		pattern := edit.Files
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(root, pattern)
		}
		files, err := filepath.Glob(pattern)
		must(t, err)
		found := 0
		for _, file := range files {
			original, err := os.ReadFile(file)
			must(t, err)
			if text := cmp.Or(sources[file], string(original)); strings.Contains(text, edit.Old) && !strings.HasSuffix(file, "_test.go") {
				found += strings.Count(text, edit.Old)
				sources[file] = strings.Replace(text, edit.Old, edit.New, 1)
			}
		}
		if found != 1 {
			t.Fatalf("an edit must be brought up to date: this text is in %s %d times, not once:\n%s", edit.Files, found, edit.Old)
		}
	}
	return sources
}

// StandardSource returns the path of a file of the standard library.
func StandardSource(t testing.TB, file string) string {
	t.Helper()
	root, err := goCommand("env", "GOROOT")
	must(t, err)
	return filepath.Join(root, "src", file)
}
