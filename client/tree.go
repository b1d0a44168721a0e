package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/coordd/coordd/znode"
)

// CreateWithParents is Create, but first adds any missing ancestors, as empty
// persistent nodes with the same ACL. They stay even if it then fails.
func (c *Client) CreateWithParents(ctx context.Context, path string, data []byte, options ...CreateOption) (Node, error) {
	for {
		node, err := c.Create(ctx, path, data, options...)
		parent, _, _ := znode.Split(path)
		if !errors.Is(err, ErrNoNode) || path == "/" {
			return node, err
		}
		var inherited []CreateOption
		if op, _ := createOp(path, data, options); op.ACL != nil {
			inherited = append(inherited, ProtectedBy(op.ACL...))
		}
		_, err = c.CreateWithParents(ctx, parent, nil, inherited...)
		if err != nil && !errors.Is(err, ErrNodeExists) && !errors.Is(err, ErrConnectionLost) {
			return Node{}, err
		}
	}
}

// Update replaces a node's data with what change makes of it, and starts over if
// another has set it in between. An error from change is returned as it is.
func (c *Client) Update(ctx context.Context, path string, change func(old []byte) ([]byte, error)) (Stat, error) {
	for attempt := 0; ; attempt++ {
		node, err := c.Get(ctx, path)
		if err != nil {
			return Stat{}, err
		}
		data, err := change(node.Data)
		if err != nil {
			return Stat{}, err
		}
		stat, err := c.Set(ctx, path, data, node.Version)
		if !errors.Is(err, ErrBadVersion) {
			return stat, err
		}
		// Rivals who all retried at once would collide again.
		time.Sleep(rand.N(100 * time.Microsecond << min(attempt, 7)))
	}
}

const (
	// deleteWindow is how many of DeleteTree's deletes are under way at once.
	deleteWindow = 1024
	// deletePasses is how often DeleteTree starts over when others add nodes.
	deletePasses = 10
)

// DeleteTree removes a node and all below it, children first. It is not atomic:
// after an error, some of them may be gone.
func (c *Client) DeleteTree(ctx context.Context, root string) error {
	if path := c.serverPath(root); path == "/" || path == "/zookeeper" {
		return &Error{"delete", root, fmt.Errorf("%w: that node cannot be deleted", ErrBadArguments)}
	}
	err := c.deleteWalked(ctx, root)
	for passes := 1; errors.Is(err, ErrConnectionLost) || errors.Is(err, ErrNotEmpty) && passes < deletePasses; {
		if errors.Is(err, ErrNotEmpty) {
			passes++
		}
		if err = c.deleteWalked(ctx, root); errors.Is(err, ErrNoNode) {
			return nil
		}
	}
	return err
}

func (c *Client) deleteWalked(ctx context.Context, root string) error {
	var deletes fifo[*Future[struct{}]]
	var failure error
	await := func(leaving int) {
		for deletes.len() > leaving {
			if _, err := deletes.pop().Wait(); failure == nil && !errors.Is(err, ErrNoNode) {
				failure = err
			}
		}
	}
	// The walk meets parents first, so each waits here until it has left them.
	var entered []string
	leaveFor := func(path string) {
		for last := len(entered) - 1; last >= 0 && !strings.HasPrefix(path, Join(entered[last], "")); last-- {
			deletes.push(c.DeleteAsync(ctx, entered[last], AnyVersion))
			entered = entered[:last]
		}
	}
	for node, err := range c.Walk(ctx, root, WalkOptions{SkipData: true}) {
		// A node that cannot be read may still be deleted, if it has no children.
		if err != nil && !errors.Is(err, ErrNoAuth) {
			failure = err
			break
		}
		leaveFor(node.Path)
		entered = append(entered, node.Path)
		if await(deleteWindow); failure != nil {
			break
		}
	}
	if failure == nil {
		leaveFor("")
	}
	await(0)
	return failure
}
