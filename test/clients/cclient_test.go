//go:build external

package clients_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
)

func TestCClient(t *testing.T) {
	program := filepath.Join(t.TempDir(), "driver")
	gcc := exec.Command(ensemble.Require(t, "gcc"), "-Wall", "-Werror", "-o", program, testdata(t, "c_driver.c"), "-lzookeeper_mt")
	if output, err := gcc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	runDriver(t, "C client", program)
}
