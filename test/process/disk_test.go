package process_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/coordd/coordd/internal/consensus/diskfault"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/ensemble/zktest"
)

// withFaultyDisks starts an ensemble whose disks the test steers.
func withFaultyDisks(t *testing.T, voters int, opts ...ensemble.Option) (*ensemble.Ensemble, map[*ensemble.Member]diskfault.Disk) {
	t.Helper()
	binary := ensemble.CoorddBinary(t) + "-diskfault"
	buildWithFaults.Do(func() {
		if out, err := exec.Command("go", "build", "-tags", "faults", "-buildvcs=false", "-o", binary, filepath.Join("..", "..", "cmd", "coordd")).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	})
	e := ensemble.Coordd(t, voters, append(opts, ensemble.Unstarted())...)
	disks := map[*ensemble.Member]diskfault.Disk{}
	for _, m := range e.Members {
		disks[m] = diskfault.New(t.TempDir())
		m.Process = ensemble.NewProcess(t, fmt.Sprint("member ", m.ID), binary, "serve", "--config", m.ConfigFile)
		m.Env = []string{disks[m].Env()}
	}
	e.Start()
	return e, disks
}

var buildWithFaults sync.Once

// Without this, the tests of power loss could pass because nothing is ever lost.
func TestAcknowledgingBeforeSyncLosesWritesToPowerLoss(t *testing.T) {
	e, disks := withFaultyDisks(t, 1)
	m := e.Members[0]
	write(t, m, "/synced")
	must(t, disks[m].Set(diskfault.Lying, true))
	write(t, m, "/unsynced")
	m.Kill()
	must(t, disks[m].LosePower(1))
	e.Start()
	wantWritten(t, e.Members, "/synced")
	if found, _, err := zktest.Connect(t, m.Addr).Exists("/unsynced"); found || err != nil {
		t.Errorf("found = %t, error %v", found, err)
	}
}
