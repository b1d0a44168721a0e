package zkimport

import (
	"fmt"
	"hash/adler32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// This file writes ZooKeeper's formats, so that the tests can place each
// transaction and each fault exactly. test/operations has the real thing.

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// encode appends values as jute does.
func encode(buf []byte, values ...any) []byte {
	c := jute.Encoder(buf)
	for _, value := range values {
		switch v := value.(type) {
		case int:
			jute.Int(&c, new(int32(v)))
		case int32:
			jute.Int(&c, &v)
		case wire.Opcode:
			jute.Int(&c, &v)
		case int64:
			jute.Long(&c, &v)
		case znode.Zxid:
			jute.Long(&c, &v)
		case bool:
			jute.Bool(&c, &v)
		case string:
			jute.String(&c, &v)
		case []byte:
			jute.Bytes(&c, &v)
		case []string:
			jute.Strings(&c, &v)
		case []znode.ACL:
			wire.CodeACL(&c, &v)
		default:
			panic(fmt.Sprintf("cannot encode a %T", v))
		}
	}
	return c.Buffer()
}

func fileHeader(magic string) []byte { return encode([]byte(magic), fileVersion, int64(0)) }
func seal(buf []byte) []byte         { return encode(buf, int64(adler32.Checksum(buf)), "/") }

func appendNode(buf []byte, path string, r *znode.Record, aclKey int64) []byte {
	owner := map[znode.Kind]int64{znode.Ephemeral: r.Lifetime, znode.Container: containerOwner, znode.TTL: ttlOwner | r.Lifetime}[r.Kind]
	return encode(buf, path, r.Data, aclKey, r.Czxid, r.Mzxid, r.Ctime, r.Mtime, r.Version, int32(r.Creations), r.Aversion, owner, r.Pzxid)
}

func transaction(zxid znode.Zxid, owner int64, opcode wire.Opcode, body []byte) []byte {
	return append(encode(nil, owner, 0, zxid, int64(zxid)*10, opcode), body...)
}

const padding = 4096

func logFile(transactions ...[]byte) []byte {
	buf := fileHeader("ZKLG")
	for _, txn := range transactions {
		buf = append(encode(buf, int64(adler32.Checksum(txn)), txn), endMark)
	}
	return append(buf, make([]byte, padding)...)
}

// files are the contents of a version-2 folder, by name.
type files map[string][]byte

func (f files) write(t testing.TB) (dataDir string) {
	t.Helper()
	dataDir = t.TempDir()
	must(t, os.Mkdir(filepath.Join(dataDir, "version-2"), 0o700))
	for name, contents := range f {
		must(t, os.WriteFile(filepath.Join(dataDir, "version-2", name), contents, 0o600))
	}
	return dataDir
}

// A moment is the state after one transaction.
type moment struct {
	nodes    map[string]znode.Record // by path, with "" for the root
	children map[string][]string
	sessions []int64
}

func momentOf(tree *znode.Tree, sessions []int64) moment {
	m := moment{map[string]znode.Record{}, map[string][]string{}, sessions}
	var names []string
	for r := range tree.Freeze().Records() {
		names = append(names[:r.Depth], r.Name)
		path := strings.Join(names, "/")
		if m.nodes[path] = *r; r.Depth > 0 {
			parent := strings.Join(names[:r.Depth], "/")
			m.children[parent] = append(m.children[parent], path)
		}
	}
	return m
}

// A history is a run of random writes to few paths, carried out by coordd's own
// tree. The transaction with zxid z is log[z-1], and leads to moments[z].
type history struct {
	random  *rand.Rand
	tree    *znode.Tree
	log     [][]byte
	moments []moment
}

func newHistory(seed uint64, length int) *history {
	h := &history{random: rand.New(rand.NewPCG(seed, 0)), tree: znode.NewTree()}
	// The ids are those of a server numbered 255, which start as a TTL's mark does.
	sessions, nextSession := []int64{}, ttlOwner|0x17<<40
	for h.moments = []moment{momentOf(h.tree, nil)}; len(h.log) < length; {
		zxid := znode.Zxid(len(h.log) + 1)
		tx := h.tree.Begin(zxid, int64(zxid)*10, &znode.Caller{Super: true})
		var txn []byte
		switch dice := h.random.IntN(20); {
		case len(sessions) == 0 || dice == 0:
			sessions, nextSession = append(sessions[:len(sessions):len(sessions)], nextSession), nextSession+1
			txn = transaction(zxid, nextSession-1, opCreateSession, encode(nil, 4000))
		case dice == 1:
			txn = transaction(zxid, sessions[0], wire.OpCloseSession, encode(nil, h.tree.Ephemerals(session.ID(sessions[0]), "")))
			tx.DeleteEphemerals(session.ID(sessions[0]))
			sessions = sessions[1:]
		case dice < 5:
			first, firstBody := h.write(tx, sessions[0], 3)
			second, secondBody := h.write(tx, sessions[0], 3)
			if first == wire.OpError || second == wire.OpError {
				tx.Rollback()
			}
			txn = transaction(zxid, sessions[0], wire.OpMulti, encode(nil, 2, first, firstBody, second, secondBody))
		default:
			opcode, body := h.write(tx, sessions[0], 4)
			txn = transaction(zxid, sessions[0], opcode, body)
		}
		h.log, h.moments = append(h.log, txn), append(h.moments, momentOf(h.tree, sessions))
	}
	return h
}

// write tries one of the first few kinds of write, and returns what is logged.
func (h *history) write(tx *znode.Txn, owner int64, kinds int) (opcode wire.Opcode, body []byte) {
	path := []string{"/a", "/b", "/a/a", "/a/b", "/b/a", "/a/a/a"}[h.random.IntN(6)]
	data := [][]byte{nil, {}, fmt.Appendf(nil, "B%d", h.random.Int())}[h.random.IntN(3)]
	acl := []znode.ACL{{Perms: znode.Perms(1 + h.random.IntN(31)), Identity: znode.Anyone}}
	var stat znode.Stat
	var err error
	switch h.random.IntN(kinds) {
	case 0:
		kind := []znode.Kind{znode.Persistent, znode.Persistent, znode.Ephemeral, znode.Container, znode.TTL}[h.random.IntN(5)]
		if _, _, err = tx.Create(znode.Spec{Path: path, Data: data, ACL: acl, Kind: kind, Owner: session.ID(owner), TTLMillis: 99}); err != nil {
			break
		}
		parentPath, _, _ := znode.Split(path)
		parent := h.tree.Lookup(parentPath).Stat()
		switch creations := (parent.Cversion + parent.NumChildren) / 2; kind {
		case znode.Container:
			opcode, body = wire.OpCreateContainer, encode(nil, path, data, acl, creations)
		case znode.TTL:
			opcode, body = wire.OpCreateTTL, encode(nil, path, data, acl, creations, int64(99))
		default:
			opcode, body = wire.OpCreate2, encode(nil, path, data, acl, kind == znode.Ephemeral, creations)
		}
	case 1:
		err = tx.Delete(path, znode.AnyVersion)
		opcode, body = wire.OpDelete, encode(nil, path)
	case 2:
		stat, err = tx.SetData(path, data, znode.AnyVersion)
		opcode, body = wire.OpSetData, encode(nil, path, data, stat.Version)
	default:
		stat, err = tx.SetACL(path, acl, znode.AnyVersion)
		opcode, body = wire.OpSetACL, encode(nil, path, acl, stat.Aversion)
	}
	if err != nil {
		return wire.OpError, encode(nil, -101)
	}
	return opcode, body
}

// snapshot starts at a zxid, and lets up to pace transactions pass before each
// node that it writes. Like ZooKeeper's, it lists only the ACLs in use at first.
func (h *history) snapshot(zxid, pace int) []byte {
	buf := encode(fileHeader("ZKSN"), len(h.moments[zxid].sessions))
	for _, id := range h.moments[zxid].sessions {
		buf = encode(buf, id, 4000)
	}
	key := func(r znode.Record) int64 { return int64(r.Policy.Entries()[0].Perms) }
	buf = encode(buf, len(h.moments[zxid].nodes))
	for _, r := range h.moments[zxid].nodes {
		buf = encode(buf, key(r), r.Policy.Entries())
	}
	var visit func(path string)
	visit = func(path string) {
		zxid = min(zxid+h.random.IntN(pace+1), len(h.log))
		now := h.moments[zxid]
		if r, exists := now.nodes[path]; exists {
			buf = appendNode(buf, path, &r, key(r))
			for _, child := range now.children[path] {
				visit(child)
			}
		}
	}
	visit("")
	buf = seal(encode(buf, "/"))
	if h.random.IntN(2) == 0 {
		buf = seal(encode(buf, znode.Zxid(zxid), digestVersion, int64(0)))
	}
	return seal(encode(buf, znode.Zxid(zxid)))
}
