package mirror

import (
	"context"
	"errors"
	"fmt"

	"github.com/coordd/coordd/client"
)

// A writer brings nodes of the target up to date, given in order of name.
type writer struct {
	ctx            context.Context
	source, target Tree
	counts         Counts
	// deleted is the last subtree that went.
	deleted *name
	pending pipeline
}

func (w *writer) reconcile(p pair) error {
	if p.left != nil && p.left.EphemeralOwner != 0 {
		w.counts.Ephemerals++
		p.left = nil
	}
	if w.deleted != nil && p.name.within(*w.deleted) {
		return nil
	}
	switch path := w.target.path(p.name); {
	case p.left == nil && p.name == "":
		return fmt.Errorf("the source has no persistent node %q, so the target is left as it is", w.source.Root)
	case p.left == nil && p.right == nil:
		return nil
	case p.left == nil:
		return w.delete(p.name, p.right)
	case p.left.hidden:
		return errHidden("source", p.left)
	case p.right == nil && p.name == "":
		w.counts.Nodes, w.counts.Created = w.counts.Nodes+1, w.counts.Created+1
		_, err := w.target.Client.CreateWithParents(w.ctx, path, p.left.Data, client.ProtectedBy(p.left.acl...))
		return inTarget(err)
	case p.right == nil:
		w.counts.Created++
		expect(w, w.target.Client.CreateAsync(w.ctx, path, p.left.Data, client.ProtectedBy(p.left.acl...)))
	case p.right.hidden:
		return errHidden("target", p.right)
	case p.right.EphemeralOwner != 0:
		return fmt.Errorf("%q is ephemeral in the target, so some client is using it there", path)
	case !p.sameData() || !p.sameACL():
		if w.counts.Changed++; !p.sameData() {
			expect(w, w.target.Client.SetAsync(w.ctx, path, p.left.Data, client.AnyVersion))
		}
		if !p.sameACL() {
			expect(w, w.target.Client.SetACLAsync(w.ctx, path, p.left.acl, client.AnyVersion))
		}
	}
	w.counts.Nodes++
	return w.pending.await(window)
}

func errHidden(side string, e *entry) error {
	return fmt.Errorf("the %s: read %q and its ACL: %w", side, e.Path, client.ErrNoAuth)
}

func (w *writer) delete(n name, e *entry) error {
	w.deleted = &n
	if w.counts.Deleted++; e.NumChildren > 0 || e.hidden {
		return inTarget(w.target.Client.DeleteTree(w.ctx, e.Path))
	}
	expect(w, w.target.Client.DeleteAsync(w.ctx, e.Path, client.AnyVersion))
	return w.pending.await(window)
}

func expect[T any](w *writer, write *client.Future[T]) {
	w.pending = append(w.pending, func() error {
		_, err := write.Wait()
		return inTarget(err)
	})
}

// A pipeline holds what waits for each request under way, oldest first.
type pipeline []func() error

// await waits until no more than left are unanswered.
func (p *pipeline) await(left int) error {
	for ; len(*p) > left; *p = (*p)[1:] {
		if err := (*p)[0](); err != nil {
			return err
		}
	}
	return nil
}

// inTarget passes over a missing parent. It came after the source was last
// looked at there, so its event will bring it, and then this node's again.
func inTarget(err error) error {
	if err == nil || errors.Is(err, client.ErrNoNode) {
		return nil
	}
	return fmt.Errorf("the target: %w", err)
}
