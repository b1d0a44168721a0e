package server

import (
	"cmp"
	"context"

	"github.com/coordd/coordd/internal/wire"
)

// handleAlone is for a small request that can keep Apply busy or waiting for
// long: a replay of the watch history, or the removal of a subtree, which a multi
// can undo and ask for again. Each kind takes turns on the whole member, so other
// clients wait for one at most.
func (b *burst) handleAlone(frame []byte) error {
	var header wire.Request
	if err := cmp.Or(header.DecodeHeader(frame), b.awaitAnswers()); err != nil {
		return err
	}
	r := b.server.replica
	turn := r.removing
	if header.Opcode == wire.OpResumeWatches {
		turn = r.replaying
	}
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-b.ctx.Done():
		return context.Cause(b.ctx)
	}

	alone := burst{conn: b.conn, arrived: b.arrived}
	if header.Opcode == wire.OpResumeWatches {
		alone.takeLocal(header.Opcode, frame)
		r.mu.RUnlock()
		alone.recordAnswers()
		b.out.wake()
		return nil
	}
	alone.takeWrite(frame)
	if err := alone.propose(); err != nil {
		return err
	}
	return b.awaitAnswers()
}

func (c *conn) awaitAnswers() (err error) {
	for err == nil && !c.pipeline.idle() {
		err = c.awaitProgress()
	}
	return err
}
