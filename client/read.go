package client

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/coordd/coordd/internal/wire"
)

// A ReadOption changes how a read is served.
type ReadOption uint8

// Linearizable makes a read see every write that was acknowledged, to anyone,
// before it began. It takes one round trip, and about as long as a write. Other
// reads see the session's own writes, but may lag behind those of others.
const Linearizable ReadOption = 1

func (f *Future[T]) with(options []ReadOption) *Future[T] {
	if slices.Contains(options, Linearizable) {
		f.barrier = &f.client.sync(f.ctx).call
	}
	return f
}

// Sync returns once the session's reads see every write that was acknowledged,
// to anyone, before the call.
func (c *Client) Sync(ctx context.Context) error {
	_, err := c.sync(ctx).run()
	return err
}

// SyncAsync is Sync without the wait.
func (c *Client) SyncAsync(ctx context.Context) *Future[struct{}] { return c.sync(ctx).start() }

func (c *Client) sync(ctx context.Context) *Future[struct{}] {
	// A sync that is sent again, and to ZooKeeper, is behind a quorum write there.
	if c.offers().pingLease {
		return newFuture(ctx, c, "sync", "", &wire.Request{Op: wire.Op{Opcode: wire.OpSync, Path: "/"}}, noResult)
	}
	return newFuture(ctx, c, "sync", "", quorumWrite(), noResult)
}

// Get returns a node's data and metadata.
func (c *Client) Get(ctx context.Context, path string, options ...ReadOption) (Node, error) {
	return c.get(ctx, path, false).with(options).run()
}

// GetAsync is Get without the wait.
func (c *Client) GetAsync(ctx context.Context, path string, options ...ReadOption) *Future[Node] {
	return c.get(ctx, path, false).with(options).start()
}

func (c *Client) get(ctx context.Context, path string, watch bool) *Future[Node] {
	return onNode(ctx, c, "get", wire.Op{Opcode: wire.OpGetData, Path: path, Watch: watch}, nodeResult)
}

func nodeResult(call *call, reply *wire.Reply) (Node, error) {
	return Node{call.path, bytes.Clone(reply.Data), reply.Stat}, reply.Code.Err()
}

// Stat returns a node's metadata.
func (c *Client) Stat(ctx context.Context, path string, options ...ReadOption) (Stat, error) {
	return c.stat(ctx, path).with(options).run()
}

// StatAsync is Stat without the wait.
func (c *Client) StatAsync(ctx context.Context, path string, options ...ReadOption) *Future[Stat] {
	return c.stat(ctx, path).with(options).start()
}

func (c *Client) stat(ctx context.Context, path string) *Future[Stat] {
	return onNode(ctx, c, "stat", wire.Op{Opcode: wire.OpExists, Path: path}, statResult)
}

func statResult(_ *call, reply *wire.Reply) (Stat, error) { return reply.Stat, reply.Code.Err() }

// Exists reports whether there is a node at path.
func (c *Client) Exists(ctx context.Context, path string, options ...ReadOption) (bool, error) {
	_, err := c.Stat(ctx, path, options...)
	if errors.Is(err, ErrNoNode) {
		return false, nil
	}
	return err == nil, err
}

// Children returns the names of a node's children, sorted.
func (c *Client) Children(ctx context.Context, path string, options ...ReadOption) ([]string, error) {
	return c.children(ctx, path, false).with(options).run()
}

// ChildrenAsync is Children without the wait.
func (c *Client) ChildrenAsync(ctx context.Context, path string, options ...ReadOption) *Future[[]string] {
	return c.children(ctx, path, false).with(options).start()
}

func (c *Client) children(ctx context.Context, path string, watch bool) *Future[[]string] {
	return onNode(ctx, c, "list", wire.Op{Opcode: wire.OpGetChildren, Path: path, Watch: watch}, namesResult)
}

func namesResult(_ *call, reply *wire.Reply) ([]string, error) {
	slices.Sort(reply.Names)
	return reply.Names, reply.Code.Err()
}

// A NodeACL is a node's access control list. Its version is Stat.Aversion.
type NodeACL struct {
	Entries []ACL
	Stat
}

// ACL returns a node's access control list.
func (c *Client) ACL(ctx context.Context, path string, options ...ReadOption) (NodeACL, error) {
	return c.getACL(ctx, path).with(options).run()
}

// ACLAsync is ACL without the wait.
func (c *Client) ACLAsync(ctx context.Context, path string, options ...ReadOption) *Future[NodeACL] {
	return c.getACL(ctx, path).with(options).start()
}

func (c *Client) getACL(ctx context.Context, path string) *Future[NodeACL] {
	return onNode(ctx, c, "get the ACL of", wire.Op{Opcode: wire.OpGetACL, Path: path}, func(_ *call, reply *wire.Reply) (NodeACL, error) {
		return NodeACL{reply.ACL, reply.Stat}, reply.Code.Err()
	})
}

// GetMany returns several nodes as they all stood at one moment, by path. Those
// that do not exist are left out.
func (c *Client) GetMany(ctx context.Context, paths []string, options ...ReadOption) (map[string]Node, error) {
	paths = slices.Clone(paths)
	request := wire.Request{Op: wire.Op{Opcode: wire.OpMultiRead}, Ops: make([]wire.Op, len(paths))}
	for i, path := range paths {
		request.Ops[i] = wire.Op{Opcode: wire.OpGetData, Path: path}
		if err := c.locate(&request.Ops[i]); err != nil {
			return nil, &Error{"get", path, err}
		}
	}
	return newFuture(ctx, c, "get", "", &request, func(_ *call, reply *wire.Reply) (map[string]Node, error) {
		nodes := make(map[string]Node, len(paths))
		for i, part := range reply.Results[:min(len(paths), len(reply.Results))] {
			switch part.Code {
			case wire.OK:
				nodes[paths[i]] = Node{paths[i], bytes.Clone(part.Data), part.Stat}
			case wire.NoNode:
			default:
				return nil, &Error{"get", paths[i], part.Code.Err()}
			}
		}
		return nodes, reply.Code.Err()
	}).with(options).run()
}

// CountDescendants returns the number of nodes below path, at any depth.
func (c *Client) CountDescendants(ctx context.Context, path string, options ...ReadOption) (int, error) {
	return onNode(ctx, c, "count below", wire.Op{Opcode: wire.OpGetAllChildrenNumber, Path: path}, func(_ *call, reply *wire.Reply) (int, error) {
		return int(reply.Count), reply.Code.Err()
	}).with(options).run()
}

// Ephemerals returns the paths of the session's ephemeral nodes that start with
// prefix, sorted.
func (c *Client) Ephemerals(ctx context.Context, prefix string) ([]string, error) {
	request := wire.Request{Op: wire.Op{Opcode: wire.OpGetEphemerals, Path: c.serverPath(prefix)}}
	paths, err := newFuture(ctx, c, "list ephemerals under", prefix, &request, namesResult).run()
	for i, path := range paths {
		paths[i] = c.clientPath(path)
	}
	return paths, err
}

// WhoAmI returns the session's identities, sorted. Those in the digest scheme
// have only the user's name.
func (c *Client) WhoAmI(ctx context.Context) ([]Identity, error) {
	return newFuture(ctx, c, "who am I", "", &wire.Request{Op: wire.Op{Opcode: wire.OpWhoAmI}}, func(_ *call, reply *wire.Reply) ([]Identity, error) {
		slices.SortFunc(reply.Identities, func(a, b Identity) int { return strings.Compare(a.Scheme+":"+a.ID, b.Scheme+":"+b.ID) })
		return reply.Identities, reply.Code.Err()
	}).run()
}

// AddAuth adds an identity to the session, on this connection and all later
// ones. Credentials that the server refuses end the session.
func (c *Client) AddAuth(ctx context.Context, scheme string, secret []byte) error {
	added := credential{scheme, bytes.Clone(secret)}
	_, err := newFuture(ctx, c, "authenticate", "", added.request(), func(call *call, reply *wire.Reply) (struct{}, error) {
		c.credentials = append(c.credentials, added)
		return noResult(call, reply)
	}).run()
	return err
}
