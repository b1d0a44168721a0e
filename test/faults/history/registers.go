package history

import (
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

const searchLimit = time.Minute

type register struct {
	value   string
	version int32
}

// An access is a write to a register, or a read of it that follows a sync.
type access struct {
	*Op
	// value is what a write stores. It is empty if no read returned it: such
	// writes are then interchangeable, which spares trying them in every order.
	value string
}

var registerModel = porcupine.NondeterministicModel{
	Init:  func() []any { return []any{register{}} },
	Equal: func(a, b any) bool { return a == b },
	Step: func(state, input, _ any) (next []any) {
		for _, r := range input.(access).outcomes(state.(register)) {
			next = append(next, r)
		}
		return next
	},
}

// outcomes returns what the register may hold afterwards, which is nothing if
// the access cannot have happened now.
func (a access) outcomes(r register) []register {
	written := register{a.value, r.version + 1}
	allowed := a.Request.Version == znode.AnyVersion || a.Request.Version == r.version
	switch {
	case !a.Writes():
		if a.Succeeded() && r == (register{string(a.Reply.Data), a.Reply.Stat.Version}) {
			return []register{r}
		}
	case a.Reply == nil && allowed:
		return []register{r, written}
	case a.Reply == nil, a.Reply.Code == wire.BadVersion && !allowed:
		return []register{r}
	case a.Succeeded() && allowed && a.Reply.Stat.Version == written.version:
		return []register{written}
	}
	return nil
}

func (c *checker) checkRegisters() {
	for _, at := range Registers {
		accesses := c.accesses(at)
		switch porcupine.CheckOperationsTimeout(registerModel.ToModel(), accesses, searchLimit) {
		case porcupine.Illegal:
			c.report(Linearizable, "no order of the %d accesses to %s explains their results", len(accesses), at)
		case porcupine.Unknown:
			c.report(Linearizable, "no order of the %d accesses to %s was found in %v", len(accesses), at, searchLimit)
		}
	}
}

func (c *checker) accesses(at string) (operations []porcupine.Operation) {
	final := c.Final[0][at]
	read := map[string]bool{final.Data: true}
	for _, op := range c.Ops() {
		if op.Request.Path == at && op.Reply != nil {
			read[string(op.Reply.Data)] = true
		}
	}
	add := func(op *Op, from, to Time) {
		a := access{Op: op}
		if read[string(op.Request.Data)] {
			a.value = string(op.Request.Data)
		}
		operations = append(operations, porcupine.Operation{Input: a, Call: int64(from), Return: int64(to)})
	}
	for _, s := range c.Sessions {
		for _, conn := range s.Conns {
			for i, op := range conn.Ops {
				switch {
				case op.Request.Path != at:
				case op.Writes() && op.Reply != nil:
					add(op, op.Sent, op.Answered)
				case op.Writes():
					add(op, op.Sent, s.settled(op))
				case op.Reply != nil && i > 0 && conn.Ops[i-1].Request.Opcode == wire.OpSync:
					add(op, conn.Ops[i-1].Sent, op.Answered)
				}
			}
		}
	}
	add(&Op{Reply: &wire.Reply{Result: wire.Result{Data: []byte(final.Data), Stat: final.Stat}}}, endOfTime, endOfTime)
	return operations
}

// settled returns the time after which an unanswered write can no longer take
// effect, because its session has moved on or ended.
func (s *Session) settled(op *Op) Time {
	if s.Refused != 0 {
		return min(s.openedAfter(op.Sent), s.Refused)
	}
	return min(s.openedAfter(op.Sent), endOfTime-1)
}
