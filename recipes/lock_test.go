package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/recipes"
	. "github.com/coordd/coordd/test/rig"
)

type locker interface {
	Lock(context.Context) (*recipes.Grant, error)
	TryLock(context.Context) (*recipes.Grant, error)
}

// forBothLocks runs a scenario for the fair lock, and then for the simple one.
// It is also told the opcode with which the lock creates its node.
func forBothLocks(r *Rig, scenario func(newLock func(*client.Client) locker, create wire.Opcode)) {
	scenario(func(c *client.Client) locker { return recipes.NewLock(c, path) }, wire.OpCreate2)
	r.Log("the fair lock passed")
	scenario(func(c *client.Client) locker { return recipes.NewSimpleLock(c, "/locks/simple") }, wire.OpMulti)
}

func awaitNoEphemerals(r *Rig, c *client.Client) {
	r.Helper()
	r.Until("the session has no nodes", func() bool { return len(Must(c.Ephemerals(r.Ctx, "/"))(r)) == 0 })
}

func lockIsFairAndWakesOneWaiter(r *Rig) {
	holder := r.Client()
	lock := recipes.NewLock(holder, path)
	lock.SetLabel("first")
	g := Must(lock.Lock(r.Ctx))(r)
	var waiters []*pending[*recipes.Grant]
	var links []*Link
	for range 5 {
		c, link := r.Connect()
		waiters, links = append(waiters, queueUp(r, c, recipes.NewLock(c, path).Lock)), append(links, link)
	}
	line := contenders(r, holder)
	Equal(r, fmt.Sprintf("%s %v %v", line[0].Label, line[0].Holds, line[1].Holds), "first true false")
	Equal(r, line[0].Token, g.Token())
	Equal(r, line[0].Session, holder.SessionID())

	for i, waiter := range waiters {
		waiter.stillWaits(r, holder)
		Equal(r, links[i].Events(), 0)
		r.OK(g.Release(r.Ctx))
		r.Is(context.Cause(g.Context()), recipes.ErrReleased)
		next := waiter.must(r)
		Equal(r, next.Token() > g.Token(), true)
		g = next
	}
}

func tryLock(r *Rig) {
	forBothLocks(r, func(newLock func(*client.Client) locker, _ wire.Opcode) {
		c, other := r.Client(), r.Client()
		ctx, cancel := context.WithCancel(r.Ctx)
		g := Must(newLock(c).TryLock(ctx))(r)
		cancel()
		r.Is(Err(newLock(c).TryLock(r.Ctx)), recipes.ErrBusy)
		r.Is(Err(newLock(other).TryLock(r.Ctx)), recipes.ErrBusy)
		Equal(r, len(Must(other.Ephemerals(r.Ctx, "/"))(r)), 0)
		r.OK(guarded(r, c, g))
		r.OK(g.Release(g.Context()))
		r.Is(guarded(r, c, g), recipes.ErrLost)
		r.OK(Err(newLock(other).TryLock(r.Ctx)))
	})
}

func tokensRiseAfterThePathIsRecreated(r *Rig) {
	forBothLocks(r, func(newLock func(*client.Client) locker, _ wire.Opcode) {
		c := r.Client()
		first := Must(newLock(c).Lock(r.Ctx))(r)
		r.OK(c.DeleteTree(r.Ctx, "/locks"))
		second := Must(newLock(c).Lock(r.Ctx))(r)
		Equal(r, second.Token() > first.Token(), true)
		r.Is(guarded(r, c, first), recipes.ErrLost)
		r.Is(first.Release(r.Ctx), recipes.ErrLost)
		r.OK(guarded(r, c, second))
	})
}

// Each request that a lock makes is lost in turn, and then each reply.
func lostRepliesDuringLock(r *Rig) {
	forBothLocks(r, func(newLock func(*client.Client) locker, _ wire.Opcode) {
		c, link := r.Connect()
		for _, fate := range []Fate{LoseRequest, LoseReply} {
			for skip, struck := 0, true; struck; skip++ {
				link.Strike(Pass)
				r.OK(ignoreMissing(c.DeleteTree(r.Ctx, "/locks")))
				var seen atomic.Int64
				link.StrikeIf(fate, func(*wire.Request) bool { return seen.Add(1) > int64(skip) })
				g := Must(newLock(c).Lock(r.Ctx))(r)
				Equal(r, Must(c.Stat(r.Ctx, g.Path()))(r).Czxid, client.Zxid(g.Token()))
				r.OK(g.Context().Err())
				r.OK(g.Release(r.Ctx))
				Equal(r, len(Must(c.Ephemerals(r.Ctx, "/"))(r)), 0)
				if struck = seen.Load() > int64(skip); !struck && skip < 8 {
					r.Fatalf("only %d requests were struck", skip)
				}
			}
		}
	})
}

func ignoreMissing(err error) error {
	if errors.Is(err, client.ErrNoNode) {
		return nil
	}
	return err
}

func cancelledWaitersLeaveNothing(r *Rig) {
	forBothLocks(r, func(newLock func(*client.Client) locker, create wire.Opcode) {
		c, link := r.Connect()
		holder := newLock(r.Client())
		r.OK(Must(holder.Lock(r.Ctx))(r).Release(r.Ctx))
		cancelAt := func(opcode wire.Opcode, dropToo bool) {
			ctx, cancel := context.WithCancel(r.Ctx)
			defer cancel()
			held := link.Strike(HoldReply, opcode)
			waiter := begin(ctx, newLock(c).Lock)
			Receive(r, held)
			cancel()
			r.Is(Err(waiter.result(r)), context.Canceled)
			if dropToo {
				link.Drop()
			}
			link.Mend()
			awaitNoEphemerals(r, c)
		}
		cancelAt(create, false)
		cancelAt(create, true)
		g := Must(holder.Lock(r.Ctx))(r)
		if create == wire.OpCreate2 {
			cancelAt(wire.OpGetChildren, true)
		}
		cancelAt(wire.OpGetData, false)
		r.OK(g.Release(r.Ctx))
	})
}

func waiterWhoseSessionExpires(r *Rig) {
	holder, last := r.Client(), r.Client()
	doomed, link := r.Connect()
	g := Must(recipes.NewLock(holder, path).Lock(r.Ctx))(r)
	expired := queueUp(r, doomed, recipes.NewLock(doomed, path).Lock)
	behind := queueUp(r, last, recipes.NewLock(last, path).Lock)
	r.Expire(link)
	r.Is(Err(expired.result(r)), client.ErrSessionExpired)
	behind.stillWaits(r, last)

	// The same goes for a waiter whose node is deleted.
	r.OK(holder.Delete(r.Ctx, contenders(r, holder)[1].Path, 0))
	r.Is(Err(behind.result(r)), recipes.ErrNodeDeleted)
	r.OK(g.Release(r.Ctx))
}

func holderWhoseSessionExpires(r *Rig) {
	forBothLocks(r, func(newLock func(*client.Client) locker, _ wire.Opcode) {
		c, link := r.Connect(client.WithSessionTimeout(ShortTimeout))
		g := Must(newLock(c).Lock(r.Ctx))(r)
		link.Cut()
		rival := r.Client()
		next := Must(newLock(rival).Lock(r.Ctx))(r)
		select {
		case <-g.Context().Done():
		default:
			r.Fatal("the lock passed on before its holder was told")
		}
		link.Mend()
		r.Is(guarded(r, rival, g), recipes.ErrLost)
		r.Is(g.Release(r.Ctx), recipes.ErrLost, client.ErrLeaseLapsed)
		r.OK(next.Release(r.Ctx))
	})
}

func deletedNodeEndsTheGrant(r *Rig) {
	c, link := r.Connect()
	operator := r.Client()
	g := Must(recipes.NewLock(c, path).Lock(r.Ctx))(r)
	link.Cut()
	r.OK(operator.Delete(r.Ctx, g.Path(), 0))
	// The holder has not heard yet, and it is the server that refuses.
	r.OK(g.Context().Err())
	r.Is(guarded(r, operator, g), recipes.ErrLost, client.ErrNoNode)
	link.Mend()
	Receive(r, g.Context().Done())
	r.Is(g.Release(r.Ctx), recipes.ErrLost, recipes.ErrNodeDeleted)
}

// Requests reach the server, which keeps the session alive, but no reply comes back.
func lapsedGrantIsRemoved(r *Rig) {
	c, link := r.Connect(client.WithSessionTimeout(2 * ShortTimeout))
	g := Must(recipes.NewLock(c, path).Lock(r.Ctx))(r)
	link.Deafen()
	Receive(r, g.Context().Done())
	r.Is(context.Cause(g.Context()), client.ErrLeaseLapsed)
	link.Mend()
	r.OK(Err(recipes.NewLock(r.Client(), path).Lock(r.Ctx)))
	r.OK(c.Sync(r.Ctx))
}

func retriedReleaseSparesTheNextGrant(r *Rig) {
	forBothLocks(r, func(newLock func(*client.Client) locker, _ wire.Opcode) {
		c, link := r.Connect()
		first := Must(newLock(c).Lock(r.Ctx))(r)
		held := link.Strike(HoldReply, wire.OpDelete, wire.OpMulti)
		ctx, cancel := context.WithTimeout(r.Ctx, time.Millisecond)
		defer cancel()
		r.Is(first.Release(ctx), context.DeadlineExceeded)
		Receive(r, held)
		// The next lock's create is applied before the release is retried.
		observer := r.Client()
		released := Must(observer.CountDescendants(r.Ctx, "/", client.Linearizable))(r)
		again := begin(r.Ctx, newLock(c).Lock)
		r.Until("it has locked again", func() bool { return Must(observer.CountDescendants(r.Ctx, "/"))(r) > released })
		link.Drop()
		link.Mend()

		second := again.must(r)
		r.OK(first.Release(r.Ctx))
		r.OK(guarded(r, c, second))
		r.OK(second.Release(r.Ctx))
	})
}

func releaseWithACancelledContext(r *Rig) {
	c := r.Client()
	ctx, cancel := context.WithCancel(r.Ctx)
	g := Must(recipes.NewLock(c, path).Lock(ctx))(r)
	cancel()
	r.Is(g.Release(ctx), context.Canceled)
	awaitNoEphemerals(r, c)
}

func simpleLockVanishesBeforeTheWatch(r *Rig) {
	g := Must(recipes.NewSimpleLock(r.Client(), path).Lock(r.Ctx))(r)
	c, link := r.Connect()
	held := link.Strike(HoldReply, wire.OpMulti)
	waiter := begin(r.Ctx, recipes.NewSimpleLock(c, path).Lock)
	Receive(r, held)
	r.OK(g.Release(r.Ctx))
	link.Mend()
	waiter.must(r)
}

func simpleLockGuardAfterTakeover(r *Rig) {
	c, link := r.Connect()
	rival := r.Client()
	old := Must(recipes.NewSimpleLock(c, path).Lock(r.Ctx))(r)
	link.Cut()
	r.OK(rival.Delete(r.Ctx, old.Path(), 0))
	r.Is(guarded(r, rival, old), recipes.ErrLost)
	next := Must(recipes.NewSimpleLock(rival, path).Lock(r.Ctx))(r)
	r.Is(guarded(r, rival, old), recipes.ErrLost)
	link.Mend()
	r.Is(old.Release(r.Ctx), recipes.ErrLost)
	awaitNoEphemerals(r, c)
	r.OK(guarded(r, rival, next))
}

func readerBetweenWriters(r *Rig) {
	c := r.Client()
	lock := recipes.NewRWLock(c, path)
	first := Must(lock.Lock(r.Ctx))(r)
	readers := []*pending[*recipes.Grant]{queueUp(r, c, lock.RLock), queueUp(r, c, lock.RLock)}
	writer := queueUp(r, c, lock.Lock)
	readers[0].stillWaits(r, c)
	r.OK(first.Release(r.Ctx))
	earlier, later := readers[0].must(r), readers[1].must(r)
	r.Is(Err(lock.TryRLock(r.Ctx)), recipes.ErrBusy)
	r.OK(later.Release(r.Ctx))
	writer.stillWaits(r, c)
	r.OK(earlier.Release(r.Ctx))
	Equal(r, writer.must(r).Token() > later.Token(), true)
}

func holds(r *Rig, c *client.Client) (holding []bool) {
	for _, contender := range contenders(r, c) {
		holding = append(holding, contender.Holds)
	}
	return holding
}

func downgrade(r *Rig) {
	c, link := r.Connect()
	lock := recipes.NewRWLock(c, path)
	write := Must(lock.Lock(r.Ctx))(r)
	var stale client.Txn
	write.Guard(&stale)
	reader, writer, lateReader := queueUp(r, c, lock.RLock), queueUp(r, c, lock.Lock), queueUp(r, c, lock.RLock)
	link.Strike(LoseReply, wire.OpSetData)
	read := Must(write.Downgrade(write.Context()))(r)

	r.Is(context.Cause(write.Context()), recipes.ErrReleased)
	r.Is(c.Commit(r.Ctx, &stale), recipes.ErrLost)
	r.OK(guarded(r, c, read))
	Equal(r, holds(r, c), []bool{true, true, false, false})
	r.OK(reader.must(r).Release(r.Ctx))
	writer.stillWaits(r, c)
	lateReader.stillWaits(r, c)

	r.OK(write.Release(r.Ctx))
	r.Is(context.Cause(read.Context()), recipes.ErrReleased)
	r.OK(writer.must(r).Release(r.Ctx))
	lateReader.must(r)
}

func semaphoreAdmitsInOrder(r *Rig) {
	c := r.Client()
	semaphore := recipes.NewSemaphore(c, path, 2)
	oldest, latest := Must(semaphore.Acquire(r.Ctx))(r), Must(semaphore.TryAcquire(r.Ctx))(r)
	r.Is(Err(semaphore.TryAcquire(r.Ctx)), recipes.ErrBusy)
	var waiters []*pending[*recipes.Grant]
	for range 4 {
		waiters = append(waiters, queueUp(r, c, semaphore.Acquire))
	}
	Equal(r, holds(r, c), []bool{true, true, false, false, false, false})
	// Releases come now from the holder next to the waiter, now from the other.
	for i, waiter := range waiters {
		waiter.stillWaits(r, c)
		if i%2 == 0 {
			oldest, latest = latest, oldest
		}
		r.OK(latest.Release(r.Ctx))
		latest = waiter.must(r)
	}
}

func semaphoreSizesMustAgree(r *Rig) {
	c := r.Client()
	Must(recipes.NewSemaphore(c, path, 1).Acquire(r.Ctx))(r)
	r.Is(Err(recipes.NewSemaphore(c, path, 2).Acquire(r.Ctx)), client.ErrBadArguments)
	r.Is(Err(recipes.NewSemaphore(c, "/other", 0).Acquire(r.Ctx)), client.ErrBadArguments)
	Equal(r, len(contenders(r, c)), 1)
}

func downgradeAcrossALapse(r *Rig) {
	c, link := r.Connect(client.WithSessionTimeout(2 * ShortTimeout))
	write := Must(recipes.NewRWLock(c, path).Lock(r.Ctx))(r)
	link.Deafen()
	r.Until("the lease is nearly over", func() bool { return time.Until(c.SafeUntil()) < c.SessionTimeout()/2 })
	downgrading := begin(r.Ctx, write.Downgrade)
	Receive(r, write.Context().Done())
	link.Mend()
	r.Is(Err(downgrading.result(r)), recipes.ErrLost, client.ErrLeaseLapsed)
	awaitNoEphemerals(r, c)
}

func releaseKeepsTheDeadlineOfADerivedContext(r *Rig) {
	c, link := r.Connect()
	g := Must(recipes.NewLock(c, path).Lock(r.Ctx))(r)
	link.Cut()
	ctx, cancel := context.WithTimeout(g.Context(), 50*time.Millisecond)
	defer cancel()
	r.Is(g.Release(ctx), context.DeadlineExceeded)
}
