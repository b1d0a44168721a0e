package history

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// readJournal finds out which writes were applied, and compares that with what
// their senders were told.
func (c *checker) readJournal() {
	entries := map[string][]znode.Zxid{}
	for at, n := range c.Final[0] {
		if path.Dir(at) == Journal {
			entries[n.Data] = append(entries[n.Data], n.Stat.Czxid)
		}
	}
	for _, op := range c.Ops() {
		if op.journalName() == "" {
			continue
		}
		zxids := entries[op.journalName()]
		if len(zxids) > 0 {
			c.applied[op] = slices.Min(zxids)
		}
		switch {
		case len(zxids) > 1:
			c.report(NoDoubledWrite, "%v was applied at %v", op, zxids)
		case op.Succeeded() && !slices.Contains(zxids, op.Reply.Zxid):
			c.report(NoLostWrite, "%v is in the journal at %v", op, zxids)
		case op.Reply != nil && !op.Succeeded() && len(zxids) > 0:
			c.report(ErrorsNotApplied, "%v failed, but is in the journal at %v", op, zxids)
		}
	}
}

func (c *checker) readSessionEnds() {
	final := c.Final[0]
	for _, at := range final.Ephemerals() {
		c.report(EphemeralsEnd, "%s of session %v is left at the end", at, final[at].Stat.EphemeralOwner)
	}
	for _, s := range c.Sessions {
		if home, ok := final[sessionPath(s.ID)]; ok && home.Stat.NumChildren == 0 {
			c.ended[s] = home.Stat.Pzxid
		}
	}
}

// A step is a write, the end of a session, or a look at the tree.
type step struct {
	zxid znode.Zxid
	// look is 1 if the step changes nothing, and so follows its zxid's change.
	look    int
	session *Session
	op      *Op // nil for the end of the session
}

func (c *checker) steps() (steps []step) {
	for s, op := range c.Ops() {
		isRead := slices.Contains([]wire.Opcode{wire.OpGetData, wire.OpExists, wire.OpGetChildren2}, op.Request.Opcode)
		if zxid, ok := c.applied[op]; ok {
			steps = append(steps, step{zxid, 0, s, op})
		} else if op.Reply != nil && (op.journalName() != "" && !op.Succeeded() || isRead && modelled(op.Request.Path)) {
			steps = append(steps, step{op.Reply.Zxid, 1, s, op})
		}
	}
	for s, zxid := range c.ended {
		steps = append(steps, step{zxid, 0, s, nil})
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Or(cmp.Compare(a.zxid, b.zxid), a.look-b.look) })
	return steps
}

// replay runs the model through the history, compares every reply and the final
// tree with it, and returns the changes that it went through.
func (c *checker) replay() []change {
	m := model{tree: c.Initial.modelled()}
	for _, step := range c.steps() {
		s, op := step.session, step.op
		switch {
		case op == nil:
			m.endSession(s.ID, step.zxid)
		case !op.Writes():
			c.compareReply(op, []wire.Result{m.read(op.Request.Op)})
		default:
			results, draft := m.attempt(op, s.ID, step.zxid)
			c.compareReply(op, results)
			if step.look == 0 && draft == nil {
				c.report(FinalTreeMatchesLog, "%v was applied at %v, where it must fail: %v", op, step.zxid, describe(results))
			} else if step.look == 0 {
				m.commit(draft)
			}
		}
	}
	if differs := difference(m.tree, c.Final[0].modelled()); differs != "" {
		c.report(FinalTreeMatchesLog, "the model and member 1: %s", differs)
	}
	return m.changes
}

func (c *checker) compareReply(op *Op, want []wire.Result) {
	if op.Reply == nil {
		return
	}
	got := []wire.Result{op.Reply.Result}
	if len(op.Reply.Results) > 0 {
		got = op.Reply.Results
	}
	if got, want := describe(got), describe(want); !slices.Equal(got, want) {
		c.report(RepliesMatchModel, "%v shows\n\t%v, not\n\t%v", op, got, want)
	}
}

// describe returns all of each result that the model predicts.
func describe(results []wire.Result) (texts []string) {
	for _, r := range results {
		texts = append(texts, fmt.Sprintf("code %v, path %q, data %q, children %v, %+v",
			r.Code, r.Path, r.Data, slices.Sorted(slices.Values(r.Names)), timeless(r.Stat)))
	}
	return texts
}
