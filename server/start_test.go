package server_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/server"
)

func wantRefusal(t *testing.T, err error, mention string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), mention) {
		t.Errorf("got error %v, want one that mentions %q", err, mention)
	}
}

func TestBadConfigIsRefusedBeforeAnythingIsStored(t *testing.T) {
	pair := func(address string) []server.Member {
		return []server.Member{{ID: 0, Address: "127.0.0.1:1"}, {ID: 1, Address: address}}
	}
	for mention, cfg := range map[string]server.Config{
		"/dev/urandom":          {Members: pair("192.0.2.1:2888")},
		`"0.0.0.0:1" is not on`: {Members: pair("127.0.0.1:2"), PeerAddress: "0.0.0.0:1"},
		"shorter than 16":       {ClusterSecret: "short"},
		"not among the members": {ID: 7, Members: pair("127.0.0.1:2")},
		"missing port":          {Members: pair("localhost")},
		"at least one must":     {Members: []server.Member{{Address: "127.0.0.1:1", Observer: true}}},
		"session timeouts":      {MinSessionTimeout: time.Minute, MaxSessionTimeout: time.Second},
		"request limit":         {MaxRequestBytes: 1 << 30},
	} {
		cfg.Address, cfg.DataDir, cfg.Logger = "127.0.0.1:0", filepath.Join(t.TempDir(), "data"), slog.New(slog.DiscardHandler)
		_, err := server.Start(cfg)
		wantRefusal(t, err, mention)
		if _, err := os.Stat(cfg.DataDir); err == nil {
			t.Errorf("%s: the data directory was created", mention)
		}
	}
}

func TestZooKeepersDataIsRefusedWhereverItIs(t *testing.T) {
	for _, file := range []string{"data/version-2/snapshot.0", "log/version-2/log.100000001", "data/snapshot.1f.gz"} {
		dir := t.TempDir()
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, file), nil, 0o600))
		_, err := server.Start(server.Config{Address: "127.0.0.1:0", DataDir: filepath.Join(dir, "data"), LogDir: filepath.Join(dir, "log")})
		wantRefusal(t, err, file)
	}
}

func flipByte(t *testing.T, path string, offset func(contents []byte) int) {
	t.Helper()
	contents, err := os.ReadFile(path)
	must(t, err)
	contents[offset(contents)] ^= 0x10
	must(t, os.WriteFile(path, contents, 0o600))
}

func glob(t *testing.T, dir, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	if must(t, err); len(paths) == 0 {
		t.Fatalf("no %s in %s", pattern, dir)
	}
	return paths
}

func middle(contents []byte) int { return len(contents) / 2 }

func TestOlderSnapshotStandsInForADamagedOne(t *testing.T) {
	e := start(t, 1, frequentSnapshots)
	fill(e.open(0, long), "/a")
	must(t, e.Stop(0))
	snapshots := glob(t, e.DataDir(0), "snapshots/*.snapshot")
	flipByte(t, snapshots[len(snapshots)-1], middle)
	must(t, e.Restart(0))
	if got := e.open(0, long).do(op(wire.OpExists, "/")).Stat.NumChildren; got != 301 {
		t.Errorf("the root has %d children", got)
	}
}

func TestMemberWithPartOfItsDataRefusesToStart(t *testing.T) {
	remove := func(pattern string) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			for _, path := range glob(t, dir, pattern) {
				must(t, os.RemoveAll(path))
			}
		}
	}
	for mention, damage := range map[string]func(*testing.T, string){
		"its log is not in":   remove("log"),
		"votes.db was lost":   remove("votes.db"),
		"member.db":           remove("member.db"),
		"no intact snapshot":  remove("snapshots/*"),
		"log segment is gone": remove("log/*.wal"),
		"intact snapshot hold": func(t *testing.T, dir string) {
			for _, path := range glob(t, dir, "snapshots/*.snapshot") {
				flipByte(t, path, middle)
			}
		},
	} {
		t.Run(mention, func(t *testing.T) {
			e := start(t, 1, frequentSnapshots)
			fill(e.open(0, long), "/a")
			must(t, e.Stop(0))
			damage(t, e.DataDir(0))
			// Being refused once must not make the second attempt succeed.
			wantRefusal(t, e.Restart(0), mention)
			wantRefusal(t, e.Restart(0), mention)
		})
	}
}

func TestDamagedLogEntryIsNeverApplied(t *testing.T) {
	e := start(t, 1)
	c := e.open(0, long)
	c.do(create("/needle", wire.ModePersistent))
	c.do(ping)
	must(t, e.Stop(0))
	flipByte(t, glob(t, e.DataDir(0), "log/*.wal")[0], func(contents []byte) int { return strings.Index(string(contents), "needle") })
	wantRefusal(t, e.Restart(0), "checksum mismatch")
}

func TestDamageToTheLastWriteBeforeACleanStopIsNoticed(t *testing.T) {
	e := start(t, 1)
	e.open(0, long).do(create("/needle", wire.ModePersistent))
	must(t, e.Stop(0))
	flipByte(t, glob(t, e.DataDir(0), "log/*.wal")[0], func(contents []byte) int { return strings.Index(string(contents), "needle") })
	wantRefusal(t, e.Restart(0), "when the member stopped")
}

func TestLoneServersDirectoryCannotPoseAsAMember(t *testing.T) {
	e, lone := start(t, 3), start(t, 1)
	must(t, lone.Stop(0))
	e.wipe(1)
	must(t, os.Rename(lone.DataDir(0), e.DataDir(1)))
	wantRefusal(t, e.Restart(1), "belongs to a lone server")
}

func TestLogIsRefusedToAnotherMember(t *testing.T) {
	first, second := start(t, 1), start(t, 1)
	must(t, first.Stop(0))
	crossed := server.Config{Address: "127.0.0.1:0", DataDir: first.DataDir(0), LogDir: second.DataDir(0)}
	_, err := server.Start(crossed)
	wantRefusal(t, err, "in use by another coordd")
	must(t, second.Stop(0))
	_, err = server.Start(crossed)
	wantRefusal(t, err, "is not this member's")
}

func TestDirectoryIsRefusedToAnotherMember(t *testing.T) {
	e := start(t, 3)
	_, err := server.Start(server.Config{Address: "127.0.0.1:0", DataDir: e.DataDir(0)})
	wantRefusal(t, err, "in use by another coordd")

	must(t, e.Stop(0))
	_, err = server.Start(server.Config{Address: "127.0.0.1:0", DataDir: e.DataDir(0)})
	wantRefusal(t, err, "member 0 of an ensemble")

	e.wipe(1)
	must(t, os.Rename(e.DataDir(0), e.DataDir(1)))
	wantRefusal(t, e.Restart(1), "belongs to member 0, but this is member 1")
}
