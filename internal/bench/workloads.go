package bench

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/recipes"
)

// ErrWrongReply means that the ensemble has broken one of its promises, or that
// somebody else has touched the run's nodes.
var ErrWrongReply = errors.New("wrong reply")

// A Workload is one kind of load.
type Workload struct {
	Name, Summary string
	adjust        func(*Options)
	prepare       func(*run) ([]worker, error)
}

// A worker starts an operation, and returns the function that awaits and checks
// its result, or nil when there is no more to do.
type worker func() (finish func() error)

// Workloads are all that there are.
var Workloads = []Workload{
	{"write", "each session sets a node of its own", nil, ownNodes(1)},
	{"read", "each session gets a node of its own", nil, ownNodes(0)},
	{"mixed", "nine gets to one set", nil, ownNodes(10)},
	{"lone", "one session sets a node, one request at a time", func(o *Options) { o.Sessions, o.InFlight = 1, 1 }, ownNodes(1)},
	{"create", "the sessions create --nodes under one parent, without a warm-up", func(o *Options) { o.WarmUp = 0 }, creates},
	{"lock", "the sessions take one lock in turn", func(o *Options) { o.InFlight, o.ValueBytes = 1, 0 }, locks},
	{"watch", "one change reaches a watch in every session", func(o *Options) { o.InFlight = 1 }, watches},
}

// value is random, so that compression flatters nobody.
func (r *run) value() []byte {
	value := make([]byte, r.ValueBytes)
	rand.Read(value)
	return value
}

// stamped returns a copy of value that differs from one version to the next.
func stamped(value []byte, version int32) []byte {
	value = bytes.Clone(value)
	copy(value, binary.LittleEndian.AppendUint32(nil, uint32(version)))
	return value
}

// ownNodes makes one request in writeEvery a set, or for zero none.
func ownNodes(writeEvery int) func(*run) ([]worker, error) {
	return func(r *run) (workers []worker, err error) {
		for n, session := range r.sessions {
			path, value := fmt.Sprint(r.root, "/", n), r.value()
			if _, err := session.Create(r.ctx, path, value); err != nil {
				return nil, err
			}
			requests, version := 0, int32(0)
			workers = append(workers, func() func() error {
				if requests++; writeEvery == 0 || requests%writeEvery != 0 {
					return r.get(session, path, value, version)
				}
				version++
				value = stamped(value, version)
				return r.set(session, path, value, version)
			})
		}
		return workers, nil
	}
}

func (r *run) get(session *client.Client, path string, value []byte, version int32) func() error {
	future := session.GetAsync(r.ctx, path)
	return func() error {
		node, err := future.Wait()
		if err == nil && (node.Version != version || !bytes.Equal(node.Data, value)) {
			return fmt.Errorf("%w: %s reads as version %d, and not as what version %d stored", ErrWrongReply, path, node.Version, version)
		}
		return err
	}
}

func (r *run) set(session *client.Client, path string, value []byte, version int32) func() error {
	future := session.SetAsync(r.ctx, path, value, client.AnyVersion)
	return func() error {
		stat, err := future.Wait()
		if err == nil && (stat.Version != version || int(stat.DataLength) != len(value)) {
			return fmt.Errorf("%w: set number %d of %s gave version %d, of %d bytes", ErrWrongReply, version, path, stat.Version, stat.DataLength)
		}
		return err
	}
}

func creates(r *run) (workers []worker, err error) {
	var begun atomic.Int64
	for _, session := range r.sessions {
		base, last := r.value(), client.Zxid(0)
		workers = append(workers, func() func() error {
			n := begun.Add(1)
			if n > int64(r.Nodes) {
				return nil
			}
			path := fmt.Sprint(r.root, "/", n)
			future := session.CreateAsync(r.ctx, path, stamped(base, int32(n)))
			return func() error {
				node, err := future.Wait()
				if err == nil && (node.Path != path || node.Czxid <= last) {
					return fmt.Errorf("%w: creating %s after zxid %v gave %q at %v", ErrWrongReply, path, last, node.Path, node.Czxid)
				}
				last = node.Czxid
				return err
			}
		})
	}
	return workers, nil
}

func locks(r *run) (workers []worker, err error) {
	var lastToken atomic.Int64
	var held atomic.Bool
	for _, session := range r.sessions {
		lock := recipes.NewLock(session, r.root)
		turn := func() error {
			grant, err := lock.Lock(r.ctx)
			if err != nil {
				return err
			}
			if token := int64(grant.Token()); held.Swap(true) || lastToken.Swap(token) >= token {
				return fmt.Errorf("%w: the lock was granted out of turn, with token %d", ErrWrongReply, token)
			}
			held.Store(false)
			return grant.Release(r.ctx)
		}
		workers = append(workers, func() func() error { return turn })
	}
	return workers, nil
}

func watches(r *run) ([]worker, error) {
	var streams []<-chan client.Event
	for _, session := range r.sessions {
		events, err := session.Watch(r.ctx, r.root)
		if err != nil {
			return nil, err
		}
		streams = append(streams, events)
	}
	value, version := r.value(), int32(0)
	change := func() error {
		version++
		if err := r.set(r.sessions[0], r.root, value, version)(); err != nil {
			return err
		}
		overdue := time.After(r.sessions[0].SessionTimeout())
		for _, events := range streams {
			select {
			case event := <-events:
				if event.Type != client.DataChanged {
					return cmp.Or(r.ctx.Err(), event.Err, fmt.Errorf("a watch reported %q instead of the change", event.Type))
				}
			case <-overdue:
				return fmt.Errorf("%w: a watch never reported version %d", ErrWrongReply, version)
			}
		}
		return nil
	}
	return []worker{func() func() error { return change }}, nil
}
