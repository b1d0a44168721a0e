package recipes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"sync"

	"github.com/coordd/coordd/client"
)

// A Queue hands each item to one consumer at a time, oldest first, until one of
// them is done with it. An item whose consumer fails comes back, perhaps after
// later ones. The whole queue is in every server's memory, so keep it short.
//
// An item is a persistent node. Its consumer has an ephemeral child of it, and
// raised its version in creating that, having seen it childless.
type Queue struct {
	client *client.Client
	path   string

	mu sync.Mutex
	// listed is what is left of the last list, which saves listing for each item.
	listed []place
}

// NewQueue returns the queue whose items are the children of path.
func NewQueue(c *client.Client, path string) *Queue { return &Queue{client: c, path: path} }

// MaxItemBytes leaves room in a request for what a consumer adds in taking the item.
const MaxItemBytes = 1_000_000

// Put adds an item exactly once, whatever replies are lost. Only if ctx or the
// session ends meanwhile can the outcome be unknown.
func (q *Queue) Put(ctx context.Context, data []byte) error {
	if len(data) > MaxItemBytes {
		return failed("put into", q.path, fmt.Errorf("%w: %d bytes, and an item's limit is %d", client.ErrTooLarge, len(data), MaxItemBytes))
	}
	for {
		var tx client.Txn
		tx.Create(client.Join(q.path, uniqueName("item-")), data, client.Sequential)
		err := commitAndForget(ctx, q.client, &tx, q.path)
		if errors.Is(err, client.ErrNoNode) {
			if err = ensure(ctx, q.client, q.path); err == nil {
				continue
			}
		}
		return failed("put into", q.path, err)
	}
}

// An Item is one that a consumer has taken. Done removes it from the queue, and
// Release or the loss of the grant puts it back.
type Item struct {
	*Grant
	Data []byte
	item string
}

// ErrEmpty means that a queue has no item that is not taken.
var ErrEmpty = errors.New("no item is free")

// Take waits for an item, or for ctx to end.
func (q *Queue) Take(ctx context.Context) (*Item, error) {
	item, err := q.take(ctx)
	if !errors.Is(err, ErrEmpty) {
		return item, failed("take from", q.path, err)
	}
	watching, unwatch := context.WithCancel(ctx)
	defer unwatch()
	events, err := q.client.WatchTree(watching, q.path)
	for err == nil {
		for len(events) > 0 {
			<-events
		}
		if item, err = q.take(ctx); errors.Is(err, ErrEmpty) {
			err = cmp.Or((<-events).Err, ctx.Err())
		} else if err == nil {
			return item, nil
		}
	}
	return nil, failed("take from", q.path, err)
}

// TryTake is Take, but fails with ErrEmpty instead of waiting.
func (q *Queue) TryTake(ctx context.Context) (*Item, error) {
	item, err := q.take(ctx, client.Linearizable)
	return item, failed("take from", q.path, err)
}

func (q *Queue) take(ctx context.Context, options ...client.ReadOption) (item *Item, err error) {
	for next, ok := q.nextListed(); ok; next, ok = q.nextListed() {
		if item, err = q.claim(ctx, next); err != nil {
			q.setListed(nil) // It now lacks an item that may be free.
		}
		if item != nil || err != nil {
			return item, err
		}
	}
	names, err := q.client.Children(ctx, q.path, options...)
	line := lineUp(names)
	for i := 0; i < len(line) && err == nil; i++ {
		if item, err = q.claim(ctx, line[i]); item != nil {
			q.setListed(line[i+1:])
			return item, nil
		}
	}
	return nil, cmp.Or(ignore(err, client.ErrNoNode), ErrEmpty)
}

func (q *Queue) setListed(line []place) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.listed = line
}

func (q *Queue) nextListed() (next place, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if ok = len(q.listed) > 0; ok {
		next, q.listed = q.listed[0], q.listed[1:]
	}
	return next, ok
}

// claim returns nil if the item is another's, or gone.
func (q *Queue) claim(ctx context.Context, p place) (*Item, error) {
	node, err := q.client.Get(ctx, client.Join(q.path, p.name))
	if err != nil || node.NumChildren > 0 {
		return nil, ignore(err, client.ErrNoNode)
	}
	var tx client.Txn
	tx.Set(node.Path, node.Data, node.Version)
	t := newTicket(q.client, client.Join(node.Path, uniqueName("claim")))
	claim, err := commitOnce(ctx, q.client, &tx, t.path)
	if errors.Is(err, client.ErrOutcomeUnknown) {
		t.remove()
	}
	if err != nil {
		return nil, ignore(err, client.ErrNoNode, client.ErrBadVersion)
	}
	t.monitor(t.path, claim.Czxid)
	g, err := t.grant(ctx)
	if err != nil {
		return nil, err
	}
	return &Item{g, node.Data, node.Path}, nil
}

// Done removes the item for good, and ends the grant. It returns ErrLost if the
// item had gone back to the queue. After any other error it may yet do so.
func (i *Item) Done(ctx context.Context) error {
	cause := i.end()
	ctx, cancel := sparing(ctx)
	defer cancel()
	var tx client.Txn
	tx.Delete(i.ticket.path, client.AnyVersion)
	tx.Delete(i.item, client.AnyVersion)
	if err := commitAndForget(ctx, i.ticket.client, &tx, path.Dir(i.item)); err != nil {
		if i.ticket.remove(); !errors.Is(err, client.ErrOutcomeUnknown) {
			err = asLoss(cause, err)
		}
		return failed("finish", i.item, err)
	}
	// A deferred Release has nothing left to do.
	i.ticket.removing.Do(func() { close(i.ticket.removed) })
	return nil
}
