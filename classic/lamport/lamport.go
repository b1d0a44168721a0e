// Package lamport is the logical clock of Lamport's "Time, Clocks, and the
// Ordering of Events in a Distributed System" (1978). If one event can have
// caused another, it has the earlier stamp, and no two stamps are equal.
package lamport

import (
	"cmp"

	"github.com/coordd/coordd/classic"
)

// A Time is a clock's reading.
type Time uint64

// A Clock starts at zero.
type Clock struct{ now Time }

// Tick returns a time later than all that the clock has returned or witnessed.
func (c *Clock) Tick() Time {
	c.now++
	return c.now
}

// Witness takes note of the time in a received message.
func (c *Clock) Witness(t Time) { c.now = max(c.now, t) }

// A Stamp places an event in one order that all peers agree on.
type Stamp struct {
	Time Time
	ID   classic.ID
}

// Compare orders stamps by time, and equal times by ID.
func (s Stamp) Compare(other Stamp) int {
	return cmp.Or(cmp.Compare(s.Time, other.Time), cmp.Compare(s.ID, other.ID))
}
