package client

import (
	"slices"
	"sync"
)

// A broadcast is a condition variable whose waiters can give up. Both methods
// need the mutex that guards the condition.
type broadcast struct{ raised chan struct{} }

func (b *broadcast) wait(giveUp <-chan struct{}, mu *sync.Mutex) (wasRaised bool) {
	if b.raised == nil {
		b.raised = make(chan struct{})
	}
	raised := b.raised
	mu.Unlock()
	defer mu.Lock()
	select {
	case <-raised:
		return true
	case <-giveUp:
		return false
	}
}

func (b *broadcast) raise() {
	if b.raised != nil {
		close(b.raised)
		b.raised = nil
	}
}

// signal wakes whoever waits on a channel with room for one, without blocking.
func signal(waiter chan<- struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}

// A fifo is a queue that reuses its memory.
type fifo[T any] struct {
	buf  []T
	head int
}

func (q *fifo[T]) len() int   { return len(q.buf) - q.head }
func (q *fifo[T]) items() []T { return q.buf[q.head:] }

func (q *fifo[T]) push(item T) {
	if len(q.buf) == cap(q.buf) && q.head >= q.len() {
		q.buf, q.head = slices.Delete(q.buf, 0, q.head), 0
	}
	q.buf = append(q.buf, item)
}

func (q *fifo[T]) pushFront(items []T) { q.buf = slices.Insert(q.buf, q.head, items...) }

func (q *fifo[T]) pop() (item T) {
	item, q.buf[q.head] = q.buf[q.head], item
	q.head++
	return item
}
