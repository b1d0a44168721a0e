package watch

import (
	"iter"
	"math"
	"sort"

	"github.com/coordd/coordd/znode"
)

// A PastChange is a change and its place among all changes.
type PastChange struct {
	znode.Change
	Zxid znode.Zxid
	// Position numbers the changes of one zxid from 1.
	Position int32
	bytes    int32
}

const pastChangeBytes = 48

// A History is the most recent changes, as many as fit in a number of bytes.
type History struct {
	limit, bytes int
	// ring holds count changes, from index first and around its end.
	ring         []PastChange
	first, count int
	// lost is the last change that is no longer here.
	lost       PastChange
	lastPolicy *znode.Policy
}

// NewHistory returns the history of a new tree.
func NewHistory(limitBytes int) *History { return &History{limit: limitBytes} }

// Restart forgets all changes, and notes that those up to zxid are unknown.
func (h *History) Restart(zxid znode.Zxid) {
	*h = History{limit: h.limit, lost: PastChange{Zxid: zxid, Position: math.MaxInt32}}
}

// Record adds the changes of one transaction.
func (h *History) Record(zxid znode.Zxid, changes []znode.Change) {
	for i, change := range changes {
		bytes := pastChangeBytes + len(change.Path)
		if change.Policy != h.lastPolicy {
			// The history may be all that keeps it in memory.
			h.lastPolicy, bytes = change.Policy, bytes+change.Policy.Bytes()
		}
		if h.count == len(h.ring) {
			h.grow()
		}
		*h.at(h.count) = PastChange{change, zxid, int32(i + 1), int32(bytes)}
		h.count++
		for h.bytes += bytes; h.bytes > h.limit; h.count-- {
			oldest := h.at(0)
			h.lost.Zxid, h.lost.Position, h.bytes = oldest.Zxid, oldest.Position, h.bytes-int(oldest.bytes)
			*oldest = PastChange{}
			if h.first++; h.first == len(h.ring) {
				h.first = 0
			}
		}
	}
}

func (h *History) at(i int) *PastChange {
	if i += h.first; i >= len(h.ring) {
		i -= len(h.ring)
	}
	return &h.ring[i]
}

func (h *History) grow() {
	grown := make([]PastChange, min(max(2*len(h.ring), 64), h.limit/pastChangeBytes+1))
	copy(grown[copy(grown, h.ring[h.first:]):], h.ring[:h.first])
	h.ring, h.first = grown, 0
}

// After yields the changes after a position, of which zero is the end of its
// zxid. If some are no longer known it yields none, and reports false.
func (h *History) After(zxid znode.Zxid, position int32) (changes iter.Seq[*PastChange], complete bool) {
	isLater := func(c *PastChange) bool {
		return c.Zxid > zxid || c.Zxid == zxid && position != 0 && c.Position > position
	}
	complete = !isLater(&h.lost)
	return func(yield func(*PastChange) bool) {
		i := sort.Search(h.count, func(i int) bool { return isLater(h.at(i)) })
		for ; complete && i < h.count && yield(h.at(i)); i++ {
		}
	}, complete
}
