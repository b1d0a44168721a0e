package consensus

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/jute"
)

// tape is a state machine that remembers all that it has been given.
type tape struct {
	mu   sync.Mutex
	text []byte
}

func (m *tape) Apply(batch Batch) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.text = append(m.text, batch.Data...)
}

// Write lets a tape collect a log.
func (m *tape) Write(p []byte) (int, error) {
	m.Apply(Batch{Data: p})
	return len(p), nil
}

func (m *tape) Snapshot() func(io.Writer) error {
	text := m.String()
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}
}

func (m *tape) Restore(r io.Reader) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.text, err = io.ReadAll(r)
	return err
}

func (m *tape) String() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return string(m.text)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func dialTCP(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func baseConfig(t *testing.T, number int64) Config {
	dir := t.TempDir()
	return Config{
		DataDir: dir, LogDir: dir, Number: number, Behaviour: 1, SnapshotBytes: 1 << 30,
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)).With("node", number),
	}
}

// trio returns the configurations of three members.
func trio(t *testing.T) []Config {
	var configs []Config
	var members []Member
	for number := range int64(3) {
		cfg := baseConfig(t, number)
		cfg.Listener = listen(t)
		configs, members = append(configs, cfg), append(members, Member{Number: number, Address: cfg.Listener.Addr().String()})
	}
	for i := range configs {
		configs[i].Members = members
	}
	return configs
}

// open returns a node, its state machine, and a function that closes it once.
func open(t *testing.T, cfg Config) (*Node, *tape, func() error) {
	t.Helper()
	machine := &tape{}
	node, err := Open(cfg, machine)
	must(t, err)
	closeNode := sync.OnceValue(node.Close)
	t.Cleanup(func() { _ = closeNode() }) // Tests that care call it themselves.
	return node, machine, closeNode
}

// flakyConn now and then fails a write, having passed on none or all of it.
type flakyConn struct {
	net.Conn
	dice func() int
}

func (c flakyConn) Write(p []byte) (int, error) {
	switch c.dice() {
	case 0:
		_, _ = c.Conn.Write(p)
		fallthrough
	case 1:
		_ = c.Close()
	case 2:
		// Only proposals expect no answer, so only they can vanish unnoticed.
		if messageKind(p[4]) == kindProposal {
			return len(p), nil
		}
	}
	return c.Conn.Write(p)
}

func TestProposalsApplyOnceAndInOrderOverFlakyLinksAndElections(t *testing.T) {
	t.Parallel()
	const each = 1500
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	dice := func() int {
		mu.Lock()
		defer mu.Unlock()
		return random.IntN(60)
	}
	var nodes []*Node
	var tapes []*tape
	for _, cfg := range trio(t) {
		cfg.SnapshotBytes = 40 * entryOverhead
		cfg.Dial = func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := dialTCP(ctx, address)
			return flakyConn{conn, dice}, err
		}
		node, machine, _ := open(t, cfg)
		nodes, tapes = append(nodes, node), append(tapes, machine)
	}
	var proposers sync.WaitGroup
	for i, node := range nodes {
		proposers.Go(func() {
			<-node.CaughtUp()
			for n := range each {
				if err := node.Propose(t.Context(), fmt.Appendf(nil, "%d:%d ", i, n)); err != nil {
					t.Error(err)
				}
				if time.Sleep(time.Millisecond); n%300 == 100*i {
					node.campaignNow()
				}
			}
		})
	}
	proposers.Wait()
	for _, machine := range tapes {
		eventually(t, "every proposal", func() bool { return strings.Count(machine.String(), fmt.Sprintf(":%d ", each-1)) >= 3 })
	}

	next := map[string]int{}
	for _, proposal := range strings.Fields(tapes[0].String()) {
		origin, n, _ := strings.Cut(proposal, ":")
		if n != fmt.Sprint(next[origin]) {
			t.Fatalf("member %s's proposal %s came where %d was due", origin, n, next[origin])
		}
		next[origin]++
	}
	if tapes[1].String() != tapes[0].String() || tapes[2].String() != tapes[0].String() {
		t.Error("the members differ")
	}
}

func TestMembersFindEachOtherWhenANameResolvesLateOrMoves(t *testing.T) {
	t.Parallel()
	configs := trio(t)
	var resolved atomic.Pointer[string]
	configs[0].Members[2].Address = "moving.test:2888" // The list is shared.
	for i := range configs {
		configs[i].Secret = "a secret of some length"
		configs[i].Dial = func(ctx context.Context, address string) (net.Conn, error) {
			if strings.HasPrefix(address, "moving") {
				if resolved.Load() == nil {
					return nil, &net.DNSError{Name: address, IsNotFound: true}
				}
				address = *resolved.Load()
			}
			return dialTCP(ctx, address)
		}
	}
	first, _, _ := open(t, configs[0])
	open(t, configs[1])
	first.ProposeNow([]byte("hello"))
	for range 2 {
		_, machine, closeNode := open(t, configs[2])
		time.Sleep(100 * time.Millisecond) // Some attempts fail first.
		resolved.Store(new(configs[2].Listener.Addr().String()))
		first.ProposeNow([]byte(*resolved.Load()))
		eventually(t, "the member to be found", func() bool {
			return strings.HasPrefix(machine.String(), "hello") && strings.HasSuffix(machine.String(), *resolved.Load())
		})
		must(t, closeNode())
		configs[2].Listener = listen(t)
	}
}

func TestMemberThatComesBackWithAnotherSecretIsExplainedOnBothSides(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1<<30)
	g.crash(0, 1, 2)
	var logs [3]tape
	for i := range g.configs {
		g.configs[i].Secret, g.configs[i].Logger = "a secret of some length", slog.New(slog.NewTextHandler(&logs[i], nil))
	}
	g.start(0, 1)
	leader := g.leader()
	eventually(t, "the outage", func() bool { return strings.Contains(logs[leader].String(), `"cannot reach a member" member=2`) })
	g.configs[2].Secret += "!"
	g.start(2)
	eventually(t, "both warnings", func() bool {
		return strings.Contains(logs[leader].String(), `member=2 error="the peer has a different cluster secret"`) &&
			strings.Contains(logs[2].String(), "tls: bad certificate")
	})
}

func TestEntryOfANewerBehaviourStopsTheMember(t *testing.T) {
	cfg := baseConfig(t, 1)
	cfg.Behaviour = 2
	node, machine, closeNode := open(t, cfg)
	node.ProposeNow([]byte("new"))
	eventually(t, "the proposal", func() bool { return machine.String() == "new" })
	must(t, closeNode())

	cfg.Behaviour = 1
	node, machine, closeNode = open(t, cfg)
	<-node.Done()
	if err := closeNode(); err == nil || !strings.Contains(err.Error(), "behaviour version 2") || machine.String() != "" {
		t.Errorf("applied %q, and stopped with %v", machine, err)
	}
}

func TestOwnCommitConfirmsAMemberThatLedOnlyBriefly(t *testing.T) {
	node, machine, _ := open(t, baseConfig(t, 1))
	<-node.CaughtUp()
	node.heardFromLeader.store(time.Now().Add(-time.Hour))
	sent := time.Now()
	node.ProposeNow([]byte("committed"))
	eventually(t, "the write", func() bool { return machine.String() != "" && node.proposer.oldest() == nil })
	must(t, node.raft.Load().Shutdown().Error()) // It no longer leads, and nobody asked while it did.
	if got := node.Unconfirmed(); got > time.Since(sent) {
		t.Errorf("unconfirmed for %v", got)
	}
}

func TestFailedLogWriteStopsTheMember(t *testing.T) {
	node, machine, closeNode := open(t, baseConfig(t, 1))
	<-node.CaughtUp()
	must(t, node.disk.log.wal.Append(node.disk.log.wal.Next(), 1, func(*jute.Codec, int) {})) // The next entry no longer fits.
	node.ProposeNow([]byte("lost"))
	<-node.Done()
	if err := closeNode(); err == nil || !strings.Contains(err.Error(), "append to the log") || machine.String() != "" {
		t.Errorf("applied %q, and stopped with %v", machine, err)
	}
}

func TestLeaderWithAHungDiskIsReplaced(t *testing.T) {
	t.Parallel()
	var nodes []*Node
	var tapes []*tape
	for _, cfg := range trio(t) {
		node, machine, _ := open(t, cfg)
		nodes, tapes = append(nodes, node), append(tapes, machine)
	}
	leader := 0
	eventually(t, "a leader", func() bool {
		leader = (leader + 1) % 3
		return nodes[leader].Role() == Leader
	})
	hung, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	go func() {
		_ = nodes[leader].disk.log.write("hang", func() error {
			close(hung)
			<-release
			return nil
		})
	}()
	<-hung
	follower := (leader + 1) % 3
	nodes[follower].ProposeNow([]byte("despite"))
	eventually(t, "the write", func() bool { return tapes[follower].String() == "despite" })
}

func TestLeaderLogsAResentBatchOnlyIfItWasSkipped(t *testing.T) {
	node, machine, _ := open(t, baseConfig(t, 1))
	<-node.CaughtUp()
	_, before := node.disk.log.bounds()
	for _, nth := range []uint64{2, 2, 1, 2, 1, 2, 4, 3, 4, 3, 5} {
		must(t, node.submit(entry(position{}, nth, fmt.Sprint(nth)).Data))
	}
	eventually(t, "the batches", func() bool { return machine.String() == "12345" })
	// 2 and 4 each came once too early.
	if _, after := node.disk.log.bounds(); after-before != 7 {
		t.Errorf("logged %d entries", after-before)
	}
}

func TestBacklogLargerThanOneAppendArrivesWhole(t *testing.T) {
	configs := trio(t)
	var moved sync.Map
	for i := range configs {
		configs[i].Dial = func(ctx context.Context, address string) (net.Conn, error) {
			if to, ok := moved.Load(address); ok {
				address = to.(string)
			}
			return dialTCP(ctx, address)
		}
	}
	first, firstTape, _ := open(t, configs[0])
	open(t, configs[1])
	late, _, closeLate := open(t, configs[2])
	<-late.CaughtUp()
	must(t, closeLate())
	for i := range 12 {
		must(t, first.Propose(t.Context(), bytes.Repeat([]byte{byte(i)}, appendBytes/3)))
	}
	eventually(t, "the backlog", func() bool { return len(firstTape.String()) == 12*(appendBytes/3) })
	configs[2].Listener = listen(t)
	moved.Store(configs[2].Members[2].Address, configs[2].Listener.Addr().String())
	_, lateTape, _ := open(t, configs[2])
	eventually(t, "the copy", func() bool { return lateTape.String() == firstTape.String() })
}

func TestProposeWaitsForRoomAndCanBeAbandoned(t *testing.T) {
	node, _, _ := open(t, trio(t)[0]) // Alone, it commits nothing.
	must(t, node.Propose(t.Context(), bytes.Repeat([]byte{1}, queueBytes)))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if node.Propose(ctx, []byte{2}) == nil {
		t.Error("a full queue took more")
	}
}
