package operations_test

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/znode"
)

var writeFixture = flag.String("write-fixture", "", "write testdata/`name` with this build's formats")

// A fixture is a folder in testdata: one state as a backup, as a lone server's
// data directory, and as a client saw it.
const backupFixture, directoryFixture, treeFixture = "state.backup", "data.zip", "tree.json"

func TestFixturesOpenWhole(t *testing.T) {
	t.Parallel()
	if *writeFixture != "" {
		makeFixture(t, filepath.Join("testdata", *writeFixture))
	}
	fixtures, err := os.ReadDir("testdata")
	if must(t, err); len(fixtures) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, fixture := range fixtures {
		dir, err := filepath.Abs(filepath.Join("testdata", fixture.Name()))
		must(t, err)
		var want map[string]string
		text, err := os.ReadFile(filepath.Join(dir, treeFixture))
		must(t, errors.Join(err, json.Unmarshal(text, &want)))

		e := ensemble.Coordd(t, 1, ensemble.Unstarted())
		m := e.Members[0]
		archive, err := zip.OpenReader(filepath.Join(dir, directoryFixture))
		must(t, err)
		must(t, errors.Join(os.RemoveAll(m.DataDir), os.CopyFS(m.DataDir, archive), archive.Close()))
		const contents = "(1 ephemeral, 1 container, 1 TTL)"
		wantText(t, coordd(t, "inspect", m.DataDir), contents, "sessions 1,")
		e.Start()
		wantTree(t, open(t, m.Addr).tree(), want)

		e.Kill()
		m.Wipe()
		wantText(t, coordd(t, "restore", filepath.Join(dir, backupFixture), "--config", m.ConfigFile), contents, "sessions 1,")
		e.Start()
		wantTree(t, open(t, m.Addr).tree(), want)
	}
}

func makeFixture(t *testing.T, dir string) {
	dir, err := filepath.Abs(dir)
	must(t, errors.Join(err, os.RemoveAll(dir), os.MkdirAll(dir, 0o755)))
	e := ensemble.Coordd(t, 1, ensemble.Config("snapSizeLimitInKb=32"))
	m := e.Members[0]
	s := open(t, m.Addr)
	s.do(create("/queue", "", wire.ModePersistent))
	for i := range 20 {
		s.do(create("/queue/item-", fmt.Sprint(i), wire.ModeSequential))
	}
	m.WaitLog("took a snapshot")

	// The rest is only in the log.
	m.Stop()
	config, err := os.ReadFile(m.ConfigFile)
	must(t, errors.Join(err, os.WriteFile(m.ConfigFile, append(config, "snapSizeLimitInKb=65536\n"...), 0o600)))
	e.Start()
	s = s.resume(m.Addr, 0)
	open(t, m.Addr).do(wire.Op{Opcode: wire.OpCloseSession})
	acl := append(znode.OpenACL(), znode.ACL{Perms: znode.PermRead, Identity: znode.Digest("user:password")})
	s.do(wire.Op{Opcode: wire.OpCreateContainer, Path: "/container", ACL: acl, Mode: wire.ModeContainer})
	s.do(create("/container/lock-", "é", wire.ModeEphemeralSequential))
	s.do(wire.Op{Opcode: wire.OpCreateTTL, Path: "/ttl", ACL: acl, Mode: wire.ModeTTL, TTLMillis: znode.MaxTTLMillis})
	s.do(wire.Op{Opcode: wire.OpSetACL, Path: "/queue", ACL: acl})
	s.all([]wire.Request{{Op: wire.Op{Opcode: wire.OpMulti}, Ops: []wire.Op{
		{Opcode: wire.OpDelete, Path: "/queue/item-0000000000"}, {Opcode: wire.OpSetData, Path: "/queue", Data: []byte{0, 255}},
	}}})

	tree, err := json.MarshalIndent(s.tree(), "", "\t")
	must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, treeFixture), append(tree, '\n'), 0o644)))
	coordd(t, "backup", filepath.Join(dir, backupFixture), "--config", m.ConfigFile)
	m.Stop()
	file, err := os.Create(filepath.Join(dir, directoryFixture))
	must(t, errors.Join(err, os.Remove(filepath.Join(m.DataDir, "local.secret"))))
	archive := zip.NewWriter(file)
	must(t, errors.Join(archive.AddFS(os.DirFS(m.DataDir)), archive.Close(), file.Close()))
}
