//go:build external

package differential

import (
	"bytes"
	"math"
	"strings"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

var (
	// Few names, so that requests collide; one is a prefix of another.
	names = []string{"a", "b", "ab", "c"}

	oddNames = []string{
		"", ".", "..", "...", ".a", "a.", " ", "a b", "a/", "/a", "./a", "../a", "zookeeper", "0000000001",
		strings.Repeat("n", 300),
		// Each side of every boundary of the characters allowed. Those above
		// U+FFFF are left to TestScripts, since ZooKeeper garbles them in replies.
		"\x00", "a\x00", "\x01", "\x1f", "~", "\x7f", "\u009f", "\u00a0", "é", "\ud7ff", "\ue000", "\uf8ff",
		"\uf900", "\uffef", "\ufff0", "\uffff",
	}
	oddPaths = []string{
		"/", "/", "/", "", " ", " / ", "a", "a/b", "//", "/zookeeper", "/zookeeper/", "/zookeeper/config", "/zookeeper/quota",
	}

	credentials = []string{"ann:1", "ann:1", "ann:2", "bob:1", "bob:1", "cat", "dan:", ":1", "eve:1:2", "", "super:guess"}

	validIdentities = []znode.Identity{
		znode.Anyone, znode.Anyone, znode.Anyone,
		{Scheme: "auth"}, {Scheme: "auth"}, {Scheme: "auth", ID: "ignored"},
		znode.Digest("ann:1"), znode.Digest("ann:1"), znode.Digest("bob:1"), znode.Digest("cat"), znode.Digest(":1"),
		{Scheme: "digest", ID: "ann:hash"}, {Scheme: "digest", ID: "ann:hash::"},
		{Scheme: "ip", ID: "127.0.0.1"}, {Scheme: "ip", ID: "127.0.0.2"}, {Scheme: "ip", ID: "127.0.0.0/31"},
		{Scheme: "ip", ID: "127.0.0.2/31"}, {Scheme: "ip", ID: "127.9.9.9/8"}, {Scheme: "ip", ID: "0.0.0.0/0"},
		{Scheme: "ip", ID: "127.0.0.1/32"},
	}
	invalidIdentities = []znode.Identity{
		{}, {Scheme: "world"}, {Scheme: "world", ID: "someone"}, {Scheme: "World", ID: "anyone"},
		{Scheme: "digest"}, {Scheme: "digest", ID: "ann"}, {Scheme: "digest", ID: "ann:"},
		{Scheme: "digest", ID: ":"}, {Scheme: "digest", ID: "a:b:c"}, {Scheme: "digest", ID: "a::c"},
		{Scheme: "ip"}, {Scheme: "ip", ID: "localhost"}, {Scheme: "ip", ID: "127.0.0"}, {Scheme: "ip", ID: "127.0.0.256"},
		{Scheme: "ip", ID: "127.0.0.1/33"}, {Scheme: "ip", ID: "127.0.0.1/"}, {Scheme: "ip", ID: "127.0.0.1/-1"},
		{Scheme: "sasl", ID: "ann"}, {Scheme: "x509", ID: "CN=ann"}, {Scheme: "super"}, {Scheme: "unknown", ID: "a"},
	}
)

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func join(parent, name string) string { return strings.TrimSuffix(parent, "/") + "/" + name }

// oldPath usually names a node that exists.
func (g *generator) oldPath() string {
	if len(g.paths) == 0 || g.chance(20) {
		return g.newPath()
	}
	if g.chance(50) {
		// Favouring a few nodes makes watches and writes meet.
		return pick(g, g.paths[max(0, len(g.paths)-4):]...)
	}
	return pick(g, g.paths...)
}

// newPath usually names a node that could be created.
func (g *generator) newPath() string {
	parent := "/"
	if len(g.paths) > 0 && g.chance(75) {
		parent = pick(g, g.paths...)
	}
	switch n := g.IntN(100); {
	case n < 10:
		return pick(g, oddPaths...)
	case n < 22:
		return join(parent, pick(g, oddNames...))
	case n < 24:
		return join(pick(g, oddPaths...), pick(g, names...))
	case n < 28:
		return join(join(parent, pick(g, names...)), pick(g, names...))
	default:
		return join(parent, pick(g, names...))
	}
}

func (g *generator) somePaths() []string {
	paths := make([]string, g.IntN(4))
	for i := range paths {
		paths[i] = g.oldPath()
	}
	return paths
}

func (g *generator) data() []byte {
	if g.chance(1) {
		return bytes.Repeat([]byte{byte(g.Uint32())}, g.IntN(80_000))
	}
	return pick(g, nil, []byte{}, []byte("same"), []byte{0, 0xff, byte(g.Uint32())})
}

// version is often, but not always, one that matches current.
func (g *generator) version(current int32) int32 {
	return pick(g, znode.AnyVersion, znode.AnyVersion, znode.AnyVersion, current, current, current,
		pick(g, current+1, current-1, 0, -2, math.MaxInt32))
}

func (g *generator) acl(percentOpen int) []znode.ACL {
	if g.chance(percentOpen) {
		return znode.OpenACL()
	}
	acl := make([]znode.ACL, pick(g, 0, 1, 1, 1, 1, 2, 2, 2, 3, 3, 5))
	for i := range acl {
		some := znode.Perms(g.IntN(int(znode.PermAll) + 1))
		acl[i].Perms = pick(g, znode.PermAll, znode.PermAll, some, some, some, pick[znode.Perms](g, 0, 32, -1))
		acl[i].Identity = pick(g, validIdentities...)
		if g.chance(8) {
			acl[i].Identity = pick(g, invalidIdentities...)
		}
		if i > 0 && g.chance(15) {
			acl[i] = acl[0]
		}
	}
	return acl
}

// create returns a create whose opcode, mode and time to live agree.
func (g *generator) create() wire.Op {
	op := wire.Op{Opcode: pick(g, wire.OpCreate, wire.OpCreate2), Path: g.newPath(), Data: g.data(), ACL: g.acl(70)}
	op.Mode = pick(g, wire.ModePersistent, wire.ModeEphemeral, wire.CreateMode(g.IntN(7)), wire.CreateMode(g.IntN(7)))
	if op.Mode == wire.ModeContainer {
		op.Opcode = wire.OpCreateContainer
	} else if op.Mode.TTL() {
		op.Opcode, op.TTLMillis = wire.OpCreateTTL, pick[int64](g, 86_400_000, znode.MaxTTLMillis)
	}
	return op
}

// oddCreate returns a create whose opcode, mode and time to live need not agree.
func (g *generator) oddCreate() wire.Op {
	op := g.create()
	op.Opcode = pick(g, wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL)
	op.Mode = wire.CreateMode(g.IntN(9) - 1)
	op.TTLMillis = pick[int64](g, 0, 86_400_000, znode.MaxTTLMillis+1)
	// A negative time with any other mode stops ZooKeeper.
	if op.Mode.TTL() && g.chance(25) {
		op.TTLMillis = -1
	}
	return op
}
