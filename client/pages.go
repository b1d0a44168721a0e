package client

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/coordd/coordd/internal/wire"
)

// ChildPages yields the names of a node's children in order, some thousands at a
// time, so that a huge list delays no other request. One that is there throughout
// is listed exactly once. ZooKeeper has no pages, and gives all the names as one.
func (c *Client) ChildPages(ctx context.Context, path string) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		for after := ""; ; {
			page, err := c.askForPage(ctx, path, after)()
			if after = page.last; !yield(page.names, err) || after == "" {
				return
			}
		}
	}
}

type page struct {
	names []string
	// last is the name after which the next page starts, if there is one.
	last string
}

func (c *Client) askForPage(ctx context.Context, path, after string) (wait func() (page, error)) {
	op := wire.Op{Opcode: wire.OpGetChildren, Path: path}
	if c.offers().listPage {
		op.Opcode, op.After = wire.OpListPage, after
	}
	f := onNode(ctx, c, "list", op, func(call *call, reply *wire.Reply) (page, error) {
		names, err := namesResult(call, reply)
		p := page{names: slices.DeleteFunc(names, func(name string) bool { return name <= after })}
		if reply.More && len(p.names) > 0 {
			p.last = p.names[len(p.names)-1]
		}
		return p, err
	})
	c.submit(&f.call)
	return func() (page, error) {
		p, err := f.Wait()
		if op.Opcode == wire.OpListPage && errors.Is(err, ErrUnimplemented) && !c.offers().listPage {
			return c.askForPage(ctx, path, after)() // The session has moved to ZooKeeper.
		}
		return p, err
	}
}
