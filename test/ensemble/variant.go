package ensemble

import (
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

// An Edit replaces the one occurrence of Old in a source file.
type Edit struct {
	// File is absolute, or relative to the root of the module.
	File, Old, New string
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
		file := edit.File
		if !filepath.IsAbs(file) {
			file = filepath.Join(root, file)
		}
		if _, read := sources[file]; !read {
			text, err := os.ReadFile(file)
			must(t, err)
			sources[file] = string(text)
		}
		if count := strings.Count(sources[file], edit.Old); count != 1 {
			t.Fatalf("an edit must be brought up to date: %s has this text %d times, not once:\n%s", edit.File, count, edit.Old)
		}
		sources[file] = strings.Replace(sources[file], edit.Old, edit.New, 1)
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
