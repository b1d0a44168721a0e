package tcp_test

import (
	"errors"
	"testing"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/bully"
	"github.com/coordd/coordd/classic/changroberts"
	"github.com/coordd/coordd/classic/tcp"
)

func awaitLeader[M classic.Message](t *testing.T, want classic.ID, elections ...*tcp.Election[M]) {
	t.Helper()
	ctx := patience(t)
	for _, e := range elections {
		for leader := must(e.Leader(ctx))(t); leader != want; {
			leader = must(e.Change(ctx, leader))(t)
		}
	}
}

func TestBullyFollowsCrashesAndRestarts(t *testing.T) {
	g := newGroup(t, 3, 0)
	join := func(id classic.ID) *tcp.Election[bully.Message] {
		config := g.config(id)
		config.AllowRestarts = true
		return closing(tcp.NewElection(config, bully.Config{AnswerTimeout: 30 * time.Millisecond}.New))(t)
	}
	low := join(0)
	awaitLeader(t, 0, low)
	middle, high := join(1), join(2)
	awaitLeader(t, 2, low, middle, high)
	wantNoError(t, high.Close())
	awaitLeader(t, 1, low, middle)
	awaitLeader(t, 2, join(2), low, middle)
	if _, err := high.Leader(t.Context()); !errors.Is(err, tcp.ErrClosed) {
		t.Errorf("a closed election gave %v", err)
	}
}

func TestRingElection(t *testing.T) {
	g := newGroup(t, 4, 0)
	var all []*tcp.Election[changroberts.Message]
	for id := range classic.ID(4) {
		all = append(all, closing(tcp.NewElection(g.config(id), changroberts.New))(t))
	}
	awaitLeader(t, 3, all...)
}
