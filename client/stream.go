package client

import (
	"context"
	"sync"
)

const (
	// Past this many waiting events, a stream has a Gap in place of the rest.
	maxBacklog = 100_000
	// A consumer can take this many at a time without a hand-over for each.
	streamBuffer = 256
)

// A stream holds a persistent watch's events for a consumer, who may be slow.
type stream struct {
	path   string
	filled chan struct{}

	mu      sync.Mutex
	backlog fifo[Event]
	// direct is the consumer's channel while no earlier event has yet to join it.
	direct chan<- Event
}

// add never blocks.
func (s *stream) add(event Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	waiting := s.backlog.items()
	if len(waiting) >= maxBacklog && event.Type != Ended {
		event = Event{Type: Gap}
	}
	if event.Type == Gap {
		if len(waiting) > 0 && waiting[len(waiting)-1].Type == Gap {
			return
		}
		event.Path = s.path
	}
	if event.Type != Ended {
		select {
		case s.direct <- event:
			return
		default:
		}
	}
	s.direct = nil
	s.backlog.push(event)
	signal(s.filled)
}

// take leaves it to add to feed events, if there is no backlog.
func (s *stream) take(events chan<- Event) (event Event, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.backlog.len() == 0 {
		if cap(s.backlog.buf) > streamBuffer {
			s.backlog = fifo[Event]{}
		}
		s.direct = events
		return event, false
	}
	return s.backlog.pop(), true
}

func (s *stream) start(ctx context.Context) <-chan Event {
	events := make(chan Event, streamBuffer)
	go func() {
		defer func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.direct = nil
			close(events)
		}()
		for ctx.Err() == nil {
			event, ok := s.take(events)
			if !ok {
				select {
				case <-s.filled:
				case <-ctx.Done():
				}
				continue
			}
			select {
			case events <- event:
			case <-ctx.Done():
			}
			if event.Type == Ended {
				return
			}
		}
	}()
	return events
}
