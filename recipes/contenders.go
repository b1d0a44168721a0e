package recipes

import (
	"context"
	"errors"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/session"
)

// A Contender holds or waits for a Lock, RWLock, Semaphore or Election.
type Contender struct {
	Path string
	// Label is the node's data: a lock's label, or a candidate's value.
	Label   []byte
	Token   Token
	Session session.ID
	// Since is when it asked, by the server's clock.
	Since time.Time
	// Shared is set for a reader, and for a user of a semaphore.
	Shared bool
	Holds  bool
}

// Contenders returns those who hold or wait under path, in order of arrival. That
// includes users of Curator's and kazoo's locks.
func Contenders(ctx context.Context, c *client.Client, path string) ([]Contender, error) {
	nodes, err := readLine(ctx, c, path, client.Linearizable)
	return ContendersAmong(nodes), err
}

// readLine returns the numbered nodes under dir, oldest first.
func readLine(ctx context.Context, c *client.Client, dir string, options ...client.ReadOption) (nodes []client.Node, err error) {
	names, err := c.Children(ctx, dir, options...)
	if err != nil {
		return nil, ignore(err, client.ErrNoNode)
	}
	listed := lineUp(names)
	paths := make([]string, len(listed))
	for i, p := range listed {
		paths[i] = client.Join(dir, p.name)
	}
	for _, read := range readAll(ctx, c, paths) {
		node, err := read()
		if errors.Is(err, client.ErrNoNode) {
			continue
		} else if err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// readAll asks for nodes all at once, and returns for each a wait for its result.
func readAll(ctx context.Context, c *client.Client, paths []string) []func() (client.Node, error) {
	reads := make([]func() (client.Node, error), len(paths))
	for i, path := range paths {
		future := c.GetAsync(ctx, path)
		reads[i] = func() (client.Node, error) {
			if node, err := future.Wait(); !errors.Is(err, client.ErrConnectionLost) {
				return node, err
			}
			return c.Get(ctx, path)
		}
	}
	return reads
}
