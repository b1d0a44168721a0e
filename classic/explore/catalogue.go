package explore

import (
	"fmt"
	"io"
	"reflect"
	"slices"

	"github.com/sanity-io/litter"

	"github.com/coordd/coordd/classic"
)

// A catalogue numbers the distinct messages and the distinct states of single
// nodes, and remembers each step between those. Machines cannot be copied, but
// they are deterministic, so it takes a new step by replaying the old ones.
type catalogue[M classic.Message] struct {
	config           Config[M]
	starts           map[classic.ID]*step[M]
	locals           map[string]*local[M]
	messages         []M
	indexes, records map[string]int
}

type messageIndex int

// An input is a message, or a timeout if it is from nobody.
type input struct {
	from    classic.ID
	message messageIndex
	timer   classic.Timer
}

// A local is a state of one node.
type local[M classic.Message] struct {
	index int
	id    classic.ID
	// record numbers what the node has shown of itself, which outlasts a crash.
	record int
	// inputs lead here from the start.
	inputs []input
	steps  map[input]*step[M]
}

type step[M classic.Message] struct {
	next *local[M]
	out  classic.Output[M]
	// messages holds the index of the message in each of out's events.
	messages []messageIndex
}

// dump renders a value whole, so that equal text means equal behaviour.
var dump = litter.Options{DisablePointerReplacement: true, DumpFunc: dumpScalar}.Sdump

// dumpScalar makes litter name a scalar's type, which otherwise it leaves out.
func dumpScalar(v reflect.Value, w io.Writer) bool {
	if !v.CanInt() && !v.CanUint() && !v.CanFloat() && v.Kind() != reflect.Bool && v.Kind() != reflect.String {
		return false
	}
	_, err := fmt.Fprintf(w, "(%#v)", v)
	return err == nil
}

func newCatalogue[M classic.Message](config Config[M]) *catalogue[M] {
	return &catalogue[M]{
		config: config, starts: map[classic.ID]*step[M]{}, locals: map[string]*local[M]{},
		indexes: map[string]int{}, records: map[string]int{},
	}
}

func (c *catalogue[M]) start(id classic.ID) *step[M] {
	if c.starts[id] == nil {
		c.starts[id] = c.replay(id, nil)
	}
	return c.starts[id]
}

func (c *catalogue[M]) step(from *local[M], in input) *step[M] {
	if from.steps[in] == nil {
		from.steps[in] = c.replay(from.id, append(slices.Clip(from.inputs), in))
	}
	return from.steps[in]
}

// replay feeds the inputs to a new machine, and returns its last step.
func (c *catalogue[M]) replay(id classic.ID, inputs []input) *step[M] {
	var (
		last     step[M]
		reports  classic.Trace[M]
		sent     int
		to, from = make([]int, c.config.Nodes), make([]int, c.config.Nodes)
		cuts     string
	)
	observe := func() {
		for _, e := range last.out.Events {
			if e.Kind == classic.Sent {
				sent++
				to[e.Peer]++
				continue
			}
			if reports = append(reports, e); e.Kind == classic.Recorded {
				cuts += fmt.Sprint(to, from)
			}
		}
	}
	machine := c.config.New(classic.Place{Self: id, Size: c.config.Nodes})
	machine.Start(&last.out)
	observe()
	for _, in := range inputs {
		last.out.Reset()
		if in.from == classic.Nobody {
			machine.Timeout(in.timer, &last.out)
		} else {
			from[in.from]++
			machine.Receive(in.from, c.messages[in.message], &last.out)
		}
		observe()
	}

	record := number(c.records, dump(sent, reports, cuts))
	key := dump(id, machine, record)
	if c.locals[key] == nil {
		c.locals[key] = &local[M]{index: len(c.locals), id: id, record: record, inputs: inputs, steps: map[input]*step[M]{}}
	}
	last.next = c.locals[key]
	for _, e := range last.out.Events {
		last.messages = append(last.messages, c.index(e.Message))
	}
	return &last
}

func (c *catalogue[M]) index(message M) messageIndex {
	index := number(c.indexes, dump(message))
	if index == len(c.messages) {
		c.messages = append(c.messages, message)
	}
	return messageIndex(index)
}

// number numbers keys from 0, in the order in which they first appear.
func number(numbers map[string]int, key string) int {
	if _, known := numbers[key]; !known {
		numbers[key] = len(numbers)
	}
	return numbers[key]
}
