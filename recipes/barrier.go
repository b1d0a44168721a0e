package recipes

import (
	"context"
	"errors"
	"fmt"

	"github.com/coordd/coordd/client"
)

// A Barrier holds up those who wait on it for as long as its node exists. The
// node is persistent: it stays up if whoever raised it dies.
type Barrier struct {
	client *client.Client
	path   string
}

// NewBarrier returns the barrier whose node is path.
func NewBarrier(c *client.Client, path string) *Barrier { return &Barrier{c, path} }

// Raise puts the barrier up, unless it is.
func (b *Barrier) Raise(ctx context.Context) error { return ensure(ctx, b.client, b.path) }

// Lower takes the barrier down, unless it is.
func (b *Barrier) Lower(ctx context.Context) error {
	raised, err := b.client.Stat(ctx, b.path, client.Linearizable)
	if err != nil {
		return ignore(err, client.ErrNoNode)
	}
	var tx client.Txn
	tx.Delete(b.path, client.AnyVersion)
	// After a lost reply, the barrier may be up again for another reason.
	return ignore(commitUntil(ctx, b.client, &tx, func() (bool, error) {
		now, err := b.client.Stat(ctx, b.path)
		return now.Czxid != raised.Czxid, ignore(err, client.ErrNoNode)
	}), client.ErrNoNode)
}

// Wait returns once the barrier is down or has been, or when ctx ends.
func (b *Barrier) Wait(ctx context.Context) error {
	raised, err := b.client.Stat(ctx, b.path, client.Linearizable)
	if err != nil {
		return ignore(err, client.ErrNoNode)
	}
	return awaitDeletion(ctx, b.client, b.path, raised.Czxid)
}

// A DoubleBarrier lets a fixed number of participants start together and finish
// together. It can be used again and again: later arrivals make up the next round.
//
// A round starts when one transaction sets the nodes of all who are in it. So
// each can tell from its own node, however late it looks, and they share an mzxid.
type DoubleBarrier struct {
	site
	size int
}

// NewDoubleBarrier returns the barrier whose participants are the children of
// path. All must give the same size, which may be up to about 5,000.
func NewDoubleBarrier(c *client.Client, path string, size int) *DoubleBarrier {
	return &DoubleBarrier{newSite(c, path), size}
}

// A Round is one participant's part in a DoubleBarrier, between Enter and Leave.
type Round struct {
	barrier *DoubleBarrier
	ticket  *ticket
	started client.Zxid
}

// Enter waits until enough participants have arrived, or for ctx to end.
func (b *DoubleBarrier) Enter(ctx context.Context) (*Round, error) {
	if b.size < 1 {
		return nil, failed("enter", b.path, fmt.Errorf("%w: a barrier of size %d", client.ErrBadArguments, b.size))
	}
	t, err := takeTicket(ctx, b.client, b.path, "participant-", []byte(b.label))
	if err != nil {
		return nil, failed("enter", b.path, err)
	}
	started, err := b.awaitStart(ctx, t)
	if err != nil {
		t.giveUp(ctx)
		return nil, failed("enter", b.path, err)
	}
	return &Round{b, t, started}, nil
}

func (b *DoubleBarrier) awaitStart(ctx context.Context, t *ticket) (client.Zxid, error) {
	ctx, unwatch := context.WithCancel(ctx)
	defer unwatch()
	for {
		own, changed, err := b.client.GetWatch(ctx, t.path)
		switch {
		case errors.Is(err, client.ErrNoNode):
			return 0, ErrNodeDeleted
		case err != nil || own.Version > 0:
			return own.Mzxid, err
		}
		switch tried, err := b.startRound(ctx); {
		case err != nil:
			return 0, err
		case !tried:
			if event := <-changed; event.Err != nil {
				return 0, event.Err
			}
		}
	}
}

// startRound tries to, if enough are waiting. The last to arrive sees that they are.
func (b *DoubleBarrier) startRound(ctx context.Context) (tried bool, err error) {
	if dir, err := b.client.Stat(ctx, b.path); err != nil || int(dir.NumChildren) < b.size {
		return false, err
	}
	nodes, err := readLine(ctx, b.client, b.path)
	var tx client.Txn
	for _, node := range nodes {
		if node.Version == 0 && tx.Len() < b.size {
			tx.Set(node.Path, node.Data, 0)
		}
	}
	if tx.Len() < b.size {
		return false, err
	}
	err = b.client.Commit(ctx, &tx)
	return true, ignore(err, client.ErrBadVersion, client.ErrNoNode, client.ErrConnectionLost)
}

// Leave waits until all of the round have called Leave or lost their sessions, or
// for ctx to end. The others no longer wait for this one either way.
func (r *Round) Leave(ctx context.Context) error {
	b := r.barrier
	if err := ignore(r.ticket.awaitRemoval(ctx), client.ErrNoNode); err != nil {
		return failed("leave", b.path, err)
	}
	nodes, err := readLine(ctx, b.client, b.path)
	for _, node := range nodes {
		if err == nil && node.Mzxid == r.started {
			err = awaitDeletion(ctx, b.client, node.Path, node.Czxid)
		}
	}
	return failed("leave", b.path, err)
}
