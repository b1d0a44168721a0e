package server_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/server"
)

// These tests measure the whole process, so none of them runs in parallel.

func wantGrowthBelow(t *testing.T, before, limit int64) {
	t.Helper()
	if growth := liveBytes() - before; growth > limit {
		t.Errorf("memory grew by %d MiB, want at most %d", growth>>20, limit>>20)
	}
}

func (p *piped) openMany(count int) []client {
	const dialers = 100
	clients := make([]client, count)
	var dialing sync.WaitGroup
	for first := range dialers {
		dialing.Go(func() {
			for i := first; i < count; i += dialers {
				conn, err := wiretest.Over(p.connect(), newSession)
				if clients[i] = (client{conn, p.t}); err != nil {
					p.t.Error(err)
					return
				}
			}
		})
	}
	if dialing.Wait(); p.t.Failed() {
		p.t.FailNow()
	}
	return clients
}

func TestTenThousandConnectionsAreCheapAndLeaveNothingBehind(t *testing.T) {
	const count = 10_000
	s := startPiped(t, func(cfg *server.Config) { cfg.MaxWatches = 2 * count })
	other := s.open()
	before, goroutines := liveBytes(), runtime.NumGoroutine()
	clients := s.openMany(count)
	for _, c := range clients {
		c.do(watching(wire.OpGetData, "/"))
		c.want(wire.NoNode, op(wire.OpExists, "/absent"))
	}
	wantGrowthBelow(t, before, count*48<<10)
	other.do(create("/served", wire.ModePersistent))

	for _, c := range clients {
		must(t, c.Close())
	}
	eventually(t, "the goroutines to end", func() bool { return runtime.NumGoroutine() <= goroutines+5 })
	// This is all the room that one connection can have, and only if no other has any.
	watches := op(wire.OpSetWatches, "")
	for i := range count {
		watches.Watches.Exist = append(watches.Watches.Exist, fmt.Sprint("/", i))
	}
	other.do(watches)
}

func TestReconnectStormSparesOthersAndLeavesNothingBehind(t *testing.T) {
	e := start(t, 3)
	other := e.open(0, long)
	other.do(ping)
	descriptors := func() int {
		open, err := os.ReadDir("/dev/fd")
		must(t, err)
		return len(open)
	}
	before, goroutines := descriptors(), runtime.NumGoroutine()

	var storm sync.WaitGroup
	for i := range 100 {
		c := e.open(i%3, long)
		c.do(create(fmt.Sprint("/held", i), wire.ModeEphemeral))
		must(t, c.Close())
		storm.Go(func() {
			for round := range 15 {
				// A client tries again when a member turns it away.
				if conn, err := wiretest.Dial(e.Addr(round%3), wire.ConnectRequest{Handshake: c.Handshake}); err == nil {
					_ = conn.Send(watching(wire.OpGetChildren, "/"), set("/", nil)) // It hangs up on them anyway.
					_ = conn.Close()
				}
			}
		})
	}
	for range 100 {
		other.do(set("/", nil))
	}
	storm.Wait()
	if held := other.do(op(wire.OpExists, "/")).Stat.NumChildren - 1; held != 100 {
		t.Errorf("%d of 100 sessions survived", held)
	}
	// Members open a few more links to each other under load.
	eventually(t, "the connections to go", func() bool { return descriptors() <= before+20 && runtime.NumGoroutine() <= goroutines+40 })
}

func TestClientsThatNeverReadShareOneBoundedBacklog(t *testing.T) {
	const backlog = 8 << 20
	for name, request := range map[string]func(i int) wire.Request{
		"small replies": func(int) wire.Request { return op(wire.OpGetData, "/small") },
		"large replies": func(i int) wire.Request {
			read := op(wire.OpMultiRead, "")
			read.Ops = slices.Repeat([]wire.Op{op(wire.OpGetData, "/small").Op}, 10+i%10)
			return read
		},
		"events": func(int) wire.Request {
			watch := op(wire.OpAddWatch, "/")
			watch.WatchKind = wire.AddRecursive
			return watch
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := startPiped(t, func(cfg *server.Config) { cfg.MaxBacklogBytes = backlog })
			other := s.open()
			other.do(create("/small", wire.ModePersistent))
			other.do(set("/small", make([]byte, 50_000)))
			stalled := s.openMany(300)
			before := liveBytes()
			for i, c := range stalled {
				must(t, c.Send(slices.Repeat([]wire.Request{request(i)}, 2)...))
			}
			for range 20 {
				other.do(create("/"+strings.Repeat("n", 20_000), wire.ModeSequential))
				other.do(op(wire.OpGetData, "/small"))
			}
			wantGrowthBelow(t, before, 2*backlog)
			if _, err := io.Copy(io.Discard, stalled[0]); err != nil {
				t.Errorf("the client that stalled first was not closed: %v", err)
			}
		})
	}
}

func TestHerdOfReadersSharesOneLargeReply(t *testing.T) {
	s := startPiped(t, func(cfg *server.Config) { cfg.MaxBacklogBytes = 4 << 20 })
	writer, herd := s.open(), s.openMany(50)
	writer.do(create("/config", wire.ModePersistent))
	versions := [][]byte{bytes.Repeat([]byte{1}, 500_000), bytes.Repeat([]byte{2}, 500_000)}
	for i, c := range herd {
		if i%25 == 0 {
			writer.do(set("/config", versions[i/25]))
		}
		must(t, c.Send(op(wire.OpGetData, "/config"), create(fmt.Sprint("/read", i), wire.ModePersistent)))
		eventually(t, "the read", func() bool { return writer.sees(fmt.Sprint("/read", i)) })
	}
	for i, c := range herd {
		if !bytes.Equal(c.next().Data, versions[i/25]) {
			t.Fatalf("reader %d got other data", i)
		}
	}
}

func TestLargeRequestsThatAreOnlyAnnouncedTakeNoRoomFromOthers(t *testing.T) {
	s := startPiped(t)
	large := set("/absent", make([]byte, 1_000_000))
	frame, silent := large.Append(nil), s.openMany(200)
	for _, c := range silent {
		_, err := c.Write(frame[:100])
		must(t, err)
	}
	// Nobody has to be closed to make way for the last, which ends first.
	for _, c := range slices.Backward(silent) {
		_, err := c.Write(frame[100:])
		must(t, err)
		_, err = io.ReadFull(c, make([]byte, 20))
		must(t, err)
	}
}

func TestFloodOfLargeWritesWaitsOutsideTheServer(t *testing.T) {
	const flooders, stalled = 150, 200
	s := startPiped(t)
	other := s.open()
	large := set("/absent", make([]byte, 1_000_000))
	frame, clients := large.Append(nil), s.openMany(flooders+stalled)
	before := liveBytes()

	var sending sync.WaitGroup
	var begun, answered atomic.Int64
	for _, c := range clients[flooders:] {
		sending.Go(func() {
			_, _ = c.Write(frame[:len(frame)-1]) // It ends when either side closes.
			begun.Add(1)
		})
	}
	eventually(t, "the intake to fill", func() bool { return begun.Load() >= 60 })
	other.do(create("/served", wire.ModePersistent))
	wantGrowthBelow(t, before, 100<<20)
	eventually(t, "the slow senders to make way", func() bool { return begun.Load() >= 100 })
	for _, c := range clients[flooders:] {
		must(t, c.Close())
	}

	for _, c := range clients[:flooders] {
		sending.Go(func() {
			if _, err := c.Write(frame); err == nil {
				if _, err = io.ReadFull(c, make([]byte, 20)); err == nil {
					answered.Add(1)
				}
			}
		})
	}
	other.do(set("/served", nil))
	if sending.Wait(); answered.Load() != flooders {
		t.Errorf("%d of %d large writes were answered", answered.Load(), flooders)
	}
}
