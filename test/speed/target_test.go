//go:build external

package speed_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/bench"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/znode"
)

// patientTimeout is the longest session timeout that the ensembles grant.
const patientTimeout = 40 * time.Second

// A target is an ensemble under measurement, and how to reach it.
type target struct {
	*testing.B
	members   *ensemble.Ensemble
	addresses []string
	options   []client.Option
	// rehearsing is set for a run that only warms the servers up.
	rehearsing bool
}

func newTarget(b *testing.B, e *ensemble.Ensemble) *target {
	return &target{B: b, members: e, addresses: e.Addrs(), options: []client.Option{client.WithSessionTimeout(patientTimeout)}}
}

func (t *target) must(err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// scaled shortens a rehearsal.
func (t *target) scaled(count int) int {
	if t.rehearsing {
		return count / 4
	}
	return count
}

// address spreads sessions over the members.
func (t *target) address(n int) string { return t.addresses[n%len(t.addresses)] }

// bench returns the rate of a workload of `coordd bench`, from 30 sessions with 64 in flight.
func (t *target) bench(name string, duration time.Duration, under string, options ...client.Option) float64 {
	workload := bench.Workloads[slices.IndexFunc(bench.Workloads, func(w bench.Workload) bool { return w.Name == name })]
	result, err := bench.Run(t.Context(), workload, bench.Options{
		Connect: func(ctx context.Context, n int) (*client.Client, error) {
			return client.Connect(ctx, t.address(n), slices.Concat(t.options, options)...)
		},
		Under: under, Sessions: 30, InFlight: 64, ValueBytes: 100,
		WarmUp: 200 * time.Millisecond, Duration: duration, Completed: new(atomic.Int64),
	})
	t.must(err)
	return result.PerSecond
}

// together calls work for each number below count, all at once, and returns how long that took.
func (t *target) together(count int, work func(n int) error) time.Duration {
	t.Helper()
	var workers errgroup.Group
	began := time.Now()
	for n := range count {
		workers.Go(func() error { return work(n) })
	}
	t.must(workers.Wait())
	return time.Since(began)
}

// rate has each worker repeat a step of that many operations until the time is up.
func (t *target) rate(workers, operations int, step func(worker int) error) float64 {
	t.Helper()
	var steps atomic.Int64
	until := time.Now().Add(*runFor)
	took := t.together(workers, func(n int) (err error) {
		for ; err == nil && time.Now().Before(until); steps.Add(1) {
			err = step(n)
		}
		return err
	})
	return float64(steps.Load()) * float64(operations) / took.Seconds()
}

// clients returns sessions of the Go client that have seen all earlier writes.
func (t *target) clients(count int) (sessions []*client.Client, closeAll func()) {
	sessions = make([]*client.Client, count)
	t.together(count, func(n int) (err error) {
		sessions[n], err = client.Connect(t.Context(), t.address(n), t.options...)
		return err
	})
	return sessions, func() { t.together(count, func(n int) error { return sessions[n].Close() }) }
}

// conns is clients for the bare protocol, which costs less than either server.
func (t *target) conns(count int) (conns []*wiretest.Conn, closeAll func()) {
	conns = make([]*wiretest.Conn, count)
	t.together(count, func(n int) (err error) {
		conns[n], err = wiretest.Open(t.address(n), patientTimeout)
		return err
	})
	return conns, func() { t.together(count, func(n int) error { return closeSession(conns[n]) }) }
}

// closeSession resets the connection afterwards, so that churn does not use up the ports.
func closeSession(conn *wiretest.Conn) error {
	return errors.Join(call(conn, wire.Op{Opcode: wire.OpCloseSession}), conn.Conn.(*net.TCPConn).SetLinger(0), conn.Close())
}

// call fails unless the request succeeds, with all its parts.
func call(conn *wiretest.Conn, op wire.Op, parts ...wire.Op) error {
	reply, err := conn.Call(wire.Request{Op: op, Ops: parts})
	failed := slices.ContainsFunc(reply.Results, func(r wire.Result) bool { return r.Opcode == wire.OpError })
	if err == nil && (reply.Code != wire.OK || failed || len(reply.Results) != len(parts)) {
		return fmt.Errorf("opcode %d on %q with %d parts failed: %v", op.Opcode, op.Path, len(parts), reply.Code)
	}
	return err
}

// pipeline keeps up to 64 requests under way, and checks each reply.
func pipeline(conn *wiretest.Conn, count int, nth func(int) wire.Op, right func(int, *wire.Reply) bool) error {
	const inFlight = 64
	var requests []wire.Request
	for sent, received := 0, 0; received < count; received++ {
		if sent-received <= inFlight/2 && sent < count {
			for requests = requests[:0]; sent < min(count, received+inFlight); sent++ {
				requests = append(requests, wire.Request{Op: nth(sent)})
			}
			if err := conn.Send(requests...); err != nil {
				return err
			}
		}
		if reply, err := conn.Receive(); err != nil {
			return err
		} else if reply.Code != wire.OK || !right(received, &reply) {
			return fmt.Errorf("%w: %+v", bench.ErrWrongReply, reply)
		}
	}
	return nil
}

var (
	smallValue = make([]byte, 100)
	openACL    = znode.OpenACL()
)

func createOp(path string, mode wire.CreateMode) wire.Op {
	return wire.Op{Opcode: wire.OpCreate, Path: path, Data: smallValue, ACL: openACL, Mode: mode}
}

func setOp(path string) wire.Op {
	return wire.Op{Opcode: wire.OpSetData, Path: path, Data: smallValue, Version: znode.AnyVersion}
}

// item returns the path of the nth child that populate makes.
func item(parent string, n int) string { return fmt.Sprintf("%s/item-%010d", parent, n) }

// populate gives each of some childless nodes that many children.
func (t *target) populate(children int, parents ...string) {
	const batch = 500
	conns, closeAll := t.conns(1)
	defer closeAll()
	for _, parent := range parents {
		creates := slices.Repeat([]wire.Op{createOp(parent+"/item-", wire.ModeSequential)}, batch)
		for left := children; left > 0; left -= batch {
			t.must(call(conns[0], wire.Op{Opcode: wire.OpMulti}, creates[:min(left, batch)]...))
		}
	}
}

// newParent returns the path of a new node with that many children.
func (t *target) newParent(children int) string {
	conns, closeAll := t.conns(1)
	defer closeAll()
	reply, err := conns[0].Call(wire.Request{Op: createOp("/parent-", wire.ModeSequential)})
	t.must(errors.Join(err, reply.Code.Err()))
	t.populate(children, reply.Path)
	return reply.Path
}
