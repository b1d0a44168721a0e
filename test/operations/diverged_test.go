//go:build external

package operations_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/test/ensemble"
)

// forgetful is a build in which a member loses /left whenever it gives a backup.
var forgetful = ensemble.Variant{Edits: []ensemble.Edit{{
	Files: "server/backup.go",
	Old:   "write := backup.Capture(r.machine)",
	New: `tx := r.machine.Tree.Begin(r.machine.Zxid(), 0, &c.identity.Load().Caller)
		_ = tx.Delete("/left", -1)
		tx.Commit()
		write := backup.Capture(r.machine)`,
}}}

func TestReplacingAMemberThatHasDiverged(t *testing.T) {
	e := ensemble.Coordd(t, 3, ensemble.Binary(forgetful.Build(t)))
	bad, good := e.Leader(), e.Followers()
	s := open(t, good[0].Addr)
	s.do(create("/left", "", wire.ModePersistent))
	want := s.tree()
	coordd(t, "backup", filepath.Join(t.TempDir(), "backup"), "--config", bad.ConfigFile)

	// A start brings on a comparison.
	good[1].Stop()
	good[1].Start()
	if code := bad.Wait(); code != 1 {
		t.Errorf("exit code %d, want 1", code)
	}
	wantText(t, bad.Log(), "this member's state has diverged")
	refused(t, "start it empty", "serve", "--config", bad.ConfigFile)

	must(t, os.Rename(bad.DataDir, bad.DataDir+".old"))
	bad.Wipe()
	bad.Start()
	awaitHealthy(t, e.Members...)
	wantTree(t, open(t, bad.Addr).tree(), want)
}
