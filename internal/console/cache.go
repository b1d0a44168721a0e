package console

import (
	"sync"
	"time"
)

// A cache lets all who ask at about the same time share an answer that is
// costly to get, and holds nothing once they stop asking.
type cache[T any] struct {
	// fetch also says for how long to keep its answer.
	fetch func() (*T, time.Duration)

	mu   sync.Mutex
	kept *T
}

func (c *cache[T]) get() *T {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kept == nil {
		var life time.Duration
		c.kept, life = c.fetch()
		time.AfterFunc(life, c.drop)
	}
	return c.kept
}

func (c *cache[T]) drop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kept = nil
}
