package compare

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/recipes"
)

func measured(t *testing.T, r runner, o Options) (Row, Outcome) {
	t.Helper()
	var row Row
	o.skipIdle = true
	result, err := r.measure(t.Context(), o, &row)
	if err != nil {
		t.Fatal(err)
	}
	return row, result.outcome
}

func TestTheMeterCountsMessagesHoweverTheyAreSplit(t *testing.T) {
	ping, get := wire.Request{Xid: wire.XidPing, Op: wire.Op{Opcode: wire.OpPing}}, wire.Request{Xid: 1, Op: wire.Op{Opcode: wire.OpGetData, Path: "/a"}}
	out := get.Append(ping.Append(get.Append(nil)))
	in := slices.Concat((&wire.Reply{Xid: 1}).Append(nil), (&wire.Reply{Xid: wire.XidPing}).Append(nil), (&wire.Event{Path: "/a"}).Append(nil))
	for size := 1; size <= len(in); size++ {
		var m meter
		for _, tap := range []func(net.Conn) net.Conn{m.clientLink, m.memberLink} {
			near, far := net.Pipe()
			go func() {
				defer far.Close()
				_, _ = io.CopyN(io.Discard, far, int64(len(out)))
				for piece := range slices.Chunk(in, size) {
					_, _ = far.Write(piece)
				}
			}()
			link := tap(near)
			_, err := link.Write(out)
			if _, readErr := io.ReadAll(link); err != nil || readErr != nil {
				t.Fatal(err, readErr)
			}
		}
		if got, want := m.since(traffic{}), (traffic{requests: 2, replies: 1, events: 1, pings: 2, replication: 1 + 3}); got != want {
			t.Fatalf("in pieces of %d: got %+v, want %+v", size, got, want)
		}
	}
}

// writer costs a known number of messages: one write for each entry.
var writer = lockRunner{recipe{func(ctx context.Context, c *client.Client, _ classic.ID) (grant, error) {
	_, err := c.Create(ctx, "/n", nil, client.Sequential)
	return fakeGrant{context.Background(), func() error { return nil }}, err
}, servicePatience}}

type fakeGrant struct {
	ctx     context.Context
	release func() error
}

func (g fakeGrant) Context() context.Context      { return g.ctx }
func (g fakeGrant) Release(context.Context) error { return g.release() }

func TestClientAndReplicationMessagesAreCountedApart(t *testing.T) {
	t.Parallel()
	began := time.Now()
	row, _ := measured(t, writer, Options{Nodes: 2, Contenders: 1, Entries: 100, Hold: time.Millisecond})
	// A write is at most a proposal, and an append, an answer and a notice for each
	// follower. One that lags takes several at once. Heartbeats and pings cost by the second.
	most := 7 + 150*time.Since(began).Seconds()/100
	if got := row.Ensemble.Replication; row.Messages != 2 || row.ByKind["request"] != 1 || got < 2 || got > most {
		t.Errorf("got %v, and %v for replication, of at most %v", row.ByKind, got, most)
	}
}

func TestOnlyTheSimpleLockHasAHerd(t *testing.T) {
	t.Parallel()
	o := Options{Nodes: 12, Entries: 3, Hold: 10 * time.Millisecond}
	// A release wakes its own client, and the next in line.
	fair, outcome := measured(t, fairLock, o)
	if fair.Messages <= 9 || fair.Messages > 14 || fair.ByKind["event"] > 2 || fair.Mutex.Entries != 36 || outcome != CarriedOn {
		t.Errorf("the fair lock %v with %v", outcome, fair.ByKind)
	}
	simple, outcome := measured(t, simpleLock, o)
	if simple.Messages <= 14 || simple.Messages > 5*12+2 || simple.ByKind["event"] <= 2 || outcome != CarriedOn {
		t.Errorf("the simple lock %v with %v", outcome, simple.ByKind)
	}
}

func TestALockAloneCostsItsLeast(t *testing.T) {
	t.Parallel()
	for requests, r := range map[float64]lockRunner{4: fairLock, 3: simpleLock} {
		// A holder that leaves before it has watched its own node saves the event.
		row, _ := measured(t, r, Options{Nodes: 2, Contenders: 1, Entries: 5, Hold: 10 * time.Millisecond})
		if kinds := row.ByKind; kinds["request"] != requests || kinds["reply"] != requests || kinds["event"] == 0 || kinds["event"] > 1 {
			t.Errorf("got %v, want %v requests", kinds, requests)
		}
	}
}

func TestBrokenRecipesAreCaught(t *testing.T) {
	t.Parallel()
	// Its node outlives its session.
	persistent := lockRunner{recipe{func(ctx context.Context, c *client.Client, _ classic.ID) (grant, error) {
		for {
			if _, err := c.Create(ctx, lockPath, nil); !errors.Is(err, client.ErrNodeExists) {
				return fakeGrant{context.Background(), func() error { return c.Delete(ctx, lockPath, client.AnyVersion) }}, err
			}
			pause(ctx, 50*time.Millisecond)
		}
	}, 3 * trialSession}}
	// Its leader is never told that its session is in doubt.
	deaf := campaignRunner{recipe{func(ctx context.Context, c *client.Client, self classic.ID) (grant, error) {
		granted, err := serviceElection.acquire(ctx, c, self)
		return fakeGrant{context.Background(), func() error { return granted.Release(ctx) }}, err
	}, servicePatience}}
	// Its readers share it.
	shared := lockRunner{recipe{func(ctx context.Context, c *client.Client, _ classic.ID) (grant, error) {
		return recipes.NewRWLock(c, lockPath).RLock(ctx)
	}, servicePatience}}

	var trials []func(context.Context) error
	for _, tc := range []struct {
		runner
		fault string
		want  Outcome
	}{{persistent, holderCrash, Stalled}, {deaf, partition, BrokeSafety}, {shared, waiterCrash, BrokeSafety}} {
		trials = append(trials, func(ctx context.Context) error {
			got, err := tc.suffer(ctx, Options{Nodes: 3}, tc.fault, 0)
			if got.outcome != tc.want {
				t.Errorf("%s: %v, want %v", tc.fault, got.outcome, tc.want)
			}
			return err
		})
	}
	if err := runAll(t.Context(), trials, len(trials)); err != nil {
		t.Fatal(err)
	}
}

func TestFaultsReachTheEnsemble(t *testing.T) {
	t.Parallel()
	c, err := serviceElection.begin(t.Context(), 3, 2*trialSession)
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if _, err := c.close(); err != nil {
			t.Error(err)
		}
	}()
	crashed := c.leader
	member := c.group.leader()
	c.Crash(crashed)
	restartMember := c.crashMembers(1)
	if next := c.group.leader(); next == member || c.ensemble.Mode(member) != "" {
		t.Errorf("member %d leads, and member %d is a %q", next, member, c.ensemble.Mode(member))
	}
	restartMember()
	if !c.agree(peersFrom(int(crashed), 3)[1:]) {
		t.Fatal("nobody took over")
	}
	trace := c.Trace()
	crash := slices.IndexFunc(trace, func(e classic.Event[label]) bool { return e.Kind == classic.Crashed })
	if took := trace[c.followed-1].At - trace[crash].At; took < trialSession {
		t.Errorf("a crashed leader was replaced after %v, before its session could expire", took)
	}
}
