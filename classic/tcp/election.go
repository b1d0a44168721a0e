package tcp

import (
	"context"
	"sync"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/workload"
)

// An Election keeps track of a group's leader. It is no lock: with the bully
// algorithm, two peers can both believe that they lead.
type Election[M classic.Message] struct {
	node *Node[M]

	mu     sync.Mutex
	leader classic.ID
	// changed is closed and replaced when leader changes.
	changed chan struct{}
}

// NewElection joins a group that elects with the given algorithm, such as
// bully.New, and starts an election.
func NewElection[M classic.Message, P classic.Elector[M]](config Config, algorithm func(classic.Place) P) (*Election[M], error) {
	if err := config.listen(); err != nil {
		return nil, err
	}
	e := &Election[M]{leader: classic.Nobody, changed: make(chan struct{})}
	elector := algorithm(config.Place())
	e.node = start(config, workload.Script(elector, workload.Cue[M]{Do: elector.Elect}), e.observe)
	return e, nil
}

// Leader waits until this peer knows of a leader, and returns it.
func (e *Election[M]) Leader(ctx context.Context) (classic.ID, error) {
	return e.Change(ctx, classic.Nobody)
}

// Change waits until the leader is no longer the given one, and returns the
// present one, which may be [classic.Nobody]. A slow caller skips the changes
// in between.
func (e *Election[M]) Change(ctx context.Context, known classic.ID) (classic.ID, error) {
	for e.node.Err() == nil {
		e.mu.Lock()
		leader, changed := e.leader, e.changed
		e.mu.Unlock()
		if leader != known {
			return leader, nil
		}
		select {
		case <-changed:
		case <-e.node.Done():
		case <-ctx.Done():
			return classic.Nobody, ctx.Err()
		}
	}
	return classic.Nobody, e.node.Err()
}

// Close leaves the group, as [Node.Close] does.
func (e *Election[M]) Close() error { return e.node.Close() }

func (e *Election[M]) observe(event classic.Event[M]) {
	if event.Kind == classic.Followed {
		e.mu.Lock()
		defer e.mu.Unlock()
		close(e.changed)
		e.leader, e.changed = event.Peer, make(chan struct{})
	}
}
