package recipes_test

import (
	"context"
	"testing"

	"go.uber.org/goleak"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/recipes"
	"github.com/coordd/coordd/test/ensemble"
	. "github.com/coordd/coordd/test/rig"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOnCoordd(t *testing.T) { runScenarios(t, ensemble.Coordd(t, 3, Config())) }

func runScenarios(t *testing.T, e *ensemble.Ensemble) {
	Run(t, e,
		lockIsFairAndWakesOneWaiter, tryLock, tokensRiseAfterThePathIsRecreated, lostRepliesDuringLock, cancelledWaitersLeaveNothing,
		waiterWhoseSessionExpires, holderWhoseSessionExpires, deletedNodeEndsTheGrant, lapsedGrantIsRemoved,
		retriedReleaseSparesTheNextGrant, releaseWithACancelledContext, releaseKeepsTheDeadlineOfADerivedContext,
		simpleLockVanishesBeforeTheWatch, simpleLockGuardAfterTakeover,
		readerBetweenWriters, downgrade, downgradeAcrossALapse, semaphoreAdmitsInOrder, semaphoreSizesMustAgree,
		electionIsObserved, groupIsObserved, barrier, doubleBarrier, counter, queue, queueAtItsEdges, cacheConverges,
		cutShortAfterALostReply,
	)
	RunAlone(t, e, contention, ensembleIsDownForLongerThanTheTimeout)
}

// A pending is a call that may be waiting.
type pending[T any] struct {
	done  chan struct{}
	value T
	err   error
}

func begin[T any](ctx context.Context, call func(context.Context) (T, error)) *pending[T] {
	p := &pending[T]{done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.value, p.err = call(ctx)
	}()
	return p
}

func (p *pending[T]) result(r *Rig) (T, error) {
	r.Helper()
	Receive(r, p.done)
	return p.value, p.err
}

func (p *pending[T]) must(r *Rig) T {
	r.Helper()
	return Must(p.result(r))(r)
}

// stillWaits gives the call's client a few round trips in which to be wrongly admitted.
func (p *pending[T]) stillWaits(r *Rig, c *client.Client) {
	r.Helper()
	for range 5 {
		r.OK(c.Sync(r.Ctx))
	}
	select {
	case <-p.done:
		r.Fatalf("it did not wait: %v, %v", p.value, p.err)
	default:
	}
}

const path = "/locks/a"

func contenders(r *Rig, c *client.Client) []recipes.Contender {
	r.Helper()
	return Must(recipes.Contenders(r.Ctx, c, path))(r)
}

// queueUp begins a call, and returns once its node is in line.
func queueUp[T any](r *Rig, c *client.Client, call func(context.Context) (T, error)) *pending[T] {
	r.Helper()
	before := len(contenders(r, c))
	p := begin(r.Ctx, call)
	r.Until("it is in line", func() bool { return len(contenders(r, c)) > before })
	return p
}

func guarded(r *Rig, c *client.Client, g *recipes.Grant) error {
	var tx client.Txn
	g.Guard(&tx)
	tx.Set("/", nil, client.AnyVersion)
	return c.Commit(r.Ctx, &tx)
}
