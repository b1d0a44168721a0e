package server

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/coordd/coordd/session"
)

// stats are the counters that srvr reports.
type stats struct {
	received, sent, authFailures atomic.Int64
	latencyMicros, batchBytes    series
}

func (s *stats) recordLatency(latency session.Instant, requests int) {
	s.latencyMicros.record(time.Duration(latency).Microseconds(), int64(requests))
}

// A series sums up measurements.
type series struct {
	mu sync.Mutex
	seriesSummary
}

type seriesSummary struct{ last, least, most, total, count int64 }

func (s *series) record(value, times int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.count == 0 {
		s.least = value
	}
	s.seriesSummary = seriesSummary{value, min(s.least, value), max(s.most, value), s.total + value*times, s.count + times}
}

func (s *series) summary() seriesSummary {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seriesSummary
}
