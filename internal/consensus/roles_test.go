//go:build !race

package consensus

import "testing"

// A change of role trips the race detector now and then, in hashicorp/raft 1.7.3:
// updateLastAppended reads a peer's id without the lock, while the same id is stored again.
func TestLeaderBecomesAnObserverAndAVoterAgain(t *testing.T) {
	t.Parallel()
	ctx, g := patiently(t), startGroup(t, 1<<30)
	leader := g.leader()
	node, m := g.nodes[leader], g.configs[0].Members[leader]
	m.Observer = true
	must(t, node.AddMember(ctx, m))
	g.write(leader, " observed")
	eventually(t, "an observer", func() bool { return node.Role() == Observer })
	m.Observer = false
	must(t, node.AddMember(ctx, m))
	wantMembers(t, node, "0 1 2")
}
