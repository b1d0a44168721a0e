package recipes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coordd/coordd/client"
)

// A Token is a fencing token. Of two grants on one path that exclude each other,
// the later has the higher, even if the path was deleted in between. A resource
// that refuses tokens below the highest it has seen is safe from a holder that
// was paused and does not yet know that it has lost its grant.
type Token int64

// A Grant is the holding of a lock, a permit or a leadership.
type Grant struct {
	ticket *ticket
	path   string
	ctx    context.Context
	cancel context.CancelCauseFunc
	// checks all pass for as long as the grant stands, and never again.
	checks []check
}

type check struct {
	path    string
	version int32
}

// noVersion is one that no node has.
const noVersion = -2

// grant turns a ticket whose turn has come into a Grant, or else removes it.
func (t *ticket) grant(ctx context.Context) (*Grant, error) {
	lease, cancel, err := t.client.Lease(ctx)
	if err != nil {
		t.giveUp(ctx)
		return nil, err
	}
	t.endGrant.Store(&cancel)
	context.AfterFunc(t.standing, func() { cancel(context.Cause(t.standing)) })
	context.AfterFunc(lease, func() {
		switch cause := context.Cause(lease); {
		case errors.Is(cause, ErrNodeDeleted):
			t.remove()
		case t.client.Err() == nil && !isAny(cause, ErrReleased, client.ErrClosed):
			// Should the session survive, the holder still has the time to stop
			// that an expiry would have left it.
			time.AfterFunc(t.client.SessionTimeout()/6, t.remove)
		}
	})
	return &Grant{t, t.path, lease, cancel, []check{{t.path, client.AnyVersion}}}, nil
}

// Context returns a context for the work done under the grant. It is cancelled
// before the session can expire, by Release, and as soon as the Client hears that
// the grant's node has been deleted. It has the values, but not the deadline, of
// the context with which the grant was asked for.
func (g *Grant) Context() context.Context { return g.ctx }

// Token returns the grant's fencing token, which is the czxid of its node.
func (g *Grant) Token() Token { return Token(g.ticket.czxid) }

// Path returns the path of the grant's node.
func (g *Grant) Path() string { return g.path }

// Guard adds steps to tx that make it fail with ErrLost unless the grant still
// stands when it takes effect.
func (g *Grant) Guard(tx *client.Txn) {
	for _, check := range g.checks {
		if g.ctx.Err() != nil {
			check.version = noVersion
		}
		tx.CheckOr(check.path, check.version, ErrLost)
	}
}

// Release cancels the grant's context and gives the grant up. It returns ErrLost
// if the grant had ended already, in which case the work may not have been alone.
//
// If ctx ends first, the release goes on in the background. Calling it again is
// harmless, and never touches a later grant.
func (g *Grant) Release(ctx context.Context) error {
	cause := g.end()
	ctx, cancel := sparing(ctx)
	defer cancel()
	return failed("release", g.path, asLoss(cause, g.ticket.awaitRemoval(ctx)))
}

// asLoss returns ErrLost if the cause of a grant's end, or the error in removing
// its node, shows that it was lost. Otherwise it returns that error.
func asLoss(cause, removal error) error {
	switch {
	case !errors.Is(cause, ErrReleased):
		return fmt.Errorf("%w: %w", ErrLost, cause)
	case errors.Is(removal, client.ErrNoNode):
		return fmt.Errorf("%w: %w", ErrLost, ErrNodeDeleted)
	case errors.Is(removal, client.ErrSessionExpired):
		return fmt.Errorf("%w: %w", ErrLost, removal)
	default:
		return removal
	}
}

// end cancels the context, and returns what it was that ended it.
func (g *Grant) end() error {
	if g.ctx.Err() == nil {
		g.cancel(ErrReleased)
	}
	return context.Cause(g.ctx)
}

// sparing lets a grant be released with its own context, which that cancels.
func sparing(ctx context.Context) (context.Context, context.CancelFunc) {
	if !errors.Is(context.Cause(ctx), ErrReleased) {
		return ctx, func() {}
	}
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithDeadline(context.WithoutCancel(ctx), deadline)
	}
	return context.WithoutCancel(ctx), func() {}
}
