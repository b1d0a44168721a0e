// Package clients_test has unmodified ZooKeeper clients do real work against
// three coordd processes, before and after the leader is killed.
//
// The tests for clients that are not written in Go need the build tag
// "external". To check a test itself, run it against Apache ZooKeeper:
//
//	go test -tags external ./test/clients -zookeeper
package clients_test

import (
	"flag"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
)

var useZooKeeper = flag.Bool("zookeeper", false, "run against Apache ZooKeeper instead of coordd")

func start(t *testing.T, voters int, opts ...ensemble.Option) *ensemble.Ensemble {
	t.Helper()
	if *useZooKeeper {
		return ensemble.ZooKeeper(t, voters, opts...)
	}
	return ensemble.Coordd(t, voters, opts...)
}

// failover stages the death of a leader for two sessions: a roaming one, which
// is connected to the leader and must move, and a pinned one on a survivor.
//
// Clients pick their server at random. So that the roaming one picks the
// leader, the only other member it is told of stays down until it has connected.
type failover struct {
	*ensemble.Ensemble
	t                       *testing.T
	leader, spare, survivor *ensemble.Member
}

func newFailover(t *testing.T) *failover {
	t.Helper()
	e := start(t, 3)
	followers := e.Followers()
	f := &failover{Ensemble: e, t: t, leader: e.Leader(), spare: followers[0], survivor: followers[1]}
	f.spare.Kill()
	return f
}

func (f *failover) roamingAddrs() []string { return []string{f.leader.Addr, f.spare.Addr} }
func (f *failover) pinnedAddrs() []string  { return []string{f.survivor.Addr} }

// killLeader returns once the other two members serve again.
func (f *failover) killLeader() {
	f.t.Helper()
	f.spare.Start()
	f.spare.WaitServing()
	if f.Leader() != f.leader {
		f.t.Fatal("the leader was deposed while it had a majority")
	}
	f.leader.Kill()
	f.Followers()
}

// checkDisconnects takes how often each session lost its connection.
func (f *failover) checkDisconnects(roaming, pinned int) {
	f.t.Helper()
	if roaming == 0 {
		f.t.Error("the session on the killed leader saw no disconnect, so it was connected elsewhere")
	}
	// ZooKeeper drops every client in an election.
	if pinned != 0 && !*useZooKeeper {
		f.t.Errorf("the session on a surviving member was disconnected %d times", pinned)
	}
}
