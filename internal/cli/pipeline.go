package cli

import (
	"cmp"

	"github.com/coordd/coordd/client"
)

// pipelineDepth bounds memory too, since each request may carry a megabyte.
const pipelineDepth = 128

// A pipeline keeps several requests under way, and deals with their outcomes in
// order. The zero value is empty.
type pipeline struct {
	waits []func() error
	err   error // the first so far
}

// add takes the wait for a request that has been made.
func (p *pipeline) add(wait func() error) {
	p.waits = append(p.waits, wait)
	p.leave(pipelineDepth)
}

// finish waits for every request, even after an error.
func (p *pipeline) finish() error {
	p.leave(0)
	return p.err
}

func (p *pipeline) leave(n int) {
	for len(p.waits) > n {
		p.err = cmp.Or(p.err, p.waits[0]())
		p.waits[0], p.waits = nil, p.waits[1:]
	}
}

// errorOf returns the wait for a request whose result is of no interest.
func errorOf[T any](future *client.Future[T]) func() error {
	return func() error {
		_, err := future.Wait()
		return err
	}
}

// ignoring returns a wait that takes some errors for success.
func ignoring(wait func() error, harmless ...error) func() error {
	return func() error {
		if err := wait(); !isAny(err, harmless...) {
			return err
		}
		return nil
	}
}
