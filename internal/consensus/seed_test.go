package consensus

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func seedWith(t *testing.T, cfg Config, text string) {
	t.Helper()
	must(t, Seed(t.Context(), cfg, (&tape{text: []byte(text)}).Snapshot()))
}

func wantStopped(t *testing.T, cfg Config, cause string) {
	t.Helper()
	node, _, closeNode := open(t, cfg)
	eventually(t, "the member to stop", func() bool { return node.ctx.Err() != nil })
	if err := closeNode(); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("stopped with %v, want %q", err, cause)
	}
}

// muteConn lets a member greet the others, and then say nothing.
type muteConn struct {
	net.Conn
	mute    *atomic.Bool
	greeted bool
}

func (c *muteConn) Write(p []byte) (int, error) {
	if c.greeted && c.mute.Load() {
		return 0, net.ErrClosed
	}
	c.greeted = true
	return c.Conn.Write(p)
}

func TestEmptyMembersWaitForTheSeed(t *testing.T) {
	t.Parallel()
	configs := trio(t)
	var mute atomic.Bool
	mute.Store(true)
	// The highest number, which would not otherwise be the founder.
	configs[2].Dial = func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := dialTCP(ctx, address)
		return &muteConn{Conn: conn, mute: &mute}, err
	}
	seedWith(t, configs[2], "seed.")
	var nodes []*Node
	var tapes []*tape
	for _, cfg := range configs {
		node, machine, _ := open(t, cfg)
		nodes, tapes = append(nodes, node), append(tapes, machine)
	}
	eventually(t, "the empty members to join", func() bool { return nodes[0].raft.Load() != nil && nodes[1].raft.Load() != nil })

	// They are a majority, and the seeded member is alone. A slow machine can
	// only make this miss a fault.
	time.Sleep(3 * silenceTimeout)
	for i, node := range nodes {
		if node.caughtUp() {
			t.Fatalf("member %d serves before a majority has the seed", i)
		}
	}
	mute.Store(false)
	must(t, nodes[0].Propose(t.Context(), []byte("more")))
	for _, machine := range tapes {
		eventually(t, "the seed and the proposal to arrive", func() bool { return machine.String() == "seed.more" })
	}
}

func TestSeedNeedsOnlyAMajority(t *testing.T) {
	t.Parallel()
	configs := trio(t)
	seedWith(t, configs[1], "seed.")
	open(t, configs[1])
	node, _, _ := open(t, configs[0])
	eventually(t, "two members to serve", node.caughtUp)
	late, machine, _ := open(t, configs[2])
	eventually(t, "the third to vote", func() bool { return late.Role() == Follower && machine.String() == "seed." })
}

func TestSeedIsNeverThrownAway(t *testing.T) {
	t.Parallel()
	configs := trio(t)
	must(t, Bootstrap(configs[0]))
	first, _, _ := open(t, configs[0])
	open(t, configs[1])
	eventually(t, "an ensemble without the seed", first.caughtUp)
	seedWith(t, configs[2], "seed.")
	wantStopped(t, configs[2], "member 0 is not empty")

	configs[2].Members, configs[2].Listener = nil, nil
	node, machine, _ := open(t, configs[2])
	eventually(t, "the seed to serve alone", func() bool { return node.caughtUp() && machine.String() == "seed." })
}

func TestSeedRefusals(t *testing.T) {
	t.Parallel()
	cfg, full := baseConfig(t, 1), errors.New("disk full")
	if err := Seed(t.Context(), cfg, func(io.Writer) error { return full }); !errors.Is(err, full) {
		t.Fatalf("Seed = %v, want %v", err, full)
	}
	wantStopped(t, cfg, "did not finish")
	seedWith(t, cfg, "seed.")
	if err := CheckSeed(cfg); err == nil {
		t.Error("a seed may be overwritten")
	}

	cfg.Listener = listen(t)
	cfg.Members = []Member{{Number: 1, Address: cfg.Listener.Addr().String(), Observer: true}, {Number: 2, Address: listen(t).Addr().String()}}
	wantStopped(t, cfg, "an observer cannot found")

	cfg.Members, cfg.Listener = nil, nil
	node, _, closeNode := open(t, cfg)
	eventually(t, "the seed to serve", node.caughtUp)
	must(t, closeNode())
	cfg.DataDir = t.TempDir()
	if err := CheckSeed(cfg); err == nil || !strings.Contains(err.Error(), cfg.LogDir) {
		t.Errorf("with another member's log, CheckSeed = %v", err)
	}
}
