package history

import (
	"math"
	"slices"
	"time"

	"github.com/coordd/coordd/internal/wire"
)

const endOfTime = Time(math.MaxInt64)

// renewals looks at the requests, the handshake included, whose answers show
// that the ensemble renewed the session. It returns when the last was sent, and
// the longest time for which the member can have been without a leader.
func (c *Conn) renewals() (last Time, longestGap time.Duration) {
	if c.Opened == 0 {
		return 0, 0
	}
	last, longestGap = c.Dialled, c.Opened-c.Dialled
	for _, op := range c.Ops {
		if op.Reply != nil && (op.Writes() || op.Request.Opcode == wire.OpPing) {
			last, longestGap = op.Sent, max(longestGap, op.Answered-last)
		}
	}
	return last, max(longestGap, c.Closed-last)
}

func (c *Conn) askedToClose() bool {
	return slices.ContainsFunc(c.Ops, func(op *Op) bool { return op.Request.Opcode == wire.OpCloseSession })
}

// checkLease compares a session's end with its lease and its last requests.
func (c *checker) checkLease(s *Session, seen sightings) {
	known, renewed := s.Refused, Time(0)
	for _, conn := range s.Conns {
		last, _ := conn.renewals()
		renewed = max(renewed, last)
	}
	if end, ok := c.ended[s]; ok {
		known = seen.reaching(end)
		for op := range s.ops() {
			zxid, own, _ := c.place(op)
			if own && zxid >= end || op.Reply != nil && op.Request.Opcode == wire.OpCloseSession && zxid < end {
				c.report(EphemeralsEnd, "session %v lost its ephemerals at %v, but %v took effect at %v", s.ID, end, op, zxid)
			}
		}
	}
	if known != 0 && known < renewed+s.Timeout && !slices.ContainsFunc(s.Conns, (*Conn).askedToClose) {
		c.report(LeaseHolds, "session %v had ended by %v, though a request sent at %v renewed it for %v", s.ID, known, renewed, s.Timeout)
	}
}

func (c *checker) checkEndings(s *Session) {
	// A handshake that went unanswered can arrive late, and take the session over.
	strayHandshake := false
	for _, conn := range s.Conns {
		switch _, gap := conn.renewals(); {
		case conn.Ending == Hung:
			c.report(NoHang, "session %v on member %d, at %v: %s", s.ID, conn.Member, conn.Closed, conn.Cause)
		case conn.Ending == Garbled:
			c.report(SessionOrder, "session %v on member %d, at %v: %s", s.ID, conn.Member, conn.Closed, conn.Cause)
		case conn.Opened == 0:
			strayHandshake = strayHandshake || s.openedAfter(0) < conn.Dialled
		case conn.Ending == Left || conn.Disturbed || strayHandshake || conn.askedToClose():
		case gap < s.Timeout/3:
			c.report(ConnectionsSurvive, "member %d had dropped session %v by %v, though no outage lasted over %v and the timeout is %v",
				conn.Member, s.ID, conn.Closed, gap, s.Timeout)
		}
	}
}

// openedAfter returns when a handshake was first accepted after a time, or else
// the end of time.
func (s *Session) openedAfter(at Time) Time {
	for _, conn := range s.Conns {
		if conn.Opened > at {
			return conn.Opened
		}
	}
	return endOfTime
}
