package client

import (
	"context"
	"errors"
	"slices"
)

// Run keeps a long-running program in session. It connects and calls work, with
// a context that ends when ctx or the session does. When work returns, Run closes
// the session. If that had expired, or work failed because a lease lapsed or with
// ErrConnectionLost, Run connects again, for however long that takes, and calls
// work afresh. So work is where to create ephemeral nodes and set watches.
//
// Otherwise, and once ctx has ended, Run returns work's error or Connect's.
func Run(ctx context.Context, connectString string, work func(context.Context, *Client) error, options ...Option) error {
	options = append(slices.Clip(options), func(s *settings) { s.failFast = false })
	for {
		c, err := Connect(ctx, connectString, options...)
		again := errors.Is(err, ErrUnreachable)
		if err == nil {
			again, err = c.runSession(ctx, work)
		}
		if !again || ctx.Err() != nil {
			return err
		}
	}
}

func (c *Client) runSession(ctx context.Context, work func(context.Context, *Client) error) (again bool, err error) {
	defer c.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(c.Err()) })()
	err = work(ctx, c)
	if errors.Is(err, ErrLeaseLapsed) || errors.Is(err, ErrConnectionLost) || errors.Is(err, context.Canceled) && c.lease.hasLapsed.Load() {
		return true, err
	}
	if err != nil {
		// Work may have seen an effect of the expiry before the Client has heard of it.
		_ = c.Sync(ctx)
	}
	return errors.Is(c.Err(), ErrSessionExpired), err
}
