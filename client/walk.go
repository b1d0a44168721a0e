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

// How far ahead a walk reads. With data, each node may be a megabyte.
const walkWindow, walkDataWindow = 1024, 256

// Walk yields the node at root and all below it, each before its children and
// those in order of name. It is not a snapshot: nodes that come or go meanwhile
// may be left out.
//
// Where the ACLs hide a node or its children, it yields only the Path, with
// ErrNoAuth, and goes on. Any other error is the last thing yielded.
func (c *Client) Walk(ctx context.Context, root string, options WalkOptions) iter.Seq2[Node, error] {
	window := walkDataWindow
	if options.SkipData {
		window = walkWindow
	}
	return func(yield func(Node, error) bool) {
		w := walk{ctx, c, options}
		// What is left to do, with the next thing last.
		stops := []*stop{{Node: Node{Path: root}}}
		for len(stops) > 0 {
			next := stops[len(stops)-1]
			if !next.read {
				ahead := max(0, len(stops)-window)
				stops = append(stops[:ahead], w.resolve(stops[ahead:])...)
				continue
			}
			stops = slices.Delete(stops, len(stops)-1, len(stops))
			if !yield(next.Node, next.err) || next.err != nil && !errors.Is(next.err, ErrNoAuth) {
				return
			}
		}
	}
}

// A stop is a node on a walk's way, or those of its children not yet listed.
type stop struct {
	Node
	depth int
	err   error
	read  bool

	children bool
	after    string
}

type walk struct {
	ctx    context.Context
	client *Client
	WalkOptions
}

// resolve takes every stop one step further, in one round trip. It returns them
// with what they have led to, in the same order: last first.
func (w *walk) resolve(stops []*stop) (resolved []*stop) {
	waits := make([]func() []*stop, len(stops))
	for i, s := range stops {
		switch {
		case s.read:
		case s.children:
			waits[i] = w.list(s)
		default:
			waits[i] = w.read(s)
		}
	}
	for i, wait := range waits {
		if wait == nil {
			resolved = append(resolved, stops[i])
		} else {
			resolved = append(resolved, wait()...)
		}
	}
	return resolved
}

func (w *walk) read(s *stop) (wait func() []*stop) {
	op := wire.Op{Opcode: wire.OpGetData, Path: s.Path}
	if w.SkipData {
		op.Opcode = wire.OpExists
	}
	// It is not ordered, so that it survives a lost connection whatever follows it.
	f := onNode(w.ctx, w.client, "get", op, nodeResult)
	w.client.submit(&f.call)
	return func() []*stop {
		node, err := f.Wait()
		if err != nil {
			return s.failed(err)
		}
		if s.Node, s.read = node, true; node.NumChildren == 0 || w.Depth > 0 && s.depth == w.Depth {
			return []*stop{s}
		}
		return []*stop{{Node: Node{Path: s.Path}, depth: s.depth + 1, children: true}, s}
	}
}

func (w *walk) list(s *stop) (wait func() []*stop) {
	waitForPage := w.client.askForPage(w.ctx, s.Path, s.after)
	return func() (stops []*stop) {
		page, err := waitForPage()
		if err != nil {
			return s.failed(err)
		}
		if s.after = page.last; s.after != "" {
			stops = append(stops, s)
		}
		for _, name := range slices.Backward(page.names) {
			stops = append(stops, &stop{Node: Node{Path: Join(s.Path, name)}, depth: s.depth})
		}
		return stops
	}
}

func (s *stop) failed(err error) []*stop {
	if s.depth > 0 && errors.Is(err, ErrNoNode) {
		return nil
	}
	s.err, s.read = err, true
	return []*stop{s}
}
