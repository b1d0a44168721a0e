package consensus

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coordd/coordd/test/ensemble"
)

func (n *Node) AddMember(ctx context.Context, m Member) error {
	return n.ChangeMember(ctx, Change{Member: m})
}

func (n *Node) RemoveMember(ctx context.Context, number int64) error {
	return n.ChangeMember(ctx, Change{Member: Member{Number: number}, Remove: true})
}

func wantRefused(t *testing.T, err error, mention string) {
	t.Helper()
	if !errors.Is(err, ErrChangeRefused) || !strings.Contains(err.Error(), mention) {
		t.Errorf("got %v, want a refusal that mentions %q", err, mention)
	}
}

// wantMembers takes a member's number, with an "o" if it has no vote.
func wantMembers(t *testing.T, node *Node, want string) {
	t.Helper()
	eventually(t, "the members "+want, func() bool {
		var got []string
		for _, m := range node.Members() {
			got = append(got, fmt.Sprint(m.Number, map[bool]string{false: "o"}[m.Voting]))
		}
		return strings.Join(got, " ") == want
	})
}

func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func TestLoneServerGrowsToFiveAndShrinksToAnotherUnderLoad(t *testing.T) {
	t.Parallel()
	ctx := patiently(t)
	var members []Member
	configs, nodes, tapes, stops := make([]Config, 5), make([]*Node, 5), make([]*tape, 5), make([]func() error, 5)
	for i := range configs {
		members = append(members, Member{Number: int64(i), Address: ensemble.ReserveAddr(t)})
		configs[i] = baseConfig(t, int64(i))
		configs[i].SnapshotBytes = 50 * entryOverhead
		if i > 0 {
			configs[i].Members = slices.Clone(members) // Nobody is told of later ones.
		}
	}
	start := func(i int) {
		nodes[i], tapes[i], stops[i] = open(t, configs[i])
	}
	// Proposals go on throughout one step, and must each apply once and in order.
	want := ""
	underLoad := func(via int, step func()) {
		done := make(chan struct{})
		var load sync.WaitGroup
		load.Go(func() {
			for tick := time.Tick(2 * time.Millisecond); ; {
				text := fmt.Sprint(len(want), " ")
				want += text
				nodes[via].ProposeNow([]byte(text))
				select {
				case <-done:
					return
				case <-tick:
				}
			}
		})
		func() {
			defer load.Wait()
			defer close(done)
			step()
		}()
		eventually(t, "the load", func() bool { return tapes[via].String() == want })
	}

	start(0)
	start(1)
	wantRefused(t, nodes[0].AddMember(ctx, members[1]), "no address")
	underLoad(0, func() {
		must(t, nodes[0].AddMember(ctx, members[0]))
		must(t, nodes[0].AddMember(ctx, members[1]))
	})
	// It is still configured as a lone server.
	must(t, stops[0]())
	start(0)
	underLoad(1, func() {
		for i := 2; i < 5; i++ {
			start(i)
			must(t, nodes[i-1].AddMember(ctx, members[i]))
		}
	})
	wantMembers(t, nodes[0], "0 1 2 3 4")
	underLoad(4, func() {
		for i := range 4 {
			must(t, nodes[4].RemoveMember(ctx, int64(i)))
			must(t, stops[i]())
		}
	})
	wantRefused(t, nodes[4].RemoveMember(ctx, 4), "only voter")

	must(t, stops[4]())
	configs[4].Members = nil
	start(4)
	eventually(t, "the last member", func() bool { return tapes[4].String() == want })
	wantMembers(t, nodes[4], "4")
}

func TestDeadMemberIsReplacedButQuorumIsNeverGivenUp(t *testing.T) {
	t.Parallel()
	ctx, g := patiently(t), startGroup(t, 1<<30)
	leader := g.leader()
	alive, dead := (leader+1)%3, (leader+2)%3
	g.crash(dead)
	via, demoted := g.nodes[alive], g.configs[0].Members[alive]
	demoted.Observer = true
	wantRefused(t, via.RemoveMember(ctx, int64(leader)), "no quorum")
	wantRefused(t, via.AddMember(ctx, demoted), "no quorum")
	wantRefused(t, via.RemoveMember(ctx, 9), "no member 9")
	wantRefused(t, via.AddMember(ctx, Member{Number: 9, Address: "nowhere"}), "host:port")
	wantRefused(t, via.AddMember(ctx, Member{Number: int64(dead), Address: "127.0.0.1:1"}), "use a new number")

	cfg := baseConfig(t, 9)
	cfg.Listener, cfg.Dial = listen(t), g.configs[0].Dial
	fresh := Member{Number: 9, Address: cfg.Listener.Addr().String()}
	cfg.Members = append(slices.Clone(g.configs[0].Members), fresh)
	wantRefused(t, via.AddMember(ctx, fresh), "cannot be reached")
	g.moved.Store(fresh.Address, fresh.Address)
	node, machine, _ := open(t, cfg)
	must(t, via.RemoveMember(ctx, int64(dead)))
	must(t, via.AddMember(ctx, fresh))
	if machine.String() != g.written {
		t.Errorf("it was added with %q", machine)
	}

	g.crash(leader)
	g.write(alive, " replaced")
	eventually(t, "the write", func() bool { return machine.String() == g.written && node.Role() != Unavailable })
}

// cutConn fails the writes that cut picks.
type cutConn struct {
	net.Conn
	cut func(frame []byte) bool
}

func (c cutConn) Write(p []byte) (int, error) {
	if c.cut(p) {
		return 0, errors.Join(net.ErrClosed, c.Close())
	}
	return c.Conn.Write(p)
}

// startPair returns a group of which one member was removed and stopped. While
// cut is set, no entry gets from one member to another, though all else does.
func startPair(t *testing.T, cut *atomic.Bool) (g *group, leader, follower int) {
	g = startGroup(t, 1<<30)
	must(t, g.nodes[0].RemoveMember(patiently(t), 2))
	g.write(1, " pair")
	g.crash(0, 1, 2)
	for i := range 2 {
		dial := g.configs[i].Dial
		g.configs[i].Dial = func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := dial(ctx, address)
			return cutConn{conn, func(p []byte) bool { return cut.Load() && messageKind(p[4]) == kindAppend && len(p) > 80 }}, err
		}
	}
	g.start(0, 1)
	g.wantWhole(0, 1)
	leader = g.leader()
	return g, leader, 1 - leader
}

func shortly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	t.Cleanup(cancel)
	return ctx
}

func TestRemovingTheLeaderOfTwoSurvivesACrashHalfway(t *testing.T) {
	t.Parallel()
	var cut atomic.Bool
	g, leader, follower := startPair(t, &cut)
	cut.Store(true)
	_ = g.nodes[leader].RemoveMember(shortly(t), int64(leader)) // How far it gets does not matter.
	g.crash(0, 1)
	cut.Store(false)
	g.start(0, 1)
	g.write(follower, " alive")
}

func TestMemberAddedBackVotesOnlyOnceItHasCaughtUpAgain(t *testing.T) {
	t.Parallel()
	var cut atomic.Bool
	g, leader, follower := startPair(t, &cut)
	node, m := g.nodes[leader], g.configs[0].Members[follower]
	must(t, node.RemoveMember(patiently(t), m.Number))
	cut.Store(true)
	if err := node.AddMember(shortly(t), m); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	g.write(leader, " alone")
	cut.Store(false)
	must(t, node.AddMember(patiently(t), m))
	g.wantWhole(0, 1)
}

func TestRefusalAfterAStepIsNotReportedAsNoChange(t *testing.T) {
	t.Parallel()
	var cut atomic.Bool
	g, leader, follower := startPair(t, &cut)
	node, m := g.nodes[leader], g.configs[0].Members[follower]
	must(t, node.RemoveMember(patiently(t), m.Number))
	cut.Store(true)
	result := make(chan error)
	go func() { result <- node.AddMember(patiently(t), m) }()
	eventually(t, "the seat", func() bool { return len(node.Members()) == 2 })
	// A server of another ensemble takes its address.
	foreign := startGroup(t, 1<<30)
	g.moved.Store(m.Address, foreign.configs[follower].Listener.Addr().String())
	if err := <-result; err == nil || errors.Is(err, ErrChangeRefused) || !strings.Contains(err.Error(), "another ensemble") {
		t.Errorf("got %v", err)
	}
}

func TestDamagedMemberConfiguredAloneIsNotToldToEmptyItself(t *testing.T) {
	var cut atomic.Bool
	g, _, _ := startPair(t, &cut)
	must(t, errors.Join(g.stops[0](), g.stops[1]()))
	flipInLog(t, g.configs[0].DataDir, "pair")
	alone := g.configs[0]
	alone.Members, alone.Listener = alone.Members[:1], nil
	if _, err := Open(alone, &tape{}); err == nil || !strings.Contains(err.Error(), "list them") || strings.Contains(err.Error(), "empty the") {
		t.Errorf("got %v", err)
	}
	g.start(0, 1)
	g.wantWhole(0, 1)
}
