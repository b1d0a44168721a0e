package sim

import (
	"time"

	"github.com/coordd/coordd/classic"
)

// An item is a message on its way, or a timer if it is from nobody.
type item[M classic.Message] struct {
	due time.Duration
	// serial keeps items that fall due together in the order of their making.
	serial   uint64
	from, to classic.ID
	timer    classic.Timer
	number   uint64
	message  M
}

// An agenda is a heap of items, the earliest first.
type agenda[M classic.Message] []*item[M]

func (a agenda[M]) Len() int      { return len(a) }
func (a agenda[M]) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda[M]) Push(it any)  { *a = append(*a, it.(*item[M])) }

func (a agenda[M]) Less(i, j int) bool {
	return a[i].due < a[j].due || a[i].due == a[j].due && a[i].serial < a[j].serial
}

func (a *agenda[M]) Pop() any {
	last := len(*a) - 1
	it := (*a)[last]
	(*a)[last], *a = nil, (*a)[:last]
	return it
}
