package recipes

import (
	"context"
	"fmt"

	"github.com/coordd/coordd/client"
)

// A site is where a lock lives.
type site struct {
	client      *client.Client
	path, label string
}

func newSite(c *client.Client, path string) site { return site{c, path, defaultLabel()} }

// SetLabel replaces the host name and process id as what is kept in each request's
// node, to show who holds and who waits. Call it before any other method.
func (s *site) SetLabel(label string) { s.label = label }

func (s *site) request(kind string, impatient bool) request {
	return request{s.client, s.path, kind, []byte(s.label), impatient}
}

// A Lock has one holder at a time, in order of arrival. It is not reentrant: two
// calls exclude each other even on one Lock. It excludes Curator's
// InterProcessMutex and an RWLock on the same path.
type Lock struct{ site }

// NewLock returns the lock whose nodes are the children of path.
func NewLock(c *client.Client, path string) *Lock { return &Lock{newSite(c, path)} }

// Lock waits for the lock, or for ctx to end. Once granted, the lock no longer
// depends on ctx.
func (l *Lock) Lock(ctx context.Context) (*Grant, error) {
	return l.request(kindLock, false).acquire(ctx, "lock")
}

// TryLock is Lock, but fails with ErrBusy if anyone holds the lock or waits for it.
func (l *Lock) TryLock(ctx context.Context) (*Grant, error) {
	return l.request(kindLock, true).acquire(ctx, "lock")
}

// An RWLock has one writer or any number of readers, in order of arrival, so
// that neither can starve the other. A reader cannot upgrade.
type RWLock struct{ site }

// NewRWLock returns the lock whose nodes are the children of path.
func NewRWLock(c *client.Client, path string) *RWLock { return &RWLock{newSite(c, path)} }

// RLock waits until no earlier writer holds or waits, or for ctx to end.
func (l *RWLock) RLock(ctx context.Context) (*Grant, error) {
	return l.request(kindRead, false).acquire(ctx, "read-lock")
}

// TryRLock is RLock, but fails with ErrBusy instead of waiting.
func (l *RWLock) TryRLock(ctx context.Context) (*Grant, error) {
	return l.request(kindRead, true).acquire(ctx, "read-lock")
}

// Lock waits until nobody earlier holds or waits, or for ctx to end.
func (l *RWLock) Lock(ctx context.Context) (*WriteGrant, error) { return l.write(ctx, false) }

// TryLock is Lock, but fails with ErrBusy instead of waiting.
func (l *RWLock) TryLock(ctx context.Context) (*WriteGrant, error) { return l.write(ctx, true) }

func (l *RWLock) write(ctx context.Context, impatient bool) (*WriteGrant, error) {
	g, err := l.request(kindWrite, impatient).acquire(ctx, "write-lock")
	if err != nil {
		return nil, err
	}
	g.checks[0].version = 0 // A downgrade sets the node.
	return &WriteGrant{Grant: g, label: l.label}, nil
}

// A WriteGrant is the holding of an RWLock by its writer.
type WriteGrant struct {
	*Grant
	label string
}

// Downgrade ends the write grant, and returns a read grant with the same token
// and the same place in line. Readers right behind it enter, and writers go on
// waiting. Releasing the write grant, as by an earlier defer, then releases the
// read grant. After an error, neither stands.
func (w *WriteGrant) Downgrade(ctx context.Context) (*Grant, error) {
	t := w.ticket
	if w.ctx.Err() != nil {
		return nil, failed("downgrade", t.path, fmt.Errorf("%w: %w", ErrLost, context.Cause(w.ctx)))
	}
	read, err := t.grant(ctx)
	// The write grant may have lapsed while that waited, and doomed the node.
	err = asLoss(w.end(), err)
	ctx, cancel := sparing(ctx)
	defer cancel()
	if err == nil {
		err = t.publish(ctx, append([]byte(w.label), downgradeMark(t.path)...))
	}
	if err != nil {
		t.giveUp(ctx)
		return nil, failed("downgrade", t.path, err)
	}
	return read, nil
}

// A Semaphore has up to a fixed number of holders, in order of arrival.
type Semaphore struct {
	site
	size int
}

// NewSemaphore returns the semaphore whose nodes are the children of path. All
// its users must give the same size; one that differs gets an error.
func NewSemaphore(c *client.Client, path string, size int) *Semaphore {
	return &Semaphore{newSite(c, path), size}
}

// Acquire waits for a permit, or for ctx to end.
func (s *Semaphore) Acquire(ctx context.Context) (*Grant, error) { return s.acquire(ctx, false) }

// TryAcquire is Acquire, but fails with ErrBusy instead of waiting.
func (s *Semaphore) TryAcquire(ctx context.Context) (*Grant, error) { return s.acquire(ctx, true) }

func (s *Semaphore) acquire(ctx context.Context, impatient bool) (*Grant, error) {
	if s.size < 1 {
		return nil, failed("acquire", s.path, fmt.Errorf("%w: a semaphore of size %d", client.ErrBadArguments, s.size))
	}
	return s.request(fmt.Sprintf("%s%d-", kindPermit, s.size), impatient).acquire(ctx, "acquire")
}
