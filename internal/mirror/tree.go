// Package mirror compares and copies live subtrees through the client protocol,
// so either side may be coordd or ZooKeeper.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/znode"
)

// A Tree is the subtree at Root, seen through a Client that has no chroot.
type Tree struct {
	Client *client.Client
	Root   string
}

// A name is a node's path below its tree's root, which is itself "".
type name string

func (t Tree) path(n name) string { return cmp.Or(strings.TrimSuffix(t.Root, "/")+string(n), "/") }

func (t Tree) name(path string) name {
	return name(strings.TrimSuffix(strings.TrimPrefix(path, strings.TrimSuffix(t.Root, "/")), "/"))
}

func (n name) within(ancestor name) bool {
	rest, found := strings.CutPrefix(string(n), string(ancestor))
	return found && (rest == "" || rest[0] == '/')
}

// compare gives the order of a walk, in which "/a/b" is before "/a-b".
func (n name) compare(other name) int {
	return strings.Compare(strings.ReplaceAll(string(n), "/", "\x00"), strings.ReplaceAll(string(other), "/", "\x00"))
}

// An entry is all that a client can learn of a node.
type entry struct {
	client.Node
	acl []client.ACL
	// hidden is set if the ACL keeps any of that from this client.
	hidden bool
}

// window is how many requests are under way at once, on each side.
const window = 128

// complete adds the ACL to a read that ended with err. It returns nil for a
// node that is not there.
func complete(node client.Node, err error, acl *client.Future[client.NodeACL]) (*entry, error) {
	list, aclErr := acl.Wait()
	switch err = cmp.Or(err, aclErr); {
	case errors.Is(err, client.ErrNoNode):
		return nil, nil
	case err != nil && !errors.Is(err, client.ErrNoAuth):
		return nil, err
	}
	// Without the admin permission, a server shows "x" for each hash.
	masked := func(e client.ACL) bool { return e.Scheme == znode.SchemeDigest && strings.HasSuffix(e.ID, ":x") }
	return &entry{node, list.Entries, err != nil || slices.ContainsFunc(list.Entries, masked)}, nil
}

// read starts reading one node, and returns the function that waits for it.
func (t Tree) read(ctx context.Context, n name) func() (*entry, error) {
	get, acl := t.Client.GetAsync(ctx, t.path(n)), t.Client.ACLAsync(ctx, t.path(n))
	return func() (*entry, error) {
		node, err := get.Wait()
		node.Path = t.path(n)
		return complete(node, err, acl)
	}
}

// entries yields the tree's nodes in order of name, and nothing after an error.
func (t Tree) entries(ctx context.Context) iter.Seq2[*entry, error] {
	return func(yield func(*entry, error) bool) {
		var pending []func() (*entry, error)
		yieldAllBut := func(left int) bool {
			for ; len(pending) > left; pending = pending[1:] {
				if e, err := pending[0](); (e != nil || err != nil) && (!yield(e, err) || err != nil) {
					return false
				}
			}
			return true
		}
		if err := t.Client.Sync(ctx); err != nil {
			yield(nil, err)
			return
		}
		for node, err := range t.Client.Walk(ctx, t.Root, client.WalkOptions{}) {
			acl := t.Client.ACLAsync(ctx, node.Path)
			if pending = append(pending, func() (*entry, error) { return complete(node, err, acl) }); !yieldAllBut(window) {
				return
			}
		}
		yieldAllBut(0)
	}
}

// A pair is what two trees have by one name. Either may be nil.
type pair struct {
	name        name
	left, right *entry
}

// describesServers reports whether n is among the nodes that are each
// ensemble's own, and was not asked for by name.
func describesServers(left, right Tree, n name) bool {
	return (left.Root == "/" || right.Root == "/") && n.within("/zookeeper")
}

// pairs walks two trees in step, and yields nothing after an error.
func pairs(ctx context.Context, left, right Tree) iter.Seq2[pair, error] {
	return func(yield func(pair, error) bool) {
		nextLeft, stopLeft := iter.Pull2(left.entries(ctx))
		defer stopLeft()
		nextRight, stopRight := iter.Pull2(right.entries(ctx))
		defer stopRight()
		l, leftErr, _ := nextLeft()
		r, rightErr, _ := nextRight()
		for leftErr == nil && rightErr == nil && (l != nil || r != nil) {
			var p pair
			if r == nil || l != nil && left.name(l.Path).compare(right.name(r.Path)) <= 0 {
				p.name, p.left = left.name(l.Path), l
			}
			if p.left == nil || r != nil && right.name(r.Path) == p.name {
				p.name, p.right = right.name(r.Path), r
			}
			if !describesServers(left, right, p.name) && !yield(p, nil) {
				return
			}
			if p.left != nil {
				l, leftErr, _ = nextLeft()
			}
			if p.right != nil {
				r, rightErr, _ = nextRight()
			}
		}
		if err := cmp.Or(leftErr, rightErr); err != nil {
			yield(pair{}, err)
		}
	}
}

func (p pair) withoutEphemerals() pair {
	if p.left != nil && p.left.EphemeralOwner != 0 {
		p.left = nil
	}
	if p.right != nil && p.right.EphemeralOwner != 0 {
		p.right = nil
	}
	return p
}

// sameData keeps ZooKeeper's null apart from empty.
func (p pair) sameData() bool {
	return slices.Equal(p.left.Data, p.right.Data) && (p.left.Data == nil) == (p.right.Data == nil)
}

func (p pair) sameACL() bool { return slices.Equal(p.left.acl, p.right.acl) }
