package recipes

import (
	"context"
	"errors"

	"github.com/coordd/coordd/client"
)

// A SimpleLock is held by whoever has created the ephemeral node at its path. The
// others watch that node, and all try again when it goes. So it is not fair, and
// each release costs a request from every waiter. Prefer Lock.
//
// Every holder's node has the same name, which a guard or a release cannot rely
// on. So a holder also leaves a receipt under the path with ".grants" appended,
// and raises that node's version, in the same transaction.
type SimpleLock struct{ site }

// NewSimpleLock returns the lock whose node is path.
func NewSimpleLock(c *client.Client, path string) *SimpleLock { return &SimpleLock{newSite(c, path)} }

func (l *SimpleLock) receipts() string { return l.path + ".grants" }

// Lock waits for the lock, or for ctx to end.
func (l *SimpleLock) Lock(ctx context.Context) (*Grant, error) {
	for {
		g, err := l.TryLock(ctx)
		if !errors.Is(err, ErrBusy) {
			return g, err
		}
		// If the node has gone since the create failed, there is nothing to wait for.
		_, changed, err := l.client.GetWatch(ctx, l.path)
		if err == nil {
			err = (<-changed).Err
		}
		if err := ignore(err, client.ErrNoNode); err != nil {
			return nil, failed("lock", l.path, err)
		}
	}
}

// TryLock is Lock, but fails with ErrBusy instead of waiting.
func (l *SimpleLock) TryLock(ctx context.Context) (*Grant, error) {
	for {
		g, err := l.create(ctx)
		switch {
		case errors.Is(err, client.ErrNodeExists):
			err = ErrBusy
		case errors.Is(err, client.ErrNoNode):
			if err = ensure(ctx, l.client, l.receipts(), client.Container); err == nil {
				continue
			}
		}
		return g, failed("lock", l.path, err)
	}
}

func (l *SimpleLock) create(ctx context.Context) (*Grant, error) {
	c := l.client
	var tx client.Txn
	tx.Create(l.path, []byte(l.label), client.Ephemeral)
	turn := tx.Set(l.receipts(), nil, client.AnyVersion)
	t := newTicket(c, client.Join(l.receipts(), uniqueName("receipt")))
	t.erase = func(ctx context.Context) error { return l.eraseWhatIsLeft(ctx, t) }

	receipt, err := commitOnce(ctx, c, &tx, t.path)
	if err != nil && !errors.Is(err, client.ErrOutcomeUnknown) {
		return nil, err
	}
	if err == nil && turn.Mzxid == 0 { // The reply was lost.
		if *turn, err = c.Stat(ctx, l.receipts()); err == nil && turn.Mzxid != receipt.Czxid {
			err = ErrNodeDeleted
		}
	}
	if err != nil {
		t.giveUp(ctx)
		return nil, err
	}

	t.erase = func(ctx context.Context) error { return l.erase(ctx, t, turn.Version) }
	t.monitor(l.path, receipt.Czxid)
	g, err := t.grant(ctx)
	if err == nil {
		g.path = l.path
		g.checks = append(g.checks, check{l.path, client.AnyVersion}, check{l.receipts(), turn.Version})
	}
	return g, err
}

func (l *SimpleLock) erase(ctx context.Context, t *ticket, turn int32) error {
	var tx client.Txn
	tx.Check(l.receipts(), turn)
	tx.Delete(t.path, client.AnyVersion)
	tx.Delete(l.path, client.AnyVersion)
	err := l.client.Commit(ctx, &tx)
	if isAny(err, client.ErrNoNode, client.ErrBadVersion) {
		return l.eraseWhatIsLeft(ctx, t)
	}
	return err
}

// eraseWhatIsLeft is erase for when either node may be missing. The lock's node
// is the ticket's only if the two were created together.
func (l *SimpleLock) eraseWhatIsLeft(ctx context.Context, t *ticket) error {
	for {
		nodes, err := l.client.GetMany(ctx, []string{l.path, l.receipts(), t.path})
		if err != nil {
			return err
		}
		var tx client.Txn
		receipt, hasReceipt := nodes[t.path]
		if hasReceipt {
			tx.Delete(t.path, client.AnyVersion)
		}
		lock, held := nodes[l.path]
		if held = held && lock.Czxid == max(t.czxid, receipt.Czxid); held {
			tx.Delete(l.path, client.AnyVersion)
			if receipts, exists := nodes[l.receipts()]; exists {
				tx.Check(l.receipts(), receipts.Version)
			}
		}
		if tx.Len() > 0 {
			err = l.client.Commit(ctx, &tx)
		}
		switch {
		case isAny(err, client.ErrNoNode, client.ErrBadVersion):
		case err == nil && !held:
			return client.ErrNoNode
		default:
			return err
		}
	}
}
