package tcp_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/central"
	"github.com/coordd/coordd/classic/lamportmutex"
	"github.com/coordd/coordd/classic/ricart"
	"github.com/coordd/coordd/classic/ricarttoken"
	"github.com/coordd/coordd/classic/tcp"
	"github.com/coordd/coordd/classic/tokenring"
	"github.com/coordd/coordd/classic/voting"
)

func locks[M classic.Message, P classic.Mutex[M]](g *group, algorithm func(classic.Place) P) (all []*tcp.Lock[M]) {
	for id := range classic.ID(len(g.ports)) {
		all = append(all, closing(tcp.NewLock(g.config(id), algorithm))(g.t))
	}
	return all
}

// contend has two goroutines at each of three peers take the lock. They often
// give up, and their connections break every few dozen messages.
func contend[M classic.Message, P classic.Mutex[M]](algorithm func(classic.Place) P) func(*testing.T) {
	return func(t *testing.T) {
		g, ctx := newGroup(t, 3, 1000), patience(t)
		var holders atomic.Int32
		var users errgroup.Group
		all := locks(g, algorithm)
		for user := range uint64(6) {
			lock, random := all[user%3], rand.New(rand.NewPCG(user, 0))
			users.Go(func() error {
				for entries := 0; entries < 30 || g.cuts() < 3; {
					limit := time.Hour
					if random.IntN(2) == 0 {
						limit = time.Duration(random.IntN(1000)) * time.Microsecond
					}
					attempt, cancel := context.WithTimeout(ctx, limit)
					err := lock.Lock(attempt)
					cancel()
					if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
						continue
					} else if err != nil {
						return err
					}
					entries++
					if holders.Add(1) != 1 {
						t.Error("two held the lock")
					}
					time.Sleep(50 * time.Microsecond)
					holders.Add(-1)
					if err := lock.Unlock(); err != nil {
						return err
					}
				}
				return nil
			})
		}
		if err := users.Wait(); err != nil {
			t.Error(err)
		}
	}
}

func TestLocksThroughBrokenConnections(t *testing.T) {
	t.Run("lamport", contend(lamportmutex.New))
	t.Run("central", contend(central.New))
	t.Run("voting", contend(voting.New))
	t.Run("ricart", contend(ricart.New))
	t.Run("token", contend(ricarttoken.New))
	t.Run("ring", contend(tokenring.New))
}

func wantNoError(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func wantNoLock[M classic.Message](t *testing.T, lock *tcp.Lock[M]) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := lock.Lock(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want to be kept waiting", err)
	}
}

func TestAnAbandonedRequestBlocksNobody(t *testing.T) {
	all, ctx := locks(newGroup(t, 3, 0), central.New), patience(t)
	wantNoError(t, all[1].Lock(ctx), all[1].Unlock(), all[0].Lock(ctx))
	wantNoLock(t, all[1])
	wantError(t, all[1].Unlock(), "not held")
	wantNoError(t, all[0].Unlock(), all[2].Lock(ctx), all[2].Unlock())
	wantError(t, all[2].Unlock(), "not held")
}

func TestCloseSendsTheLastRelease(t *testing.T) {
	for range 20 {
		all, ctx := locks(newGroup(t, 2, 0), central.New), patience(t)
		wantNoError(t, all[0].Lock(ctx), all[0].Unlock(), all[1].Lock(ctx), all[1].Unlock(), all[1].Close(), all[0].Lock(ctx))
		if err := all[1].Lock(ctx); !errors.Is(err, tcp.ErrClosed) {
			t.Fatalf("after Close, got %v", err)
		}
	}
}

// A cutter is a listener that can break the connections it has accepted.
type cutter struct {
	net.Listener
	accepted chan net.Conn
}

func (c cutter) Accept() (net.Conn, error) {
	conn, err := c.Listener.Accept()
	if err == nil {
		c.accepted <- conn
	}
	return conn, err
}

func TestCloseRedialsForTheLastRelease(t *testing.T) {
	g, ctx := newGroup(t, 2, 0), patience(t)
	config := g.config(0)
	listener := cutter{config.Listener, make(chan net.Conn, 100)}
	config.Listener = listener
	stays := closing(tcp.NewLock(config, central.New))(t)
	leaves := closing(tcp.NewLock(g.config(1), central.New))(t)
	wantNoError(t, leaves.Lock(ctx), (<-listener.accepted).Close(), leaves.Unlock(), leaves.Close(), stays.Lock(ctx))
}

func TestCloseDoesNotUnlock(t *testing.T) {
	all, ctx := locks(newGroup(t, 2, 0), central.New), patience(t)
	wantNoError(t, all[1].Lock(ctx), all[1].Close())
	wantNoLock(t, all[0])
}

// Peer 0 starts with the token, so each restart of it would make another.
func TestARestartedPeerNeverGetsTheLock(t *testing.T) {
	g, ctx := newGroup(t, 2, 0), patience(t)
	all := locks(g, ricarttoken.New)
	wantNoError(t, all[1].Lock(ctx), all[0].Close())

	again := closing(tcp.NewLock(g.config(0), ricarttoken.New))(t)
	err := again.Lock(ctx)
	wantError(t, err, "stop all the peers")
	if !errors.Is(err, tcp.ErrRefused) || !errors.Is(again.Close(), tcp.ErrRefused) {
		t.Errorf("%v is not ErrRefused, or Close forgot it", err)
	}

	// Nor may it start while the holder is out of its reach.
	g.ports[1].lead("")
	wantNoLock(t, closing(tcp.NewLock(g.config(0), ricarttoken.New))(t))
	wantNoError(t, all[1].Unlock())
}

func TestPeersStartInAnyOrder(t *testing.T) {
	g := newGroup(t, 2, 0)
	first := closing(tcp.NewLock(g.config(1), ricart.New))(t)
	wantNoLock(t, first)
	closing(tcp.NewLock(g.config(0), ricart.New))(t)
	wantNoError(t, first.Lock(patience(t)))
}
