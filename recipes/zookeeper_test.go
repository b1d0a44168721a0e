//go:build external

package recipes_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/recipes"
	"github.com/coordd/coordd/test/ensemble"
	. "github.com/coordd/coordd/test/rig"
)

func TestOnZooKeeper(t *testing.T) { runScenarios(t, ensemble.ZooKeeper(t, 3, Config())) }

func TestLeaseOnZooKeeper(t *testing.T) {
	// With reconfig, the members would learn each other's real addresses. A proxy
	// accepts before its leader does, which can waste an election for initLimit.
	config := ensemble.Config("reconfigEnabled=false", "initLimit=10")
	RunAlone(t, ensemble.ZooKeeper(t, 3, Config(), config, ensemble.Proxied()), leaderNeverHearsOfTheHeartbeats)
}

// A follower answers pings while its leader's questions are held up. Then those
// arrive, with the commit of a write, but its answers are held up instead.
func leaderNeverHearsOfTheHeartbeats(r *Rig) {
	leader, follower := r.Leader(), r.Followers()[0]
	rival, _ := r.ConnectTo(leader.Addr + r.Root)
	c, _ := r.ConnectTo(follower.Addr+r.Root, client.WithSessionTimeout(3*ShortTimeout))
	r.OK(Err(c.Create(r.Ctx, "/e", nil, client.Ephemeral)))
	_, expired, err := rival.GetWatch(r.Ctx, "/e", client.Linearizable)
	r.OK(err)

	link := r.Link(follower, leader)
	letQuestionsThrough := link.Hold(ensemble.Back)
	time.Sleep(c.SessionTimeout() * 5 / 6)
	ctx, cancel := context.WithCancel(r.Ctx)
	defer cancel()
	asking := begin(ctx, func(ctx context.Context) (context.Context, error) {
		lease, _, err := c.Lease(ctx)
		return lease, err
	})
	time.Sleep(c.SessionTimeout() / 20)
	defer link.Hold(ensemble.Outward)()
	letQuestionsThrough()

	// On a slow machine the client may move first, and so save its session.
	select {
	case <-expired:
		cancel()
		if lease, err := asking.result(r); err == nil && lease.Err() == nil {
			r.Error("the lease outlived the session")
		}
	case <-time.After(c.SessionTimeout()):
	}
}

func TestZooKeeperRunsOutOfSequenceNumbers(t *testing.T) {
	e := ensemble.ZooKeeper(t, 1, ensemble.Unstarted())
	writeWornSnapshot(t, e.Members[0].DataDir)
	if err := queueAcrossTheLimit(t, e); !errors.Is(err, recipes.ErrSequenceExhausted) {
		t.Errorf("got %v", err)
	}
}
