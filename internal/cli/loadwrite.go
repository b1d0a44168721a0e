package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/znode"
)

// A loading is the writes of a load, with the means to undo them.
//
// A node's own ACL may forbid adding its children, or taking them away again. So
// until the end, such a node also grants everything to an identity that is made
// up for this load. That lets in nobody else, even if the load is killed.
type loading struct {
	// ctx does not end, so that the outcome of every write is known.
	ctx    context.Context
	client *client.Client
	// credential is the made-up identity's, and is presented when first needed.
	credential string
	presented  bool

	undo, seal []request
}

// A request is made by calling it.
type request func() (wait func() error)

func (l *loader) write() error {
	w := &loading{ctx: context.WithoutCancel(l.ctx), client: l.client, credential: "coordd-load:" + rand.Text()}
	var ancestors pipeline
	for _, path := range l.ancestors {
		w.create(&ancestors, exportedNode{path: path, data: []byte{}}, true)
	}
	err := ancestors.finish()
	if err == nil {
		err = l.each(w.put)
	}
	if err != nil {
		slices.Reverse(w.undo)
		if failure := makeAll(w.undo); failure != nil {
			return fmt.Errorf("%w\nPart of the load remains, since undoing it failed too: %w", err, failure)
		}
		// Wrapping an unknown outcome would be wrong now that it is undone.
		return reworded{err.Error() + "\nThe load was undone", undoneCause(err)}
	}
	if err := makeAll(w.seal); err != nil {
		return fmt.Errorf("%w\nAll data is loaded, but some ACLs still have an entry for digest:coordd-load", err)
	}
	return nil
}

func undoneCause(err error) error {
	if errors.Is(err, client.ErrOutcomeUnknown) {
		return client.ErrConnectionLost
	}
	return err
}

// makeAll goes on after a failure, and returns the first.
func makeAll(requests []request) error {
	var all pipeline
	for _, request := range requests {
		all.add(request())
	}
	return all.finish()
}

func (w *loading) put(requests *pipeline, node exportedNode, planned *plannedNode) {
	if !planned.exists {
		w.create(requests, node, planned.hasChildren)
		return
	}
	if old := planned.oldACL; old != nil {
		write := w.client.SetACLAsync(w.ctx, node.path, w.withOwnEntry(requests, node), old.Aversion)
		w.track(requests, errorOf(write), w.setACL(node.path, old.Entries))
	}
	if old := planned.oldData; old != nil {
		write := w.client.SetAsync(w.ctx, node.path, node.data, old.Version)
		w.track(requests, errorOf(write), func() func() error {
			return errorOf(w.client.SetAsync(w.ctx, old.Path, old.Data, old.Version+1))
		})
	}
}

func (w *loading) create(requests *pipeline, node exportedNode, hasChildren bool) {
	path, acl := node.path, node.acl
	if acl == nil {
		acl = znode.OpenACL()
	} else if hasChildren && !slices.Contains(acl, znode.OpenACL()[0]) {
		acl = w.withOwnEntry(requests, node)
	}
	write := w.client.CreateAsync(w.ctx, path, node.data, client.ProtectedBy(acl...))
	w.track(requests, errorOf(write), func() func() error { return errorOf(w.client.DeleteAsync(w.ctx, path, 0)) })
}

// withOwnEntry returns the ACL for node to have until the load is sealed.
func (w *loading) withOwnEntry(requests *pipeline, node exportedNode) []client.ACL {
	if !w.presented {
		w.presented = true
		err := w.client.AddAuth(w.ctx, znode.SchemeDigest, []byte(w.credential))
		requests.err = cmp.Or(requests.err, err)
	}
	w.seal = append(w.seal, w.setACL(node.path, node.acl))
	return append(slices.Clip(node.acl), client.ACL{Perms: znode.PermAll, Identity: znode.Digest(w.credential)})
}

func (w *loading) setACL(path string, acl []client.ACL) request {
	return func() func() error { return errorOf(w.client.SetACLAsync(w.ctx, path, acl, client.AnyVersion)) }
}

// track notes how to undo a write, unless it turns out to have failed.
func (w *loading) track(requests *pipeline, wait func() error, undo request) {
	requests.add(func() error {
		err := wait()
		if err == nil {
			w.undo = append(w.undo, undo)
		} else if errors.Is(err, client.ErrOutcomeUnknown) {
			w.undo = append(w.undo, func() func() error { return ignoring(undo(), client.ErrNoNode, client.ErrBadVersion) })
		}
		return err
	})
}
