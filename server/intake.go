package server

import (
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/coordd/coordd/session"
)

const (
	intakeBytes = 4 * RequestBytesLimit
	// intakePatience is how long a frame may take to arrive while others wait.
	intakePatience = 2 * time.Second
)

var errSlowSender = fmt.Errorf("%w: the client was slow to send a large request while others waited", errOverload)

// The intake is the room for requests that are longer than a connection's
// share. They take turns, so their memory does not grow with the connections.
type intake struct {
	room    *semaphore.Weighted
	waiting atomic.Int64
}

func (in *intake) init() { in.room = semaphore.NewWeighted(intakeBytes) }

// enterIntake waits for room, which the caller must release.
func (c *conn) enterIntake(bytes int) error {
	in := &c.server.intake
	// A length alone takes nothing from others.
	if err := c.frames.Prefetch(leastShareBytes); err != nil {
		return err
	}
	if !in.room.TryAcquire(int64(bytes)) {
		c.noteActivity()
		c.heldBack.Store(true)
		defer c.heldBack.Store(false)
		in.waiting.Add(1)
		defer in.waiting.Add(-1)
		if err := in.room.Acquire(c.ctx, int64(bytes)); err != nil {
			return err
		}
	}
	c.receivingSince.Store(int64(now()))
	return nil
}

func (c *conn) blocksIntake(now session.Instant) bool {
	since := session.Instant(c.receivingSince.Load())
	return since != 0 && now > since.Add(intakePatience) && c.server.intake.waiting.Load() > 0
}
