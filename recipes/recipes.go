// Package recipes is locks, elections and the other common uses of coordd or
// ZooKeeper. Every type is safe for concurrent use.
//
// Each recipe rides out lost connections by itself. A wait that fails or is
// cancelled leaves nothing behind to block others: its node is removed, in the
// background if need be, or goes with the session. A change that is cut short by
// the end of its context or session may fail with client.ErrOutcomeUnknown.
package recipes

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/coordd/coordd/client"
)

var (
	// ErrBusy means that an attempt which may not wait would have had to.
	ErrBusy = errors.New("held by another")
	// ErrLost means that a grant ended other than by its release. It comes from
	// Release, and from a commit that the grant guards.
	ErrLost = errors.New("the grant was lost")
	// ErrReleased is the cause of a grant's context after Release.
	ErrReleased = errors.New("the grant was released")
	// ErrNodeDeleted means that a holder's or waiter's node has gone: somebody
	// deleted it, or its session has ended.
	ErrNodeDeleted = errors.New("the node was deleted")
	// ErrSequenceExhausted means that ZooKeeper can no longer number the children
	// of a path in order, after 2^31 of them. Delete the path once it is empty.
	ErrSequenceExhausted = errors.New("the sequence numbers have run out")
)

// defaultLabel says who holds or waits, for those who look.
var defaultLabel = sync.OnceValue(func() string {
	host, _ := os.Hostname() // The process id alone will do.
	return fmt.Sprintf("%s:%d", host, os.Getpid())
})

// uniqueName returns a name that no node has had, in the form that Curator gives
// its own.
func uniqueName(kind string) string { return "_c_" + rand.Text() + "-" + kind }

func failed(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &client.Error{Op: op, Path: path, Err: err}
}

// repeat carries out a write that is harmless to repeat, until it is answered.
func repeat(write func() error) error {
	for unanswered := false; ; unanswered = true {
		switch err := write(); {
		case errors.Is(err, client.ErrConnectionLost):
		case err != nil && unanswered && !errors.Is(err, client.ErrOutcomeUnknown):
			return fmt.Errorf("%w: %w", client.ErrOutcomeUnknown, err)
		default:
			return err
		}
	}
}

// ignore returns nil in place of an error that is as good as success.
func ignore(err error, harmless ...error) error {
	if isAny(err, harmless...) {
		return nil
	}
	return err
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// ensure creates a node unless it exists.
func ensure(ctx context.Context, c *client.Client, path string, options ...client.CreateOption) error {
	return repeat(func() error {
		_, err := c.CreateWithParents(ctx, path, nil, options...)
		return ignore(err, client.ErrNodeExists)
	})
}

// commitUntil commits tx, and after each lost reply asks whether it has taken
// effect. The outcome stays unknown only if ctx or the session ends.
func commitUntil(ctx context.Context, c *client.Client, tx *client.Txn, tookEffect func() (bool, error)) error {
	for {
		if err := c.Commit(ctx, tx); !errors.Is(err, client.ErrOutcomeUnknown) {
			return err
		}
		if done, err := tookEffect(); err != nil {
			return fmt.Errorf("%w: %w", client.ErrOutcomeUnknown, err)
		} else if done {
			return nil
		}
	}
}

// commitOnce commits tx exactly once, by having it create an ephemeral receipt.
// That is the caller's to remove, after an unknown outcome too.
func commitOnce(ctx context.Context, c *client.Client, tx *client.Txn, receipt string) (client.Stat, error) {
	created := tx.Create(receipt, nil, client.Ephemeral)
	err := commitUntil(ctx, c, tx, func() (done bool, err error) {
		created.Stat, err = c.Stat(ctx, receipt)
		return err == nil, ignore(err, client.ErrNoNode)
	})
	return created.Stat, err
}

// commitAndForget is commitOnce for a receipt that has no other use.
func commitAndForget(ctx context.Context, c *client.Client, tx *client.Txn, dir string) error {
	receipt := client.Join(dir, uniqueName("receipt"))
	_, err := commitOnce(ctx, c, tx, receipt)
	if err == nil || errors.Is(err, client.ErrOutcomeUnknown) {
		newTicket(c, receipt).remove()
	}
	return err
}

// awaitDeletion waits until the node that was created at czxid has gone.
func awaitDeletion(ctx context.Context, c *client.Client, path string, czxid client.Zxid) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		node, changed, err := c.GetWatch(ctx, path)
		if err != nil || node.Czxid != czxid {
			return ignore(err, client.ErrNoNode)
		}
		if event := <-changed; event.Type != client.DataChanged {
			return event.Err
		}
	}
}
