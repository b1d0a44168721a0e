package zoocfg

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The manual has a section for each treatment, which must name its keys.
func TestManualListsEveryKey(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	headings := map[treatment]string{honoured: "Honoured keys", ignored: "Ignored keys", refused: "Refused keys"}
	for _, r := range rules {
		_, section, _ := strings.Cut(string(manual), "## "+headings[r.treatment])
		section, _, _ = strings.Cut(section, "\n#")
		listed := regexp.MustCompile("`[^`]+`").FindAllString(section, -1)
		for key := range strings.FieldsSeq(r.keys) {
			if !slices.Contains(listed, "`"+key+"`") {
				t.Errorf("%s is not under %q", key, headings[r.treatment])
			}
		}
	}
}
