//go:build external

package operations_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/zkimport"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/ensemble/zktest"
	"github.com/coordd/coordd/znode"
)

// smallLogs keeps ZooKeeper from padding each log to 64 MiB.
var smallLogs = ensemble.Config("preAllocSize=256")

// replacement returns a coordd with m's zoo.cfg, but for the directories.
func replacement(t *testing.T, m *ensemble.Member) (serve *ensemble.Process, configFile, dataDir string) {
	t.Helper()
	config, err := os.ReadFile(m.ConfigFile)
	must(t, err)
	configFile, dataDir = filepath.Join(t.TempDir(), "coordd.cfg"), t.TempDir()
	must(t, os.WriteFile(configFile, fmt.Appendf(config, "dataDir=%s\ndataLogDir=%[1]s\n", dataDir), 0o600))
	must(t, os.WriteFile(filepath.Join(dataDir, "myid"), fmt.Appendln(nil, m.ID), 0o600))
	return ensemble.NewProcess(t, fmt.Sprint("coordd ", m.ID), ensemble.CoorddBinary(t), "serve", "--config", configFile), configFile, dataDir
}

// churn returns writes of every kind, many of which fail, all over the tree.
func churn(random *rand.Rand, count int) (requests []wire.Request) {
	op := func(kinds int) wire.Op {
		path := fmt.Sprintf("/churn/%d", random.IntN(30)) + []string{"", "/a", "/é", "/a/a"}[random.IntN(4)]
		op := create(path, strings.Repeat("B", random.IntN(9)), wire.CreateMode(random.IntN(8)%7))
		op.ACL = append(op.ACL, znode.ACL{Perms: znode.PermRead, Identity: znode.Digest(fmt.Sprint("user:", random.IntN(500)))})
		if random.IntN(5) == 0 {
			op.Data = nil
		}
		op.Opcode, op.Version = []wire.Opcode{wire.OpCreate, wire.OpCreate2, wire.OpDelete, wire.OpSetData, wire.OpSetACL}[random.IntN(kinds)], znode.AnyVersion
		switch creates := op.Opcode == wire.OpCreate || op.Opcode == wire.OpCreate2; {
		case creates && op.Mode == wire.ModeContainer:
			op.Opcode = wire.OpCreateContainer
		case creates && op.Mode.TTL():
			op.Opcode, op.TTLMillis = wire.OpCreateTTL, 3_600_000
		}
		return op
	}
	for range count {
		if random.IntN(5) == 0 {
			requests = append(requests, wire.Request{Op: wire.Op{Opcode: wire.OpMulti}, Ops: []wire.Op{op(4), op(4)}})
		} else {
			requests = append(requests, wire.Request{Op: op(5)})
		}
	}
	return requests
}

func TestImportFromZooKeeperUnderLoad(t *testing.T) {
	for _, c := range []struct{ name, classPath, compression, locale string }{
		{name: "3.9", locale: "C.UTF-8"},
		{name: "3.9 snappy", compression: "snappy", locale: "C"},
		{name: "3.8 gzip", compression: "gz", locale: "C", classPath: "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if t.Setenv("LC_ALL", c.locale); c.classPath != "" {
				t.Setenv("COORDD_TEST_ZOOKEEPER_CLASSPATH", c.classPath)
			}
			logDir := t.TempDir()
			old := ensemble.ZooKeeper(t, 1, smallLogs,
				ensemble.Config("dataLogDir="+logDir, "snapCount=1000", "extendedTypesEnabled=true", "znode.container.checkIntervalMs=3600000"),
				ensemble.JVMFlags("-XX:TieredStopAtLevel=1", "-Dzookeeper.snapshot.compression.method="+c.compression,
					"-Dznode.container.checkIntervalMs=3600000")).Members[0]
			serve, config, dataDir := replacement(t, old)
			args := []string{"import", old.DataDir, "--zk-log-dir", logDir, "--config", config}

			s, random := open(t, old.Addr), rand.New(rand.NewPCG(1, 2))
			for _, path := range []string{"/ballast", "/churn", "/zookeeper/quota/churn", "/zookeeper/quota/churn/zookeeper_stats"} {
				s.do(create(path, "", wire.ModePersistent))
			}
			s.do(create("/zookeeper/quota/churn/zookeeper_limits", "count=100000,bytes=-1", wire.ModePersistent))
			s.all(slices.Repeat([]wire.Request{{Op: create("/ballast/n", "ballast", wire.ModeSequential)}}, 2000))
			for range 8 {
				brief := open(t, old.Addr)
				brief.all(churn(random, 300))
				s.all(churn(random, 300))
				brief.do(wire.Op{Opcode: wire.OpCloseSession})
			}
			last := s.do(create("/mine", "", wire.ModeEphemeral))
			want := s.tree()

			wantText(t, coordd(t, append(args, "--dry-run")...), "ZooKeeper is running", "Nothing was written")
			refused(t, "still using these files", args...)
			old.Kill()
			before := fingerprint(t, old.DataDir, logDir)
			refused(t, "--zk-log-dir", "import", old.DataDir, "--config", config)
			refused(t, "ZooKeeper's own data", "import", old.DataDir, "--zk-log-dir", logDir, "--config", old.ConfigFile)
			if left, _ := os.ReadDir(dataDir); len(left) != 1 {
				t.Errorf("a dry run and refusals left %v", left)
			}
			wantText(t, coordd(t, args...), c.compression+`" and `, "its digest matches", fmt.Sprint("ZooKeeper's zxid ", last.Zxid), "zxid 0x100000000")
			refused(t, "never overwritten", args...)
			if fingerprint(t, old.DataDir, logDir) != before {
				t.Error("ZooKeeper's files were altered")
			}

			serve.Start()
			serve.WaitUntil("serves", func() bool { return old.Mode() != ensemble.NotServing })
			s = s.resume(old.Addr, last.Zxid)
			wantTree(t, s.tree(), want)
			if next := s.do(create("/ballast/n", "", wire.ModeSequential)); next.Path != "/ballast/n0000002000" || next.Zxid != 1<<32+1 {
				t.Errorf("the next node is %s at zxid %v", next.Path, next.Zxid)
			}
			s.do(wire.Op{Opcode: wire.OpCloseSession})
			if _, stays := open(t, old.Addr).tree()["/mine"]; stays {
				t.Error("an imported ephemeral node outlived its session")
			}
			checkEverySnapshot(t, old.DataDir, logDir, c.compression == "")
		})
	}
}

// checkEverySnapshot removes the snapshots, the newest first, and requires each
// in turn to lead to the tree whose digest ZooKeeper logged last.
func checkEverySnapshot(t *testing.T, dataDir, logDir string, plain bool) {
	t.Helper()
	snapshots, err := filepath.Glob(filepath.Join(dataDir, "version-2", "snapshot.*"))
	must(t, err)
	fuzzy := 0
	for len(snapshots) > 0 {
		result, err := zkimport.Read(t.Context(), zkimport.Source{DataDir: dataDir, LogDir: logDir})
		if must(t, err); !result.DigestMatches {
			t.Errorf("the digest was not verified from %s", result.Snapshot)
		}
		// An uncompressed snapshot ends with the zxid reached by then, and a seal.
		contents, err := os.ReadFile(result.Snapshot)
		must(t, err)
		if plain && filepath.Ext(result.Snapshot) != fmt.Sprintf(".%x", binary.BigEndian.Uint64(contents[len(contents)-21:])) {
			fuzzy++
		}
		must(t, os.Remove(result.Snapshot))
		if snapshots = slices.DeleteFunc(snapshots, func(s string) bool { return s == result.Snapshot }); result.Transactions == int(result.LastZxid) {
			break // Any that remain were left unfinished.
		}
	}
	if plain && fuzzy == 0 {
		t.Error("no snapshot was fuzzy, so the load is too light to test that")
	}
}

func zxidOf(t *testing.T, report string) int64 {
	t.Helper()
	_, rest, _ := strings.Cut(report, "ZooKeeper's zxid ")
	zxid, err := strconv.ParseInt(strings.Fields(rest)[0], 0, 64)
	must(t, err)
	return zxid
}

func TestMovingAnEnsembleKeepsALockHeld(t *testing.T) {
	old := ensemble.ZooKeeper(t, 3, smallLogs, ensemble.JVMFlags("-XX:TieredStopAtLevel=1"))
	holder, waiter := zktest.Connect(t, old.Addrs()...), zktest.Connect(t, old.Addrs()...)
	lock, acquired := zk.NewLock(holder.Conn, "/lock", zktest.Open), make(chan error, 1)
	must(t, lock.Lock())
	go func() { acquired <- zk.NewLock(waiter.Conn, "/lock", zktest.Open).Lock() }()
	// Once it has a watch, the waiter has no request left to lose.
	ensemble.Eventually(t, "the waiter watches the holder", func() bool {
		watched, _ := ensemble.FourLetterWord(waiter.Server(), "wchp")
		return strings.Contains(watched, "/lock/")
	})
	queue, sessions := holder.MustList("/lock"), []int64{holder.SessionID(), waiter.SessionID()}

	// One member falls behind, and must not be the one imported.
	behind := old.Followers()[0]
	behind.Kill()
	ensemble.Eventually(t, "a write succeeds", func() bool {
		_, err := holder.Set("/lock", []byte("late"), -1)
		return err == nil
	})
	_, before := holder.MustGet("/lock")
	old.Kill()

	var servers []*ensemble.Process
	var best []string
	var highest int64
	for _, m := range old.Members {
		serve, config, _ := replacement(t, m)
		args := []string{"import", m.DataDir, "--config", config}
		if zxid := zxidOf(t, coordd(t, append(args, "--dry-run")...)); zxid > highest {
			best, highest = args, zxid
		}
		servers = append(servers, serve)
	}
	wantText(t, coordd(t, best...), "its digest matches")
	for _, serve := range servers {
		serve.Start()
	}

	holder.WaitConnected()
	waiter.WaitConnected()
	if now := []int64{holder.SessionID(), waiter.SessionID()}; !slices.Equal(now, sessions) {
		t.Fatalf("the sessions were %x, and are %x", sessions, now)
	}
	for _, address := range old.Addrs() {
		c := zktest.Connect(t, address)
		if data, stat := c.MustGet("/lock"); data != "late" || *stat != *before || !slices.Equal(c.MustList("/lock"), queue) {
			t.Errorf("%s has %q, %+v and the queue %v", address, data, stat, c.MustList("/lock"))
		}
	}
	select {
	case err := <-acquired:
		t.Fatalf("the waiter stopped waiting while the lock was held: %v", err)
	default:
	}
	must(t, lock.Unlock())
	ensemble.Eventually(t, "the waiter has the lock", func() bool { return len(acquired) > 0 })
	must(t, <-acquired)
}

func TestMirrorToAndFromZooKeeper(t *testing.T) {
	theirs, ours := ensemble.ZooKeeper(t, 1, smallLogs).Members[0], ensemble.Coordd(t, 1).Members[0]
	moveByMirror(t, theirs, ours, "/there", func(*ensemble.Process) {})
	moveByMirror(t, ours, theirs, "/back", func(*ensemble.Process) {})
}

func TestRehearsingAnImport(t *testing.T) {
	// These leave out all that has been added to the files since 3.5.
	asOf35 := ensemble.Config("digest.enabled=false", "closeSessionTxn.enabled=false", "serializeLastProcessedZxid.enabled=false")
	old, spare := ensemble.ZooKeeper(t, 1, smallLogs, asOf35), ensemble.Coordd(t, 1, ensemble.Unstarted())
	s := open(t, old.Members[0].Addr)
	s.do(create("/churn", "", wire.ModePersistent))
	s.all(slices.Repeat([]wire.Request{{Op: create("/churn/n", "data", wire.ModeSequential)}}, 50))
	s.do(create("/churn/ephemeral", "", wire.ModeEphemeral))
	s.do(wire.Op{Opcode: wire.OpCloseSession})
	old.Kill()
	wantText(t, coordd(t, "import", old.Members[0].DataDir, "--data-dir", spare.Members[0].DataDir), "its digest not verified")
	old.Start()
	spare.Start()
	wantText(t, coordd(t, "diff", old.ConnectString(), spare.ConnectString(), "--stats"), "No differences in 52 znodes")
}
