// Package session is the table of live sessions and their leases. It is a
// plain data structure: time comes in as an argument, and nothing in it is safe
// for concurrent use.
package session

import (
	"cmp"
	"container/heap"
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"time"
)

// An ID names a session. Zero is no session.
type ID int64

func (id ID) String() string { return fmt.Sprintf("0x%x", uint64(id)) }

// A ConnID names one client connection, across the whole ensemble.
type ConnID uint64

// A PasswordHash is what is kept of a session's password, so that a copy of
// the data directory is not enough to take a session over.
type PasswordHash [sha256.Size]byte

// HashPassword returns the hash of a session's password.
func HashPassword(password []byte) PasswordHash { return sha256.Sum256(password) }

// An Instant is a reading of one member's monotonic clock. It means nothing on
// another member and never decides the result of a command.
type Instant time.Duration

// Add returns the instant d after t.
func (t Instant) Add(d time.Duration) Instant { return t + Instant(d) }

// A Session is the part of a session on which all members agree.
type Session struct {
	ID       ID
	Password PasswordHash
	// Owner is the only connection whose requests count.
	Owner ConnID
	// Timeout is what Owner negotiated.
	Timeout time.Duration
	// LongestTimeout is the most that any of its connections negotiated, and
	// so the longest lease that a client may still be counting on.
	LongestTimeout time.Duration
	// Renewals lets an expiry name the last renewal that it knew of.
	Renewals uint64
}

// A Lease is a session together with this member's view of when it lapses.
type Lease struct {
	Session
	deadline Instant
	// due orders the queue. It trails deadline, so that a renewal need not
	// touch the queue.
	due      Instant
	position int
}

// Renew extends the lease to one timeout from now. It never shortens it.
func (l *Lease) Renew(now Instant) {
	l.Renewals++
	l.deadline = max(l.deadline, now.Add(l.Timeout))
}

// Deadline returns when the lease lapses, unless it is renewed.
func (l *Lease) Deadline() Instant { return l.deadline }

// Resume hands the session to a new connection and renews it.
func (l *Lease) Resume(owner ConnID, timeout time.Duration, now Instant) {
	l.Owner, l.Timeout, l.LongestTimeout = owner, timeout, max(l.LongestTimeout, timeout)
	l.Renew(now)
}

// A Table holds the live sessions. The zero value is empty and ready to use.
type Table struct {
	byID  map[ID]*Lease
	queue leaseQueue
}

// Len returns the number of sessions.
func (t *Table) Len() int { return len(t.byID) }

// Get returns a session's lease, or nil if there is no such session.
func (t *Table) Get(id ID) *Lease { return t.byID[id] }

// Add adds a session, with a full timeout from now, unless its ID is taken.
func (t *Table) Add(s Session, now Instant) (added bool) {
	if s.ID == 0 || t.byID[s.ID] != nil {
		return false
	}
	if t.byID == nil {
		t.byID = map[ID]*Lease{}
	}
	deadline := now.Add(s.LongestTimeout)
	lease := &Lease{Session: s, deadline: deadline, due: deadline}
	t.byID[s.ID] = lease
	heap.Push(&t.queue, lease)
	return true
}

// Remove ends a lease that Get returned.
func (t *Table) Remove(l *Lease) {
	delete(t.byID, l.ID)
	heap.Remove(&t.queue, l.position)
}

// Postpone gives every session more time, up to a full timeout from now.
func (t *Table) Postpone(by time.Duration, now Instant) {
	for _, l := range t.queue {
		l.deadline = l.deadline.Add(max(0, min(by, time.Duration(now.Add(l.LongestTimeout)-l.deadline))))
	}
}

// Lapsed yields the sessions whose leases ended before now. A session that is
// then neither removed nor renewed is yielded again once retry has passed.
// The loop's body must not change the table.
func (t *Table) Lapsed(now Instant, retry time.Duration) iter.Seq[Session] {
	return func(yield func(Session) bool) {
		for len(t.queue) > 0 && t.queue[0].due < now {
			l := t.queue[0]
			lapsed := l.deadline < now
			if l.due = l.deadline; lapsed {
				l.due = now.Add(retry)
			}
			heap.Fix(&t.queue, 0)
			if lapsed && !yield(l.Session) {
				return
			}
		}
	}
}

// All yields every lease. The loop's body must not change the table.
func (t *Table) All() iter.Seq[*Lease] { return slices.Values(t.queue) }

// Sessions returns a copy of every session, in order of ID.
func (t *Table) Sessions() []Session {
	sessions := make([]Session, len(t.queue))
	for i, l := range t.queue {
		sessions[i] = l.Session
	}
	slices.SortFunc(sessions, func(a, b Session) int { return cmp.Compare(a.ID, b.ID) })
	return sessions
}

// leaseQueue is a heap of leases, the earliest due first.
type leaseQueue []*Lease

func (q leaseQueue) Len() int           { return len(q) }
func (q leaseQueue) Less(i, j int) bool { return q[i].due < q[j].due }

func (q leaseQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].position, q[j].position = i, j
}

func (q *leaseQueue) Push(item any) {
	l := item.(*Lease)
	l.position = len(*q)
	*q = append(*q, l)
}

func (q *leaseQueue) Pop() any {
	last := len(*q) - 1
	l := (*q)[last]
	*q = slices.Delete(*q, last, last+1)
	return l
}
