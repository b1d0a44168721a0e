package compare

import (
	"fmt"

	"github.com/coordd/coordd/classic"
)

// A label stands for a message of any algorithm.
type label string

func (l label) Kind() string { return string(l) }

type messageID struct {
	sender classic.ID
	number uint64
}

// A drawing is what a diagram shows.
type drawing struct {
	nodes   int
	trace   classic.Trace[label]
	caption string
	split   split
	// marks names the messages that stand out.
	marks map[messageID]string
}

func draw[M classic.Message](trace classic.Trace[M], nodes int) func() drawing {
	return func() drawing {
		d, sent := drawing{nodes: nodes, marks: map[messageID]string{}}, 0
		for _, e := range trace {
			if e.Kind == classic.Sent {
				sent++
			}
			if sent > maxDrawnMessages {
				d.caption = fmt.Sprintf("The first %d messages", maxDrawnMessages)
				break
			}
			d.trace = append(d.trace, classic.Event[label]{
				At: e.At, Node: e.Node, Peer: e.Peer, Number: e.Number, Kind: e.Kind, Message: label(e.Message.Kind()),
			})
		}
		return d
	}
}

// The names of marks.
const (
	orphan    = "orphan"
	inTransit = "in transit"
)

func mark[M classic.Message](d *drawing, name string, sent classic.Trace[M]) {
	for _, e := range sent {
		d.marks[messageID{e.Node, e.Number}] = name
	}
}
