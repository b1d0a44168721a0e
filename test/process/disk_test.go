package process_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/coordd/coordd/internal/consensus/diskfault"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/ensemble/zktest"
)

// Without this, the tests of power loss could pass because nothing is ever lost.
func TestAcknowledgingBeforeSyncLosesWritesToPowerLoss(t *testing.T) {
	e := ensemble.Coordd(t, 1, ensemble.FaultyDisks())
	m := e.Members[0]
	write(t, m, "/synced")
	must(t, m.Disk.Set(diskfault.Lying, true))
	write(t, m, "/unsynced")
	m.Kill()
	must(t, m.Disk.LosePower(1))
	// If this file outlived the records, it would give the loss away and prevent the start.
	must(t, os.Remove(filepath.Join(m.DataDir, "log", "end")))
	e.Start()
	wantWritten(t, e.Members, "/synced")
	if found, _, err := zktest.Connect(t, m.Addr).Exists("/unsynced"); found || err != nil {
		t.Errorf("found = %t, error %v", found, err)
	}
}
