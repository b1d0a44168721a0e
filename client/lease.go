package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// ErrLeaseLapsed is the cause of a lease's end when the session could no longer
// be shown to be safe. It may yet survive.
var ErrLeaseLapsed = errors.New("the session may be about to expire")

// A lease is the time for which the session is known to last, and those who
// rely on it. It has its own mutex, so that nothing else can delay the warning.
type lease struct {
	// wanted asks for a heartbeat now.
	wanted chan struct{}
	// hasLapsed is set once a holder has been warned.
	hasLapsed atomic.Bool

	mu sync.Mutex
	// The session cannot expire before safeUntil. Holders are warned a sixth of
	// the timeout earlier, which covers clock drift and gives them time to stop.
	safeUntil, warnAt time.Time
	timeout           time.Duration
	timer             *time.Timer
	holders           map[*leaseContext]struct{}
	asking            int
	recentlyAsked     bool
	revoked           error
	changed           broadcast
}

// Lease returns a context that is cancelled before the session can expire: with
// cause ErrLeaseLapsed when a sixth of the timeout is left and no server has
// vouched for more, or with the session's own error. Until then, its ephemeral
// nodes are safe from expiry. Call cancel when done.
//
// If the session is in doubt now, Lease waits for it to be confirmed, or for ctx
// to end. The lease has ctx's values, but does not end with it.
func (c *Client) Lease(ctx context.Context) (lease context.Context, cancel context.CancelCauseFunc, err error) {
	holder := &leaseContext{lease: &c.lease}
	holder.Context, holder.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	if held, revoked := c.lease.admit(holder, ctx.Done()); !held {
		return nil, nil, &Error{Op: "confirm the session", Err: cmp.Or(revoked, ctx.Err())}
	}
	return holder, holder.release, nil
}

// admit takes a channel and not a context, which could be a lease's and so need mu.
func (l *lease) admit(holder *leaseContext, giveUp <-chan struct{}) (held bool, revoked error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.asking++
	defer func() { l.asking, l.recentlyAsked = l.asking-1, true }()
	// With less time left than this, the next heartbeat might come too late.
	for l.revoked == nil && time.Until(l.warnAt) <= l.timeout/3 {
		if signal(l.wanted); !l.changed.wait(giveUp, &l.mu) {
			return false, nil
		}
	}
	if l.revoked != nil {
		return false, l.revoked
	}
	if l.holders == nil {
		l.holders = map[*leaseContext]struct{}{}
	}
	l.holders[holder] = struct{}{}
	return true, nil
}

// SafeUntil returns the earliest time at which the session could expire. On
// ZooKeeper it advances only while a Lease is held.
func (c *Client) SafeUntil() time.Time {
	c.lease.mu.Lock()
	defer c.lease.mu.Unlock()
	return c.lease.safeUntil
}

type leaseContext struct {
	context.Context
	cancel context.CancelCauseFunc
	lease  *lease
}

// Err looks at the clock, since a process that has been paused may get here
// before its timers have fired.
func (h *leaseContext) Err() error {
	if h.Context.Err() == nil {
		h.lease.lapseIfDue()
	}
	return h.Context.Err()
}

func (h *leaseContext) release(cause error) {
	h.cancel(cause)
	h.lease.mu.Lock()
	defer h.lease.mu.Unlock()
	delete(h.lease.holders, h)
}

// extend notes that the leader renewed the session at or after the given time.
func (l *lease) extend(renewed time.Time, timeout time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.changed.raise()
	// On ZooKeeper, resuming with a shorter timeout cuts the old one short.
	if until := renewed.Add(timeout); l.revoked == nil && (until.After(l.safeUntil) || timeout < l.timeout) {
		l.safeUntil, l.warnAt, l.timeout = until, until.Add(-timeout/6), timeout
		if l.timer == nil {
			l.timer = time.AfterFunc(time.Until(l.warnAt), l.lapseIfDue)
		} else {
			l.timer.Reset(time.Until(l.warnAt))
		}
	}
}

// inUse reports whether the next heartbeat needs to extend the lease.
func (l *lease) inUse() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	used := l.asking > 0 || l.recentlyAsked || len(l.holders) > 0
	l.recentlyAsked = false
	return used
}

func (l *lease) lapseIfDue() {
	l.mu.Lock()
	var holders map[*leaseContext]struct{}
	if !time.Now().Before(l.warnAt) {
		holders = maps.Clone(l.holders)
	}
	l.mu.Unlock()
	for h := range holders {
		l.hasLapsed.Store(true)
		h.release(ErrLeaseLapsed)
	}
}

// revoke ends the lease for good.
func (l *lease) revoke(cause error) {
	l.mu.Lock()
	if l.revoked == nil {
		l.revoked = cause
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	if now := time.Now(); now.Before(l.safeUntil) {
		l.safeUntil = now
	}
	holders := maps.Clone(l.holders)
	l.changed.raise()
	l.mu.Unlock()
	for h := range holders {
		h.release(cause)
	}
}
