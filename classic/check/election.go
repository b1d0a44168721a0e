package check

import (
	"fmt"

	"github.com/coordd/coordd/classic"
)

// OneLeader returns an error if two live nodes ever took themselves for the
// leader at once, however briefly.
func OneLeader[M classic.Message](trace classic.Trace[M]) error {
	leader := classic.Nobody
	for _, e := range trace {
		switch claims := e.Kind == classic.Followed && e.Peer == e.Node; {
		case claims && leader != classic.Nobody && leader != e.Node:
			return fmt.Errorf("at %v, %d and %d both led", e.At, leader, e.Node)
		case claims:
			leader = e.Node
		case e.Node == leader && (e.Kind == classic.Followed || e.Kind == classic.Crashed):
			leader = classic.Nobody
		}
	}
	return nil
}

// Agreement returns the leader whom all the given nodes follow at the end of
// the trace, or [classic.Nobody] if they do not follow the same one.
func Agreement[M classic.Message](trace classic.Trace[M], nodes []classic.ID) classic.ID {
	follows := map[classic.ID]classic.ID{}
	for _, e := range trace {
		switch e.Kind {
		case classic.Followed:
			follows[e.Node] = e.Peer
		case classic.Crashed:
			delete(follows, e.Node)
		}
	}
	agreed := classic.Nobody
	for i, id := range nodes {
		leader, known := follows[id]
		if !known || i > 0 && leader != agreed {
			return classic.Nobody
		}
		agreed = leader
	}
	return agreed
}
