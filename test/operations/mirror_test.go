package operations_test

import (
	"testing"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/test/ensemble"
)

// moveByMirror follows the steps in docs/migration.md.
func moveByMirror(t *testing.T, source, target *ensemble.Member, root string, meanwhile func(mirror *ensemble.Process)) {
	t.Helper()
	from, to := source.Addr+root, target.Addr+root
	s := open(t, source.Addr)
	for _, path := range []string{root, root + "/gone", root + "/gone/child", root + "/\u202egnol"} {
		s.do(create(path, "data", wire.ModePersistent))
	}
	s.do(create(root+"/lock", "", wire.ModeEphemeral))
	refused(t, "- / coordd: the trees differ", "diff", from, to)

	mirror := command(t, "mirror", from, to, "--from-session-timeout=1s", "--to-session-timeout=1s", "--to-connect-timeout=2s")
	mirror.WaitLog("4 created, 0 changed, 0 subtrees deleted, 1 ephemeral left out. Following")
	meanwhile(mirror)
	for _, path := range []string{"/gone/child", "/gone"} {
		s.do(wire.Op{Opcode: wire.OpDelete, Path: root + path})
	}
	s.do(create(root+"/new", "", wire.ModePersistent))
	copied := open(t, target.Addr)
	mirror.WaitUntil("follows", func() bool { return exists(copied, root+"/new") && !exists(copied, root+"/gone") })
	if code := mirror.Stop(); code != 0 {
		t.Errorf("the mirror's exit code is %d", code)
	}

	s.do(wire.Op{Opcode: wire.OpSetData, Path: root + "/\u202egnol", Data: []byte("late")})
	refused(t, `- /lock ~ /\u202egnol: data`, "diff", from, to)
	refused(t, "give --overwrite", "mirror", from, to, "--once")
	wantText(t, coordd(t, "mirror", from, to, "--once", "--overwrite"), "3 znodes in step: 0 created, 1 changed")
	wantText(t, coordd(t, "diff", from, to, "--skip-ephemerals"), "No differences in 3 znodes")
}

func TestMirrorOutlivesItsSession(t *testing.T) {
	t.Parallel()
	source, target := ensemble.Coordd(t, 1).Members[0], ensemble.Coordd(t, 1, ensemble.Config("minSessionTimeout=1000")).Members[0]
	moveByMirror(t, source, target, "/app", func(mirror *ensemble.Process) {
		target.Kill()
		mirror.WaitLog("reconnecting")
		target.Start()
		target.WaitServing()
	})
}
