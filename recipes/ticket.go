package recipes

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coordd/coordd/client"
)

// A ticket is one ephemeral node of ours, whose name is never used again. That
// makes it safe to look for after a lost reply, and to delete twice.
type ticket struct {
	client *client.Client
	path   string
	czxid  client.Zxid

	// standing ends when the node or the session does. It is set by monitor.
	standing context.Context
	// endGrant cancels the context of the latest Grant, which must precede a removal.
	endGrant atomic.Pointer[context.CancelCauseFunc]

	// erase is one attempt to remove it. Its error is ErrNoNode if there was none.
	erase    func(context.Context) error
	removing sync.Once
	removed  chan struct{}
	// removal is erase's last error, and may be read once removed is closed.
	removal error
}

func newTicket(c *client.Client, path string) *ticket {
	t := &ticket{client: c, path: path, removed: make(chan struct{})}
	t.erase = func(ctx context.Context) error { return c.Delete(ctx, path, client.AnyVersion) }
	return t
}

// takeTicket adds a numbered node to dir, which it creates if need be.
func takeTicket(ctx context.Context, c *client.Client, dir, kind string, data []byte) (*ticket, error) {
	// At 2^31-1 ZooKeeper's numbers stick or wrap round. coordd's go on, so a
	// second try tells the two apart.
	for range 2 {
		prefix := uniqueName(kind)
		node, err := createNumbered(ctx, c, dir, prefix, data)
		if err != nil {
			return nil, err
		}
		t := newTicket(c, node.Path)
		number, _ := strconv.ParseInt(strings.TrimPrefix(node.Path, client.Join(dir, prefix)), 10, 64)
		if number >= 0 && number != math.MaxInt32 {
			t.monitor(node.Path, node.Czxid)
			return t, nil
		}
		t.giveUp(ctx)
	}
	return nil, ErrSequenceExhausted
}

func createNumbered(ctx context.Context, c *client.Client, dir, prefix string, data []byte) (client.Node, error) {
	for {
		node, err := c.Create(ctx, client.Join(dir, prefix), data, client.Ephemeral, client.Sequential)
		switch {
		case errors.Is(err, client.ErrNoNode):
			if err := ensure(ctx, c, dir, client.Container); err != nil {
				return node, err
			}
		case errors.Is(err, client.ErrOutcomeUnknown):
			if node, err = findNumbered(ctx, c, dir, prefix); errors.Is(err, client.ErrNoNode) {
				continue
			}
			if err != nil {
				go removeNumbered(c, dir, prefix)
			}
			return node, err
		default:
			return node, err
		}
	}
}

func findNumbered(ctx context.Context, c *client.Client, dir, prefix string) (client.Node, error) {
	names, err := c.Children(ctx, dir)
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			return c.Get(ctx, client.Join(dir, name))
		}
	}
	return client.Node{}, cmp.Or(err, client.ErrNoNode)
}

func removeNumbered(c *client.Client, dir, prefix string) {
	if node, err := findNumbered(context.Background(), c, dir, prefix); err == nil {
		newTicket(c, node.Path).remove()
	}
}

// monitor ends standing when the node at path, created at czxid, has gone.
func (t *ticket) monitor(path string, czxid client.Zxid) {
	standing, end := context.WithCancelCause(context.Background())
	t.standing, t.czxid = standing, czxid
	go func() { end(cmp.Or(awaitDeletion(context.Background(), t.client, path, czxid), ErrNodeDeleted)) }()
}

// remove starts to delete the node, and keeps at it while the session lives.
func (t *ticket) remove() {
	t.removing.Do(func() {
		if end := t.endGrant.Load(); end != nil {
			(*end)(ErrReleased)
		}
		go func() {
			defer close(t.removed)
			t.removal = t.insist()
		}()
	})
}

func (t *ticket) insist() error {
	unanswered := false
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		switch err := t.erase(context.Background()); {
		case errors.Is(err, client.ErrConnectionLost):
			unanswered = true
		case unanswered && errors.Is(err, client.ErrNoNode):
			return nil
		case err == nil || t.client.Err() != nil || isAny(err, client.ErrNoNode, client.ErrNoAuth, client.ErrClosed):
			return err
		default: // ZooKeeper refuses requests for a while when it is overloaded.
			time.Sleep(pause)
		}
	}
}

// awaitRemoval is remove, and waits for the result or for ctx to end.
func (t *ticket) awaitRemoval(ctx context.Context) error {
	t.remove()
	select {
	case <-t.removed:
		return t.removal
	case <-ctx.Done():
		return ctx.Err()
	}
}

// giveUp is awaitRemoval for a caller who has another error to report.
func (t *ticket) giveUp(ctx context.Context) { _ = t.awaitRemoval(ctx) }

// publish replaces the node's data.
func (t *ticket) publish(ctx context.Context, data []byte) error {
	return repeat(func() error {
		_, err := t.client.Set(ctx, t.path, data, client.AnyVersion)
		if errors.Is(err, client.ErrNoNode) {
			return failed("publish", t.path, ErrNodeDeleted)
		}
		return err
	})
}
