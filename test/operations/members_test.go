package operations_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/coordd/coordd/internal/admin"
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
		stopWriting, stopMover := keepWriting(t, except(e.Members, m)[0].Addr), keepBusy(t, e, m)
		if code := m.Stop(); code != 0 {
			t.Errorf("member %d: exit code %d", m.ID, code)
		}
		must(t, stopMover())
		m.Start()
		m.WaitServing()
		awaitHealthy(t, e.Members...)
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
	must(t, os.WriteFile(filepath.Join(dead.DataDir, "diverged"), nil, 0o600))
	refused(t, "start it empty", "serve", "--config", dead.ConfigFile)
	refused(t, "use another survivor", "recover", dead.DataDir, "--data-dir", t.TempDir())
	wantText(t, coordd(t, "inspect", dead.DataDir), "has diverged")
	dead.Wipe()
	dead.Start()
	dead.WaitUntil("votes", func() bool { return dead.Mode() == ensemble.Follower })
	// The next failure is survived only if the replacement counts.
	others[1].Kill()
	must(t, stopWriting())
	wantTree(t, open(t, dead.Addr).tree(), open(t, others[0].Addr).tree())
}

func TestRecoveringIntoOtherMembers(t *testing.T) {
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

// configure rewrites a member's server lines.
func configure(t *testing.T, m *ensemble.Member, members ...*ensemble.Member) {
	t.Helper()
	config, err := os.ReadFile(m.ConfigFile)
	must(t, err)
	config = regexp.MustCompile(`(?m)^server\..*\n`).ReplaceAll(config, nil)
	for _, other := range members {
		config = fmt.Appendf(config, "server.%s\n", line(other))
	}
	must(t, os.WriteFile(m.ConfigFile, config, 0o600))
}

func line(m *ensemble.Member) string {
	return fmt.Sprint(m.ID, "=", m.PeerAddr, map[bool]string{true: ":observer"}[m.Observer])
}

func member(t *testing.T, via *ensemble.Member, verb string, argument any) string {
	t.Helper()
	return coordd(t, "member", verb, fmt.Sprint(argument), "--config", via.ConfigFile)
}

// awaitHealthy waits until status shows exactly these members, all well.
func awaitHealthy(t *testing.T, members ...*ensemble.Member) {
	t.Helper()
	ensemble.Eventually(t, "every member is healthy", func() bool {
		var status admin.Ensemble
		p := command(t, "status", "--json", "--server", members[0].Addr)
		return p.Wait() == 0 && json.Unmarshal([]byte(p.Log()), &status) == nil &&
			slices.EqualFunc(status.Members, members, func(got admin.Member, want *ensemble.Member) bool {
				return got.ID == int64(want.ID) && got.Problem == "" && got.Voting != want.Observer
			})
	})
}

func TestGrowingFromOneToFiveAndBack(t *testing.T) {
	t.Parallel()
	e := ensemble.Coordd(t, 5, ensemble.Observers(1), ensemble.Unstarted())
	first := e.Members[0]
	configure(t, first) // It is a lone server, with no secret.
	first.Start()
	first.WaitServing()
	s := open(t, first.Addr)
	for _, path := range []string{"/left", "/right"} {
		s.do(create(path, "", wire.ModePersistent))
	}
	wantText(t, coordd(t, "status", "--server", first.Addr), "1 - standalone 0x3 0 6 0.0 MiB 1 ", " ok")
	stopWriting := keepWriting(t, first.Addr)

	member(t, first, "add", line(first))
	for i, m := range e.Members[1:] {
		configure(t, m, e.Members[:i+2]...)
		m.Start()
		m.WaitLog("listening for clients")
		wantText(t, member(t, e.Members[i], "add", line(m)), fmt.Sprint(m.ID, " ", m.PeerAddr))
	}
	awaitHealthy(t, e.Members...)
	wantText(t, coordd(t, "member", "list", "--server", e.Members[4].Addr), e.Members[4].PeerAddr+" voter", e.Members[5].PeerAddr+" observer")

	// The leader goes too, and each member is asked for its own removal.
	must(t, stopWriting())
	last := e.Members[4]
	stopWriting = keepWriting(t, last.Addr)
	for _, m := range except(e.Members, last) {
		stopMover, stock := keepBusy(t, e, m), open(t, m.Addr)
		if left := member(t, m, "remove", m.ID); strings.Contains(left, m.PeerAddr) {
			t.Errorf("member %d is still in:\n%s", m.ID, left)
		}
		// Its clients have been sent away by now.
		if _, err := stock.Call(wire.Request{Op: wire.Op{Opcode: wire.OpExists, Path: "/"}}); err == nil {
			t.Errorf("member %d still answers its clients", m.ID)
		}
		if len(stock.Events) > 0 {
			t.Errorf("a client that asked for no farewell got %+v", stock.Events)
		}
		if stock.resume(last.Addr, 0).Handshake.Session == 0 {
			t.Errorf("a client of member %d lost its session", m.ID)
		}
		must(t, stopMover())
		m.Stop()
	}
	refused(t, "only voter", "member", "remove", "5", "--config", last.ConfigFile)
	must(t, stopWriting())
	want := open(t, last.Addr).tree()
	last.Stop()
	configure(t, last, last)
	last.Start()
	last.WaitServing()
	awaitHealthy(t, last)
	wantTree(t, open(t, last.Addr).tree(), want)
}

func TestGrowingALoneServerThatIsGivenASecret(t *testing.T) {
	t.Parallel()
	e := ensemble.Coordd(t, 3, ensemble.Unstarted())
	first, secret := e.Members[0], fileWith(t, "the secret of this ensemble\n")
	configure(t, first)
	first.Start()
	first.WaitServing()
	s := open(t, first.Addr)
	s.do(create("/kept", "data", wire.ModeEphemeral))
	want := s.tree()
	first.Stop()

	for i, m := range e.Members {
		m.Env = append(m.Env, "COORDD_CLUSTER_SECRET_FILE="+secret)
		if m == first {
			m.Start()
			m.WaitServing()
		} else {
			configure(t, m, e.Members[:i+1]...)
			m.Start()
			m.WaitLog("listening for clients")
		}
		coordd(t, "member", "add", line(m), "--server", first.Addr, "--cluster-secret-file", secret)
	}
	first.Kill()
	e.Followers()
	wantTree(t, s.resume(e.Members[2].Addr, 0).tree(), want)
}

func TestReplacingADeadMemberByAnother(t *testing.T) {
	t.Parallel()
	secret := filepath.Join(t.TempDir(), "cluster.secret")
	must(t, os.WriteFile(secret, []byte("the secret of this ensemble\n"), 0o600))
	e := ensemble.Coordd(t, 4, ensemble.Unstarted(), ensemble.Config("clusterSecretFile="+secret))
	old, fresh := e.Members[:3], e.Members[3]
	for _, m := range old {
		configure(t, m, old...)
		m.Start()
	}
	e.WaitServing()
	leader, followers := e.Leader(), e.Followers()
	alive, dead := followers[0], followers[1]
	s := open(t, alive.Addr)
	for _, path := range []string{"/left", "/right"} {
		s.do(create(path, "", wire.ModePersistent))
	}
	stopWriting := keepWriting(t, alive.Addr)
	dead.Kill()
	remote := func(args ...string) []string { return append(args, "--server", dead.Addr+","+alive.Addr) }
	wantText(t, coordd(t, remote("status")...), dead.PeerAddr+" - - - - - - - cannot be reached", leader.PeerAddr+" leader")
	refused(t, "--cluster-secret-file", remote("member", "remove", fmt.Sprint(dead.ID))...)
	wrong := filepath.Join(t.TempDir(), "wrong.secret")
	must(t, os.WriteFile(wrong, []byte("the secret of another ensemble\n"), 0o600))
	refused(t, "different cluster secret", remote("member", "remove", fmt.Sprint(dead.ID), "--cluster-secret-file", wrong)...)
	refused(t, "there would be no quorum", "member", "remove", fmt.Sprint(leader.ID), "--config", alive.ConfigFile)
	refused(t, "cannot be reached", "member", "add", line(fresh), "--config", alive.ConfigFile)

	coordd(t, remote("member", "remove", fmt.Sprint(dead.ID), "--cluster-secret-file", secret)...)
	members := except(e.Members, dead)
	configure(t, fresh, members...)
	fresh.Start()
	fresh.WaitLog("listening for clients")
	member(t, alive, "add", line(fresh))
	awaitHealthy(t, members...)
	// The next failure is survived only if the replacement counts.
	leader.Kill()
	must(t, stopWriting())
	wantTree(t, open(t, fresh.Addr).tree(), open(t, alive.Addr).tree())

	fresh.Kill()
	refused(t, "there is no quorum", remote("status")...)
}
