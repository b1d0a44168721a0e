package check

import (
	"fmt"

	"github.com/coordd/coordd/classic"
)

// SameOrder returns an error unless there is one sequence of distinct messages
// such that every node has delivered a beginning of it.
func SameOrder[M classic.Message](trace classic.Trace[M]) error {
	var sequence []messageID
	seen, delivered := map[messageID]bool{}, map[classic.ID]int{}
	for _, e := range trace {
		if e.Kind != classic.Delivered {
			continue
		}
		id, position := messageID{e.Peer, e.Number}, delivered[e.Node]
		if position == len(sequence) && !seen[id] {
			sequence, seen[id] = append(sequence, id), true
		}
		if position == len(sequence) || sequence[position] != id {
			return fmt.Errorf("at %v, %d delivered message %d of %d out of order", e.At, e.Node, e.Number, e.Peer)
		}
		delivered[e.Node]++
	}
	return nil
}

type messageID struct {
	sender classic.ID
	number uint64
}
