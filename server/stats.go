package server

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/coordd/coordd/internal/admin"
	"github.com/coordd/coordd/session"
)

// stats are the member's counters.
type stats struct {
	traffic
	authFailures atomic.Int64
	expiries     atomic.Int64
	batchBytes   series
	latencies    admin.Latencies
	fsyncs       admin.Histogram
}

// traffic counts the requests of a member, or those of a connection, which
// count towards its member's too.
type traffic struct {
	member         *traffic
	received, sent atomic.Int64
	latencyMicros  series
}

func (t *traffic) countReceived(frames int64) {
	for ; t != nil; t = t.member {
		t.received.Add(frames)
	}
}

func (t *traffic) countSent(frames int64) {
	for ; t != nil; t = t.member {
		t.sent.Add(frames)
	}
}

func (t *traffic) recordLatency(latency session.Instant, requests int) {
	for ; t != nil; t = t.member {
		t.latencyMicros.record(max(0, time.Duration(latency).Microseconds()), int64(requests))
	}
}

func (t *traffic) summary() admin.Traffic {
	return admin.Traffic{Received: t.received.Load(), Sent: t.sent.Load(), LatencyMicros: t.latencyMicros.summary()}
}

func (t *traffic) reset() {
	t.received.Store(0)
	t.sent.Store(0)
	t.latencyMicros.reset()
}

// A series sums up measurements.
type series struct {
	mu  sync.Mutex
	sum admin.Series
}

func (s *series) record(value, times int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sum := &s.sum
	if sum.Count == 0 {
		sum.Least = value
	}
	sum.Last, sum.Least, sum.Most = value, min(sum.Least, value), max(sum.Most, value)
	sum.Total, sum.Count = sum.Total+value*times, sum.Count+times
}

func (s *series) summary() admin.Series {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sum
}

func (s *series) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sum = admin.Series{}
}
