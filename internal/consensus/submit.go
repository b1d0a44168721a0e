package consensus

import (
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// submissions remembers which batches this member has given to Raft while
// leading one term. They will commit if anything does, and logging each resend
// as well would make slow commits slower still.
type submissions struct {
	mu   sync.Mutex
	term uint64
	runs map[raft.ServerID]run
}

// A run is consecutive batches of one member, submitted in order.
type run struct {
	first uint64
	last  mark
}

// submit gives an entry to Raft, on the leader. Its future is not awaited: it
// can hang, and can report as failed what then commits. The entry's origin
// learns the truth from its own state machine.
func (n *Node) submit(entry []byte) error {
	// An entry that this member cannot apply would stop it, now and at every restart.
	header, _, err := splitEntry(entry, n.cfg.Behaviour)
	if err != nil {
		return err
	}
	s := &n.submissions
	s.mu.Lock()
	defer s.mu.Unlock()
	r := n.raft.Load()
	if term := r.CurrentTerm(); term != s.term {
		s.term, s.runs = term, map[raft.ServerID]run{}
	}
	if r.State() != raft.Leader {
		return raft.ErrNotLeader
	}
	known := s.runs[header.origin]
	sameRun := header.incarnation == known.last.incarnation && known.first <= header.sequence
	switch {
	case sameRun && header.sequence <= known.last.sequence:
		return nil
	case !sameRun || !header.follows(known.last):
		known.first = header.sequence
	}

	// Only the time that it took tells whether Raft's queue was full.
	began := time.Now()
	if r.Apply(entry, callTimeout); time.Since(began) >= callTimeout {
		return raft.ErrEnqueueTimeout
	}
	s.runs[header.origin] = run{known.first, header.mark}
	return nil
}
