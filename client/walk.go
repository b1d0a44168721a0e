package client

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/coordd/coordd/internal/wire"
)

// WalkOptions limit a Walk.
type WalkOptions struct {
	// Depth is how many levels below the root to visit. Zero means all.
	Depth int
	// SkipData leaves each Node's Data nil.
	SkipData bool
}

// The siblings that a walk reads at once. With data, each may be a megabyte.
const walkWindow, walkDataWindow = 512, 128

// longestUnpaged is the most children that a walk lists in one request.
const longestUnpaged = 1000

// Walk yields the node at root and all below it, each before its children and
// those in order of name. It is not a snapshot: nodes that come or go meanwhile
// may be left out.
//
// A node that the ACLs hide is yielded with only its Path and ErrNoAuth, and the
// walk goes on past it. Any other error is the last thing yielded.
func (c *Client) Walk(ctx context.Context, root string, options WalkOptions) iter.Seq2[Node, error] {
	return func(yield func(Node, error) bool) {
		w := walk{ctx, c, options, yield}
		w.visit([]string{root}, 0)
	}
}

type walk struct {
	ctx    context.Context
	client *Client
	WalkOptions
	yield func(Node, error) bool
}

// visit reports whether to go on.
func (w *walk) visit(siblings []string, depth int) bool {
	window := walkDataWindow
	if w.SkipData {
		window = walkWindow
	}
	for paths := range slices.Chunk(siblings, window) {
		reads, lists := make([]*Future[Node], len(paths)), make([]*Future[[]string], len(paths))
		for i, path := range paths {
			reads[i] = w.read(path)
		}
		for i, read := range reads {
			if node, _ := read.Wait(); w.enters(node, depth) && node.NumChildren <= longestUnpaged {
				lists[i] = w.client.children(w.ctx, node.Path, false)
				w.client.submit(&lists[i].call)
			}
		}
		for i, path := range paths {
			if !w.descend(path, reads[i], lists[i], depth) {
				return false
			}
			reads[i], lists[i] = nil, nil
		}
	}
	return true
}

func (w *walk) enters(node Node, depth int) bool {
	return node.NumChildren > 0 && (w.Depth == 0 || depth < w.Depth)
}

// read is not ordered, so that it survives a lost connection whatever follows it.
func (w *walk) read(path string) *Future[Node] {
	op := wire.Op{Opcode: wire.OpGetData, Path: path}
	if w.SkipData {
		op.Opcode = wire.OpExists
	}
	f := onNode(w.ctx, w.client, "get", op, nodeResult)
	w.client.submit(&f.call)
	return f
}

func (w *walk) descend(path string, read *Future[Node], list *Future[[]string], depth int) bool {
	node, err := read.Wait()
	if errors.Is(err, ErrNoNode) && depth > 0 {
		return true
	} else if err != nil {
		return w.yield(Node{Path: path}, err) && errors.Is(err, ErrNoAuth)
	}
	if more := w.yield(node, nil); !more || !w.enters(node, depth) {
		return more
	}
	pages := w.client.ChildPages(w.ctx, path)
	if list != nil {
		pages = func(yield func([]string, error) bool) { yield(list.Wait()) }
	}
	for children, err := range pages {
		// The node has gone, or been hidden, since it was read.
		if errors.Is(err, ErrNoNode) || errors.Is(err, ErrNoAuth) {
			break
		} else if err != nil {
			w.yield(Node{Path: path}, err)
			return false
		}
		for i, name := range children {
			children[i] = Join(path, name)
		}
		if !w.visit(children, depth+1) {
			return false
		}
	}
	return true
}
