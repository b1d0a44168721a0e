//go:build external

package differential

import (
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// crowded is the size of tree from which deletes outnumber creates.
const crowded = 30

// ordinary returns a request that can be pipelined and leaves the connection open.
func (g *generator) ordinary() wire.Request {
	switch n := g.IntN(100); {
	case n < 30:
		return wire.Request{Op: g.write()}
	case n < 40:
		return g.multi()
	case n < 45:
		path := g.oldPath()
		return wire.Request{Op: wire.Op{Opcode: wire.OpSetACL, Path: path, ACL: g.acl(40), Version: g.version(g.stats[path].Aversion)}}
	case n < 50:
		return request(pick(g, wire.OpPing, wire.OpWhoAmI), "")
	default:
		return g.read()
	}
}

// write returns an operation that is allowed both alone and in a multi.
func (g *generator) write() wire.Op {
	path := g.oldPath()
	version := g.version(g.stats[path].Version)
	switch n := g.IntN(100); {
	case n < 30:
		return wire.Op{Opcode: wire.OpSetData, Path: path, Data: g.data(), Version: version}
	case n < 50 || n < 85 && len(g.paths) > crowded:
		return wire.Op{Opcode: wire.OpDelete, Path: path, Version: version}
	default:
		return g.create()
	}
}

func (g *generator) multi() wire.Request {
	r := request(wire.OpMulti, "")
	for i := range pick(g, 0, 1, 2, 2, 2, 3, 3, 4, 6) {
		op := g.write()
		if g.chance(8) {
			op = g.oddCreate()
		} else if g.chance(15) {
			op = wire.Op{Opcode: wire.OpCheck, Path: g.oldPath()}
			op.Version = g.version(g.stats[op.Path].Version)
		}
		if i > 0 && g.chance(50) { // Build on the part before.
			op.Path, op.Version = r.Ops[i-1].Path, pick(g, znode.AnyVersion, 0, 1)
			if op.ACL != nil && g.chance(75) {
				op.Path = join(op.Path, pick(g, names...))
			}
		}
		if r.Ops = append(r.Ops, op); isEphemeralContainer(op) {
			break
		}
	}
	return r
}

// isEphemeralContainer reports whether ZooKeeper would store a container but,
// until it has, refuse it children. See TestDeliberateDifferences.
func isEphemeralContainer(op wire.Op) bool {
	return op.Opcode == wire.OpCreateContainer && op.Mode.Ephemeral()
}

// read returns a request that has a body and does not change the tree.
func (g *generator) read() wire.Request {
	r := wire.Request{Op: wire.Op{Path: g.oldPath()}}
	switch n := g.IntN(100); {
	case n < 45:
		r.Opcode = pick(g, wire.OpExists, wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2)
		r.Watch = g.chance(70)
		if r.Opcode == wire.OpExists && g.chance(30) {
			r.Path = g.newPath()
		}
	case n < 68:
		r.Opcode = pick(g, wire.OpGetACL, wire.OpGetACL, wire.OpGetAllChildrenNumber, wire.OpGetEphemerals, wire.OpSync)
		if r.Opcode == wire.OpGetEphemerals && g.chance(50) {
			r.Path = pick(g, "", "/", " ", " / ", "/a", "/a/")
		}
		if r.Opcode == wire.OpGetAllChildrenNumber && r.Path == "" {
			r.Path = "/" // See TestDeliberateDifferences.
		}
	case n < 75:
		r = request(wire.OpMultiRead, "")
		for _, path := range g.somePaths() {
			r.Ops = append(r.Ops, wire.Op{Opcode: pick(g, wire.OpGetData, wire.OpGetChildren), Path: path, Watch: g.chance(50)})
		}
	case n < 83:
		r.Opcode, r.WatchKind = wire.OpAddWatch, g.watchKind(wire.AddPersistent, wire.AddRecursive)
	case n < 97:
		r.Opcode, r.WatchKind = pick(g, wire.OpCheckWatches, wire.OpRemoveWatches), g.watchKind(wire.WatchChildren, wire.WatchRecursive)
		if watched := g.actor.watched; len(watched) > 0 && g.chance(80) {
			r.Path = pick(g, watched[max(0, len(watched)-4):]...)
		}
	default:
		return g.setWatches()
	}
	if r.Watch || r.Opcode == wire.OpAddWatch {
		g.actor.watched = append(g.actor.watched, r.Path)
	}
	return r
}

// watchKind is now and then just outside the valid range.
func (g *generator) watchKind(first, last wire.WatchKind) wire.WatchKind {
	if g.chance(4) {
		return pick(g, first-1, last+1)
	}
	return first + wire.WatchKind(g.IntN(int(last-first)+1))
}

func (g *generator) setWatches() wire.Request {
	r := request(pick(g, wire.OpSetWatches, wire.OpSetWatches2), "")
	w := &r.Watches
	w.Since, w.Data, w.Exist, w.Children = g.actor.lastZxid, g.somePaths(), g.somePaths(), g.somePaths()
	if r.Opcode == wire.OpSetWatches2 {
		w.Persistent, w.Recursive = g.somePaths(), g.somePaths()
	}
	if g.chance(50) { // Aim at the line between a change seen and one missed.
		path := g.oldPath()
		w.Data, w.Children = append(w.Data, path), append(w.Children, path)
		w.Since = pick(g, g.stats[path].Mzxid, g.stats[path].Pzxid) - pick[znode.Zxid](g, 0, 1)
	}
	return r
}

func auth(scheme, credential string) wire.Request {
	return wire.Request{Op: wire.Op{Opcode: wire.OpAuth, Data: []byte(credential)}, Scheme: scheme}
}
