package recipes

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/coordd/coordd/client"
)

// cacheBatch is the most nodes that a Cache reads at once.
const cacheBatch = 256

// A Cache is a copy in memory of a node and all below it, as far as the ACLs let
// them be read. It lags behind the tree and may skip states, but converges on it.
type Cache struct {
	root     string
	onChange func(Change)
	ready    chan struct{}
	setReady func()

	// following is held by Follow, which alone changes nodes.
	following sync.Mutex
	mu        sync.RWMutex
	nodes     map[string]*cached
}

type cached struct {
	client.Node
	children map[string]struct{}
}

// A Change is a node that a Cache has gained, updated or lost. Its Type is
// client.Created, client.DataChanged or client.Deleted.
type Change struct {
	Type client.EventType
	client.Node
}

// NewCache returns an empty cache of the tree at root, for Follow to fill. Unless
// onChange is nil, Follow calls it after each change, and waits for it.
func NewCache(root string, onChange func(Change)) *Cache {
	if onChange == nil {
		onChange = func(Change) {}
	}
	c := &Cache{root: root, onChange: onChange, ready: make(chan struct{}), nodes: map[string]*cached{}}
	c.setReady = sync.OnceFunc(func() { close(c.ready) })
	return c
}

// Follow keeps the cache up to date until ctx or the session ends, and returns
// why. The contents stay. Called again with a new session, as under client.Run,
// it reports just what has changed in between.
func (c *Cache) Follow(ctx context.Context, session *client.Client) error {
	return c.follow(ctx, session, func() bool { return true })
}

// Ready is closed when the whole tree has first been read.
func (c *Cache) Ready() <-chan struct{} { return c.ready }

// Get returns a node, whose Data must not be changed. What its Stat says of its
// children and its ACL may be out of date.
func (c *Cache) Get(path string) (node client.Node, ok bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n := c.nodes[path]; n != nil {
		return n.Node, true
	}
	return node, false
}

// Children returns the names of a node's children, sorted.
func (c *Cache) Children(path string) []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n := c.nodes[path]; n != nil {
		return slices.Sorted(maps.Keys(n.children))
	}
	return nil
}

// follow calls caughtUp after each round of changes, and stops if that says so.
func (c *Cache) follow(ctx context.Context, session *client.Client, caughtUp func() (more bool)) error {
	c.following.Lock()
	defer c.following.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events, err := session.WatchTree(ctx, c.root)
	if err == nil {
		err = c.reload(ctx, session)
	}
	for err == nil {
		if c.setReady(); !caughtUp() {
			return nil
		}
		err = c.catchUp(ctx, session, events)
	}
	return failed("cache", c.root, err)
}

// catchUp waits for an event, and reads the nodes that it and those behind it name.
func (c *Cache) catchUp(ctx context.Context, session *client.Client, events <-chan client.Event) error {
	var paths []string
	for first := true; first || len(events) > 0 && len(paths) < cacheBatch; first = false {
		switch event, open := <-events; {
		case !open || event.Type == client.Ended:
			return cmp.Or(event.Err, ctx.Err())
		case event.Type == client.Gap:
			return c.reload(ctx, session)
		case event.Type != client.DataChanged || !slices.Contains(paths, event.Path):
			paths = append(paths, event.Path)
		}
	}
	for i, read := range readAll(ctx, session, paths) {
		switch node, err := read(); {
		case err == nil:
			c.put(node)
		case isAny(err, client.ErrNoNode, client.ErrNoAuth):
			c.drop(paths[i])
		default:
			return err
		}
	}
	return nil
}

func (c *Cache) reload(ctx context.Context, session *client.Client) error {
	// A new session may be on a server that is behind what the cache has seen.
	if err := session.Sync(ctx); err != nil {
		return err
	}
	found := make(map[string]bool, len(c.nodes))
	for node, err := range session.Walk(ctx, c.root, client.WalkOptions{}) {
		if err == nil {
			found[node.Path] = true
			c.put(node)
		} else if !isAny(err, client.ErrNoNode, client.ErrNoAuth) {
			return err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(c.nodes)) {
		if !found[path] {
			c.drop(path)
		}
	}
	return nil
}

// put leaves out a node whose parent is missing. Either that cannot be read, or
// both were created since it was, and their events are on the way.
func (c *Cache) put(node client.Node) {
	n, parent := c.nodes[node.Path], c.nodes[path.Dir(node.Path)]
	if n == nil && parent == nil && node.Path != c.root {
		return
	}
	change := Change{client.DataChanged, node}
	c.mu.Lock()
	if n == nil {
		n, change.Type = &cached{}, client.Created
		c.nodes[node.Path] = n
		if node.Path != c.root {
			if parent.children == nil {
				parent.children = map[string]struct{}{}
			}
			parent.children[path.Base(node.Path)] = struct{}{}
		}
	}
	// The times tell apart equal zxids of an ensemble that was wiped and refilled.
	changed := change.Type == client.Created || n.Mzxid != node.Mzxid || n.Mtime != node.Mtime
	n.Node = node
	c.mu.Unlock()
	if changed {
		c.onChange(change)
	}
}

// drop removes a node, after all below it.
func (c *Cache) drop(gone string) {
	n := c.nodes[gone]
	if n == nil {
		return
	}
	for _, name := range c.Children(gone) {
		c.drop(client.Join(gone, name))
	}
	c.mu.Lock()
	delete(c.nodes, gone)
	if gone != c.root {
		delete(c.nodes[path.Dir(gone)].children, path.Base(gone))
	}
	c.mu.Unlock()
	c.onChange(Change{client.Deleted, n.Node})
}
