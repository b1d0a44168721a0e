package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
)

// A State says how a session is doing.
type State int

// A session goes back and forth between the first two, and ends in one of the rest.
const (
	Connected State = iota + 1
	Disconnected
	Expired
	AuthFailed
	Closed
)

func (s State) String() string {
	if s < Connected || s > Closed {
		return fmt.Sprintf("State(%d)", int(s))
	}
	return [...]string{"connected", "disconnected", "expired", "auth failed", "closed"}[s-Connected]
}

// A stateLog is every state that a session has had. They alternate, so a count
// is enough, and no observer can be too slow.
type stateLog struct {
	count   int
	final   State
	changed broadcast
}

func (l *stateLog) toggle() {
	l.count++
	l.changed.raise()
}

func (l *stateLog) finish(err error) {
	switch l.toggle(); {
	case errors.Is(err, ErrClosed):
		l.final = Closed
	case errors.Is(err, ErrAuthFailed):
		l.final = AuthFailed
	default:
		l.final = Expired
	}
}

// at returns the nth state, counting from one.
func (l *stateLog) at(n int) State {
	switch {
	case n == l.count && l.final != 0:
		return l.final
	case n%2 == 1:
		return Connected
	default:
		return Disconnected
	}
}

// State returns the session's state now.
func (c *Client) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.states.at(c.states.count)
}

// States yields the state at the time of the call and then every change, however
// slowly they are taken. It stops after the session's last, or when ctx ends.
func (c *Client) States(ctx context.Context) iter.Seq[State] {
	c.mu.Lock()
	defer c.mu.Unlock()
	first := c.states.count
	return func(yield func(State) bool) {
		for n := first; ; n++ {
			if state, ok := c.awaitState(ctx, n); !ok || !yield(state) || state > Disconnected {
				return
			}
		}
	}
}

func (c *Client) awaitState(ctx context.Context, n int) (State, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.states.count < n && ctx.Err() == nil {
		c.states.changed.wait(ctx.Done(), &c.mu)
	}
	return c.states.at(n), ctx.Err() == nil
}
