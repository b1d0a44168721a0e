package client

import (
	"context"
	"fmt"
	"slices"

	"github.com/coordd/coordd/internal/wire"
)

// A Txn is a series of steps that take effect together or not at all, each
// seeing those before it. The zero value is empty. A Txn keeps the data that it
// is given, and is not safe for concurrent use.
type Txn struct{ steps []step }

type step struct {
	name string
	op   wire.Op
	// invalid stops the Txn from being sent.
	invalid error
	// meaning is added to the step's error.
	meaning error
	node    *Node
	stat    *Stat
}

// Create adds a node. A commit that succeeds fills in the result.
func (t *Txn) Create(path string, data []byte, options ...CreateOption) *Node {
	op, err := createOp(path, data, options)
	created := new(Node)
	t.steps = append(t.steps, step{name: "create", op: op, invalid: err, node: created})
	return created
}

// Set replaces a node's data. A commit that succeeds fills in the result.
func (t *Txn) Set(path string, data []byte, version int32) *Stat {
	stat := new(Stat)
	t.steps = append(t.steps, step{name: "set", op: wire.Op{Opcode: wire.OpSetData, Path: path, Data: data, Version: version}, stat: stat})
	return stat
}

// Delete removes a childless node.
func (t *Txn) Delete(path string, version int32) {
	t.steps = append(t.steps, step{name: "delete", op: wire.Op{Opcode: wire.OpDelete, Path: path, Version: version}})
}

// Check makes the Txn fail unless the node exists and has the given version.
func (t *Txn) Check(path string, version int32) { t.CheckOr(path, version, nil) }

// CheckOr is Check, with an error that the commit's matches if this step fails.
func (t *Txn) CheckOr(path string, version int32, failure error) {
	t.steps = append(t.steps, step{name: "check", op: wire.Op{Opcode: wire.OpCheck, Path: path, Version: version}, meaning: failure})
}

// Len returns the number of steps.
func (t *Txn) Len() int { return len(t.steps) }

// Commit carries out a Txn. If a step fails, the error names that step and its
// path. The Txn may be committed again.
func (c *Client) Commit(ctx context.Context, t *Txn) error {
	_, err := c.commit(ctx, t).run()
	return err
}

// CommitAsync is Commit without the wait. The results of the steps may be read
// once the Future is done.
func (c *Client) CommitAsync(ctx context.Context, t *Txn) *Future[struct{}] {
	return c.commit(ctx, t).start()
}

func (c *Client) commit(ctx context.Context, t *Txn) *Future[struct{}] {
	steps, firstPath := slices.Clip(t.steps), ""
	request := wire.Request{Op: wire.Op{Opcode: wire.OpMulti}, Ops: make([]wire.Op, len(steps))}
	for i, step := range slices.Backward(steps) {
		err := step.invalid
		if request.Ops[i], firstPath = step.op, step.op.Path; err == nil {
			err = c.locate(&request.Ops[i])
		}
		if err != nil {
			return refused[struct{}](ctx, c, "", "", step.failure(i, err))
		}
		if step.op.ACL == nil {
			request.Ops[i].ACL = c.acl
		}
	}
	return newFuture(ctx, c, "commit", firstPath, &request, func(_ *call, reply *wire.Reply) (struct{}, error) {
		return struct{}{}, c.fillResults(steps, reply)
	}).write()
}

func (c *Client) fillResults(steps []step, reply *wire.Reply) error {
	switch i, code := failedPart(reply); {
	case reply.Code != wire.OK:
		return reply.Code.Err()
	case len(reply.Results) != len(steps):
		return fmt.Errorf("%w: the server answered %d of %d steps", ErrOutcomeUnknown, len(reply.Results), len(steps))
	case code != wire.OK:
		return steps[i].failure(i, code.Err())
	}
	for i, step := range steps {
		if result := &reply.Results[i]; step.node != nil {
			*step.node = Node{Path: c.clientPath(result.Path), Stat: result.Stat}
		} else if step.stat != nil {
			*step.stat = result.Stat
		}
	}
	return nil
}

func (s *step) failure(index int, err error) error {
	if s.meaning != nil {
		err = fmt.Errorf("%w: %w", s.meaning, err)
	}
	return &Error{fmt.Sprintf("commit, step %d: %s", index+1, s.name), s.op.Path, err}
}
