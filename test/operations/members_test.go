package operations_test

import (
	"slices"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/ensemble/zktest"
)

func except(members []*ensemble.Member, m *ensemble.Member) []*ensemble.Member {
	return slices.DeleteFunc(slices.Clone(members), func(other *ensemble.Member) bool { return other == m })
}

func startWithData(t *testing.T) *ensemble.Ensemble {
	t.Helper()
	e := ensemble.Coordd(t, 3)
	s := open(t, e.Members[0].Addr)
	for _, path := range []string{"/left", "/right"} {
		s.do(create(path, "", wire.ModePersistent))
	}
	return e
}

func TestRollingRestart(t *testing.T) {
	t.Parallel()
	e := startWithData(t)
	holder := zktest.Connect(t, e.Addrs()...)
	holder.MustCreate("/lock", "", zk.FlagEphemeral)
	id := holder.SessionID()
	for _, m := range append(e.Followers(), e.Leader()) {
		stopWriting := keepWriting(t, except(e.Members, m)[0].Addr)
		if code := m.Stop(); code != 0 {
			t.Errorf("member %d: exit code %d", m.ID, code)
		}
		m.Start()
		m.WaitServing()
		must(t, stopWriting())
	}
	holder.WaitConnected()
	if _, stat := holder.MustGet("/lock"); stat.EphemeralOwner != id || holder.SessionID() != id {
		t.Errorf("session %x held the lock, and now %x does", id, stat.EphemeralOwner)
	}
}

func TestReplacingAMember(t *testing.T) {
	t.Parallel()
	e := startWithData(t)
	dead := e.Leader()
	others := except(e.Members, dead)
	stopWriting := keepWriting(t, others[0].Addr)
	dead.Kill()
	dead.Wipe()
	dead.Start()
	dead.WaitUntil("votes", func() bool { return dead.Mode() == ensemble.Follower })
	// The next failure is survived only if the replacement counts.
	others[1].Kill()
	must(t, stopWriting())
	wantTree(t, open(t, dead.Addr).tree(), open(t, others[0].Addr).tree())
}

func TestChangingTheMembers(t *testing.T) {
	t.Parallel()
	lone := ensemble.Coordd(t, 1).Members[0]
	s := open(t, lone.Addr)
	s.do(create("/kept", "data", wire.ModePersistent))
	want := s.tree()
	lone.Stop()

	e := ensemble.Coordd(t, 3, ensemble.Observers(1), ensemble.Unstarted())
	refused(t, "put the data on a voter", "recover", lone.DataDir, "--config", e.Members[3].ConfigFile)
	coordd(t, "recover", lone.DataDir, "--config", e.Members[2].ConfigFile)
	e.Start()
	for _, m := range e.Members {
		wantTree(t, open(t, m.Addr).tree(), want)
	}
}
