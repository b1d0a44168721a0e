package recipes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/coordd/coordd/client"
)

// A Counter is a 64-bit integer, kept as decimal text in one node. A node that is
// missing or empty counts as zero.
type Counter struct {
	client *client.Client
	path   string
}

// NewCounter returns the counter whose node is path.
func NewCounter(c *client.Client, path string) *Counter { return &Counter{c, path} }

// Get returns the value, with every Add that has returned.
func (n *Counter) Get(ctx context.Context) (int64, error) {
	value, _, err := n.read(ctx, client.Linearizable)
	return value, ignore(err, client.ErrNoNode)
}

func (n *Counter) read(ctx context.Context, options ...client.ReadOption) (value int64, version int32, err error) {
	node, err := n.client.Get(ctx, n.path, options...)
	if err != nil {
		return 0, 0, err
	}
	if value, err = strconv.ParseInt(cmp.Or(strings.TrimSpace(string(node.Data)), "0"), 10, 64); err != nil {
		return 0, 0, failed("read the counter", n.path, fmt.Errorf("%w: %.40q is not a 64-bit integer", client.ErrBadArguments, node.Data))
	}
	return value, node.Version, nil
}

// Add adds delta exactly once, whatever replies are lost, and returns the new
// value. Only if ctx or the session ends meanwhile can the outcome be unknown.
func (n *Counter) Add(ctx context.Context, delta int64) (int64, error) {
	for attempt := 0; ; attempt++ {
		switch sum, err := n.tryAdd(ctx, delta); {
		case errors.Is(err, client.ErrNoNode):
			if err := ensure(ctx, n.client, n.path); err != nil {
				return 0, err
			}
		case errors.Is(err, client.ErrBadVersion):
			// Rivals who all retried at once would collide again.
			time.Sleep(rand.N(100 * time.Microsecond << min(attempt, 7)))
		case err != nil:
			return 0, err
		default:
			return sum, nil
		}
	}
}

func (n *Counter) tryAdd(ctx context.Context, delta int64) (int64, error) {
	value, version, err := n.read(ctx)
	if err != nil {
		return 0, err
	}
	sum := value + delta
	if sum > value != (delta > 0) {
		return 0, failed("add to", n.path, fmt.Errorf("%w: %d and %d overflow", client.ErrBadArguments, value, delta))
	}
	var tx client.Txn
	tx.Set(n.path, strconv.AppendInt(nil, sum, 10), version)
	return sum, commitAndForget(ctx, n.client, &tx, n.path)
}
