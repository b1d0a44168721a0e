package history

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/znode"
)

// A Tree holds nodes by their paths.
type Tree map[string]Node

// A Node is a znode, less its ACL.
type Node struct {
	Data string
	Stat znode.Stat
}

// ReadTree returns the tree of the member at address, after a sync. It is of one
// moment only if nothing changes meanwhile.
func ReadTree(address string) (Tree, error) {
	conn, err := wiretest.Open(address, time.Minute)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err := conn.Call(wire.Request{Op: wire.Op{Opcode: wire.OpSync, Path: "/"}}); err != nil {
		return nil, err
	}
	tree := Tree{}
	for unread := []string{"/"}; len(unread) > 0; {
		batch := unread[:min(len(unread), 100)]
		unread = unread[len(batch):]
		var requests []wire.Request
		for _, at := range batch {
			requests = append(requests,
				wire.Request{Op: wire.Op{Opcode: wire.OpGetData, Path: at}},
				wire.Request{Op: wire.Op{Opcode: wire.OpGetChildren, Path: at}})
		}
		if err := conn.Send(requests...); err != nil {
			return nil, err
		}
		for _, request := range requests {
			reply, err := conn.Receive()
			if err != nil {
				return nil, err
			} else if reply.Code != wire.OK {
				return nil, fmt.Errorf("read %s: %v", request.Path, reply.Code)
			}
			if request.Opcode == wire.OpGetData {
				tree[request.Path] = Node{string(reply.Data), reply.Stat}
			}
			for _, name := range reply.Names {
				unread = append(unread, path.Join(request.Path, name))
			}
		}
	}
	return tree, nil
}

// Ephemerals returns the paths of the ephemeral nodes, in order.
func (t Tree) Ephemerals() []string {
	return t.paths(func(_ string, n Node) bool { return n.Stat.EphemeralOwner != 0 })
}

func (t Tree) paths(keep func(string, Node) bool) (paths []string) {
	for at, n := range t {
		if keep(at, n) {
			paths = append(paths, at)
		}
	}
	slices.Sort(paths)
	return paths
}

// modelled returns what the model can predict, which leaves out times.
func (t Tree) modelled() Tree {
	part := Tree{}
	for at, n := range t {
		if modelled(at) {
			part[at] = Node{n.Data, timeless(n.Stat)}
		}
	}
	return part
}

func timeless(stat znode.Stat) znode.Stat {
	stat.Ctime, stat.Mtime = 0, 0
	return stat
}

// difference describes the first node in which two trees differ, if any.
func difference(a, b Tree) string {
	describe := func(t Tree, at string) string {
		if n, ok := t[at]; ok {
			return fmt.Sprintf("%.40q %+v", n.Data, n.Stat)
		}
		return "missing"
	}
	for _, at := range slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))) {
		if a[at] != b[at] {
			return fmt.Sprintf("%s is %s in the one and %s in the other", at, describe(a, at), describe(b, at))
		}
	}
	return ""
}
