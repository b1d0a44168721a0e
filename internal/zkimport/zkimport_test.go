package zkimport

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/snappy/xerial"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/znode"
)

func read(t *testing.T, f files) *Result {
	t.Helper()
	result, err := Read(t.Context(), Source{DataDir: f.write(t)})
	must(t, err)
	return result
}

func wantState(t *testing.T, result *Result, want moment) {
	t.Helper()
	var sessions []int64
	for _, s := range result.Machine.Sessions.Sessions() {
		sessions = append(sessions, int64(s.ID))
	}
	got := momentOf(result.Machine.Tree, sessions)
	if !slices.Equal(got.sessions, want.sessions) || !reflect.DeepEqual(got.children, want.children) {
		t.Fatalf("got sessions %x and nodes %v, want %x and %v", got.sessions, got.children, want.sessions, want.children)
	}
	for path, record := range want.nodes {
		if !reflect.DeepEqual(got.nodes[path], record) {
			t.Fatalf("%s is\n%+v, want\n%+v", path, got.nodes[path], record)
		}
	}
}

func TestFuzzySnapshotAndLogMakeTheFinalState(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := newHistory(seed, 120)
			start, roll := 40+h.random.IntN(40), 1+h.random.IntN(119)
			wantState(t, read(t, files{
				fmt.Sprintf("snapshot.%x", start): h.snapshot(start, 20),
				"log.1":                           logFile(h.log[:roll]...),
				fmt.Sprintf("log.%x", roll+1):     logFile(h.log[roll:]...),
			}), h.moments[120])
		})
	}
}

// sample returns a history of 0x40 transactions, and a directory that holds it.
func sample() (*history, files) {
	h := newHistory(1, 0x40)
	return h, files{
		"snapshot.0": h.snapshot(0, 0), "snapshot.20": h.snapshot(0x20, 3),
		"log.1": logFile(h.log[:0x20]...), "log.21": logFile(h.log[0x20:0x38]...), "log.39": logFile(h.log[0x38:]...),
	}
}

func gzipped(contents []byte) []byte {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, _ = w.Write(contents) // A Buffer never fails.
	_ = w.Close()
	return buffer.Bytes()
}

func TestDirectoriesThatAreWhole(t *testing.T) {
	only := func(f files, name string, contents []byte) {
		maps.DeleteFunc(f, func(name string, _ []byte) bool { return strings.HasPrefix(name, "snapshot") })
		f[name] = contents
	}
	for name, c := range map[string]struct {
		change func(*history, files)
		last   int
		warns  bool
	}{
		"gzip":            {func(_ *history, f files) { only(f, "snapshot.20.gz", gzipped(f["snapshot.20"])) }, 0x40, false},
		"snappy":          {func(_ *history, f files) { only(f, "snapshot.20.snappy", xerial.Encode(nil, f["snapshot.20"])) }, 0x40, false},
		"old logs purged": {func(_ *history, f files) { delete(f, "log.1") }, 0x40, false},
		"other files":     {func(_ *history, f files) { f["log.21.bak"], f["._snapshot.30"] = nil, nil }, 0x40, false},
		"partial snapshot": {func(_ *history, f files) {
			f["snapshot.20"] = f["snapshot.20"][:100]
		}, 0x40, true},
		"torn last write": {func(h *history, f files) {
			clear(f["log.39"][len(f["log.39"])-padding-5:])
		}, 0x3f, false},
		"log truncated by a leader": {func(_ *history, f files) {
			f["log.39"] = f["log.39"][:len(f["log.39"])-padding]
		}, 0x40, false},
	} {
		t.Run(name, func(t *testing.T) {
			h, f := sample()
			c.change(h, f)
			result := read(t, f)
			wantState(t, result, h.moments[c.last])
			if result.LastZxid != znode.Zxid(c.last) || (len(result.Warnings) > 0) != c.warns || result.Running {
				t.Errorf("got %+v", result)
			}
		})
	}
}

func TestDirectoriesThatAreRefused(t *testing.T) {
	without := func(names ...string) func(*history, files) {
		return func(_ *history, f files) {
			for _, name := range names {
				delete(f, name)
			}
		}
	}
	extra := func(zxid znode.Zxid, opcode wire.Opcode, body ...any) func(*history, files) {
		return func(_ *history, f files) { f["log.41"] = logFile(transaction(zxid, 1, opcode, encode(nil, body...))) }
	}
	for _, c := range []struct {
		cause  string
		change func(*history, files)
	}{
		{"holds no ZooKeeper data", func(_ *history, f files) { clear(f) }},
		{"has no snapshot", without("snapshot.0", "snapshot.20")},
		{"no transaction log", without("log.1", "log.21", "log.39")},
		{"between 0x20 and 0x39 are missing", without("log.21")},
		{"between 0x0 and 0x21 are missing", without("log.1", "snapshot.20")},
		{"the log ends at zxid 0x20, but the snapshots show", without("log.21", "log.39")},
		{"the snapshots show changes up to 0x50", func(_ *history, f files) { f["snapshot.50"] = nil }},
		{"snapshot.0: it has format 3", func(_ *history, f files) { f["snapshot.0"][7], f["snapshot.20"] = 3, nil }},
		{"log.39: it is empty or cut short", func(_ *history, f files) { f["log.39"] = nil }},
		{"ends in the middle of a record", func(_ *history, f files) { f["log.39"] = f["log.39"][:40] }},
		{"log.39: at byte 16: a record is damaged", func(_ *history, f files) { clear(f["log.39"][16:60]) }},
		{`"x" is not an epoch`, func(_ *history, f files) { f["currentEpoch"] = []byte("x") }},
		{"no epoch after", func(_ *history, f files) { f["currentEpoch"] = []byte("2147483647") }},
		{"out of order", extra(0x3f, wire.OpError, 0)},
		{"between 0x40 and 0x100000002 are missing", extra(0x100000002, wire.OpError, 0)},
		{"its type, 77,", extra(0x41, 77, "/a")},
		{"malformed", extra(0x41, wire.OpSetData, "/a")},
		{"does not match the digest", extra(0x41, wire.OpError, 0, digestVersion, int64(7))},
		{`"/.." is not a valid path`, extra(0x41, wire.OpCreate, "/..", "", znode.OpenACL(), false, 99)},
		{`the ACL of "/" is in neither`, func(_ *history, f files) {
			f["snapshot.40"] = seal(encode(appendNode(encode(fileHeader("ZKSN"), 0, 0), "", &znode.Record{}, 5), "/"))
		}},
	} {
		h, f := sample()
		c.change(h, f)
		if _, err := Read(t.Context(), Source{DataDir: f.write(t)}); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("got %v, want %q", err, c.cause)
		}
	}
}

func TestNoChangedBitGoesUnnoticed(t *testing.T) {
	h, f := sample()
	snapshot, log := f["snapshot.20"], logFile(h.log[:4]...)
	for bit := range 8 * len(snapshot) {
		damaged := slices.Clone(snapshot)
		damaged[bit/8] ^= 1 << (bit % 8)
		if _, err := decodeSnapshot(damaged); err == nil {
			t.Fatalf("bit %d of a snapshot can change", bit)
		}
	}
	for bit := 8 * fileHeaderBytes; bit < 8*(len(log)-padding); bit++ {
		damaged := slices.Clone(log)
		damaged[bit/8] ^= 1 << (bit % 8)
		if err := readLog(bytes.NewReader(damaged), func([]byte) error { return nil }); err == nil {
			t.Fatalf("bit %d of a log can change", bit)
		}
	}
}

func TestZxidsStartInTheNextEpoch(t *testing.T) {
	_, f := sample()
	want := func(zxid znode.Zxid) {
		t.Helper()
		if got := read(t, f).Machine.Zxid(); got != zxid {
			t.Errorf("the zxid is %v, want %v", got, zxid)
		}
	}
	want(1 << 32)
	f["log.300000001"] = logFile(transaction(0x300000001, 1, wire.OpError, encode(nil, 0)))
	want(4 << 32)
	f["currentEpoch"], f["acceptedEpoch"] = []byte("5"), []byte("6\r\n")
	want(7 << 32)
}

func TestWhatZooKeeperRepairsAtStart(t *testing.T) {
	snapshot := encode(fileHeader("ZKSN"), 0, 0)
	for _, path := range []string{"", "/p", "/zookeeper", configPath} {
		snapshot = appendNode(snapshot, path, &znode.Record{Data: []byte("stale")}, -1)
	}
	snapshot = appendNode(snapshot, "/p/orphan", &znode.Record{Kind: znode.Ephemeral, Lifetime: 7}, -1)
	snapshot = appendNode(snapshot, "/ttl-3.5.3", &znode.Record{Kind: znode.Ephemeral, Lifetime: oldTTLOwner | 500}, -1)
	result := read(t, files{"snapshot.0": seal(encode(snapshot, "/")), "log.1": logFile()})
	nodes := momentOf(result.Machine.Tree, nil).nodes
	if _, kept := nodes["/p/orphan"]; kept || len(result.Warnings) != 1 {
		t.Errorf("a node without its session: kept %t, warnings %q", kept, result.Warnings)
	}
	if _, added := nodes["/zookeeper/quota"]; !added || len(nodes[configPath].Data) > 0 {
		t.Errorf("/zookeeper/quota exists: %t; the configuration is %q", added, nodes[configPath].Data)
	}
	if ttl := nodes["/ttl-3.5.3"]; ttl.Kind != znode.TTL || ttl.Lifetime != 500 {
		t.Errorf("got %+v", ttl)
	}
}

// The value is from java.util.Random(0x100000a1b2c0003L ^ 0XB3415C00L).nextBytes.
func TestPasswordIsZooKeepers(t *testing.T) {
	if got := hex.EncodeToString(password(0x100000a1b2c0003)); got != "2344774eeb81b4f00fef561d79a32836" {
		t.Errorf("got %s", got)
	}
}

func TestAnOpenLogShowsThatZooKeeperRuns(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows who has a file open")
	}
	_, f := sample()
	dir := f.write(t)
	for _, flag := range []int{os.O_RDONLY, os.O_WRONLY} {
		log, err := os.OpenFile(filepath.Join(dir, "version-2", "log.39"), flag, 0)
		must(t, err)
		result, err := Read(t.Context(), Source{DataDir: dir})
		if must(t, errors.Join(err, log.Close())); result.Running != (flag == os.O_WRONLY) {
			t.Errorf("with the log opened as %d, Running is %t", flag, result.Running)
		}
	}
}

func TestAGrowingLogShowsThatZooKeeperRuns(t *testing.T) {
	for _, name := range []string{"log.39", "log.41"} {
		_, f := sample()
		dir := f.write(t)
		result, err := Read(t.Context(), Source{DataDir: dir, Progress: func(string, int64) io.Writer {
			path := filepath.Join(dir, "version-2", name)
			must(t, errors.Join(os.WriteFile(path, append(f["log.39"], "half a record"...), 0o600), os.Chtimes(path, time.Time{}, time.Unix(1, 0))))
			return io.Discard
		}})
		if must(t, err); !result.Running {
			t.Errorf("a write to %s went unnoticed", name)
		}
	}
}

func TestIgnoringTheDigest(t *testing.T) {
	_, f := sample()
	f["log.41"] = logFile(
		transaction(0x41, 1, opCreateSession, encode(nil, 4000, digestVersion, int64(7))),
		transaction(0x42, 1, wire.OpError, encode(nil, -101)))
	source := Source{DataDir: f.write(t)}
	if _, err := Read(t.Context(), source); !errors.Is(err, ErrDigest) {
		t.Errorf("got %v", err)
	}
	source.IgnoreDigest = true
	if result, err := Read(t.Context(), source); err != nil || result.DigestMatches || len(result.Warnings) != 1 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestReadingCanBeInterrupted(t *testing.T) {
	_, f := sample()
	for _, at := range []string{"snapshot.20", "log.21", "log.39"} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := Read(ctx, Source{DataDir: f.write(t), Progress: func(name string, _ int64) io.Writer {
			if name == at {
				cancel()
			}
			return io.Discard
		}})
		if cancel(); !errors.Is(err, context.Canceled) {
			t.Errorf("at %s: got %v", at, err)
		}
	}
}

// FuzzRead seals its input, since checksums would keep the fuzzer from the
// parsers. Whatever is accepted must be a state that a server can load.
func FuzzRead(f *testing.F) {
	h, whole := sample()
	for _, txn := range h.log[:16] {
		snapshot := h.snapshot(0, 0)
		f.Add(snapshot[:bytes.Index(snapshot, encode(nil, "/"))+5], txn[28:], whole["log.39"][:300])
	}
	f.Add([]byte{}, []byte{}, gzipped(whole["snapshot.20"]))
	f.Add([]byte{}, []byte{}, xerial.Encode(nil, whole["snapshot.20"]))
	f.Fuzz(func(t *testing.T, snapshot, typeAndBody, raw []byte) {
		_ = readLog(bytes.NewReader(raw), func([]byte) error { return nil })
		for _, name := range []string{"snapshot.0", "snapshot.0.gz", "snapshot.0.snappy"} {
			_, _ = readSnapshot(bytes.NewReader(raw), file{path: name})
		}
		loaded, err := decodeSnapshot(seal(slices.Clone(snapshot)))
		if err != nil {
			return
		}
		if _, err := loaded.apply(txnHeader{opcode: wire.OpMulti}, new(jute.Decoder(raw))); err != nil {
			loaded, _ = decodeSnapshot(seal(slices.Clone(snapshot)))
		}
		im := &importer{ctx: t.Context(), tree: loaded}
		c, header := jute.Decoder(append(h.log[0][:28:28], typeAndBody...)), txnHeader{}
		if header.code(&c); im.replay(header, &c) != nil || loaded.hasDigest(0) || im.convert() != nil {
			return
		}
		var encoded bytes.Buffer
		must(t, im.Machine.Snapshot().Encode(&encoded))
		_, err = state.Restore(&encoded, 0)
		must(t, err)
	})
}

// BenchmarkMillion imports 1,000,000 znodes of 100 bytes, a tenth of them from the log.
func BenchmarkMillion(b *testing.B) {
	record, random := &znode.Record{Data: make([]byte, 100)}, rand.NewChaCha8([32]byte{})
	snapshot := appendNode(encode(fileHeader("ZKSN"), 0, 0), "", record, -1)
	var log [][]byte
	for parent := range 1000 {
		snapshot = appendNode(snapshot, fmt.Sprint("/service-", parent), record, -1)
		for child := range 1000 {
			path := fmt.Sprintf("/service-%d/node-%010d", parent, child)
			if _, _ = random.Read(record.Data); child < 900 {
				snapshot = appendNode(snapshot, path, record, -1)
			} else {
				log = append(log, transaction(znode.Zxid(len(log)+1), 1, wire.OpCreate, encode(nil, path, record.Data, znode.OpenACL(), false, child)))
			}
		}
	}
	dir := files{"snapshot.0": seal(encode(snapshot, "/")), "log.1": logFile(log...)}.write(b)
	for b.Loop() {
		result, err := Read(b.Context(), Source{DataDir: dir})
		must(b, err)
		must(b, server.Seed(b.Context(), server.Config{DataDir: b.TempDir(), Logger: slog.New(slog.DiscardHandler)}, result.Machine.Snapshot().Encode))
		if nodes := result.Machine.Tree.Len(); nodes != 1_001_004 {
			b.Fatalf("imported %d nodes", nodes)
		}
	}
}
