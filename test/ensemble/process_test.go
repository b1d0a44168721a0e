package ensemble_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
)

// recorder collects the failures that the harness reports.
type recorder struct {
	testing.TB
	failures string
}

func (r *recorder) Errorf(format string, args ...any) { r.failures += fmt.Sprintf(format, args...) }

// A server's race or crash must fail a test whose own checks all pass.
func TestProcessReportsWhatTheTestMissed(t *testing.T) {
	for _, tt := range []struct{ name, script, want string }{
		{"race", "echo 'WARNING: DATA RACE'; echo end; exec sleep 60", "crashed or raced"},
		{"panic", "echo 'panic: oops'; echo end; exec sleep 60", "crashed or raced"},
		{"exit", "echo end", "ended by itself"},
		{"healthy", "echo 'no panic: here'; echo end; exec sleep 60", ""},
	} {
		var r recorder
		var p *ensemble.Process
		t.Run(tt.name, func(t *testing.T) {
			r.TB = t
			p = ensemble.NewProcess(&r, tt.name, "sh", "-c", tt.script)
			p.Start()
			p.WaitLog("end")
			if tt.name == "exit" {
				ensemble.Eventually(t, "the script ends", func() bool { return !p.Running() })
			}
		})
		if p == nil {
			continue // Left out by -run.
		}
		if !strings.Contains(r.failures, tt.want) || (tt.want == "" && r.failures != "") {
			t.Errorf("%s: reported %q, want %q", tt.name, r.failures, tt.want)
		}
		if p.Running() {
			t.Errorf("%s: the process outlived its test", tt.name)
		}
	}
}
