package server_test

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/server"
	reserve "github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/znode"
)

// startReconfigurable returns the members, and a superuser on each.
func startReconfigurable(t *testing.T) (e ensemble, members []server.Member, roots []client) {
	e = start(t, 3, withReconfig, func(cfg *server.Config) {
		members, cfg.DialPeer = cfg.Members, nil // The ensemble's own dialer would not know a newcomer.
	})
	for i := range 3 {
		roots = append(roots, e.open(i, long))
		roots[i].do(auth("root:pw"))
	}
	return e, members, roots
}

func absentObserver(t *testing.T, id int) string {
	return fmt.Sprintf("server.%d=%s:1:observer;0.0.0.0:2181", id, reserve.ReserveAddr(t))
}

// race sends each client its request before it takes any reply.
func race(clients []client, requests ...wire.Request) (replies []wire.Reply) {
	for i, request := range requests {
		must(clients[i].t, clients[i].Send(request))
	}
	for i := range requests {
		replies = append(replies, clients[i].next())
	}
	return replies
}

func TestObserverIsAddedBeforeItRuns(t *testing.T) {
	t.Parallel()
	e, members, roots := startReconfigurable(t)
	c, late := roots[0], server.Member{ID: 7, Address: reserve.ReserveAddr(t), Observer: true}
	c.want(wire.NoQuorum, reconfig("server.7="+late.Address, "", ""))
	line := "server.7=" + late.Address + ":1:observer;0.0.0.0:2181"
	if text := string(c.do(reconfig(line, "", "")).Data); !strings.Contains(text, line) {
		t.Fatalf("the node holds %q", text)
	}

	// It counts for nothing: two of three are still a quorum, under any leader.
	leader, others := e.roles()
	must(t, e.Stop(leader))
	e.open(others[0], long).do(create("/before", wire.ModePersistent))

	peers, err := net.Listen("tcp", late.Address)
	must(t, err)
	s := startAlone(t, server.Config{ID: 7, Members: append(slices.Clone(members), late), PeerListener: peers})
	if !openAt(t, s).sees("/before") {
		t.Error("the observer lacks an earlier write")
	}
	if answer := exchange(t, s.Addr().String(), []byte("srvr")); !strings.Contains(answer, "Mode: observer") {
		t.Errorf("it answers srvr with %s", answer)
	}
}

func TestDeadVoterBecomesAnObserverOnlyIfAQuorumRemains(t *testing.T) {
	t.Parallel()
	e, members, roots := startReconfigurable(t)
	leader, others := e.roles()
	demote := func(i int) wire.Request {
		return reconfig(fmt.Sprintf("server.%d=%s:observer", i, members[i].Address), "", "")
	}
	must(t, e.Stop(others[0]))
	roots[leader].want(wire.NoQuorum, demote(others[1]))
	if text := string(roots[leader].do(demote(others[0])).Data); strings.Count(text, ":observer") != 1 {
		t.Errorf("the node holds %q", text)
	}
	must(t, e.Restart(others[0]))
	e.open(others[0], long)
	e.wantInAnswer(others[0], "srvr", "Mode: observer")
}

func TestOneOfTheReconfigsFromAVersionSucceeds(t *testing.T) {
	t.Parallel()
	_, _, roots := startReconfigurable(t)
	for round := range 4 {
		same, id := absentObserver(t, 10*round+10), 10*round+11
		for name, requests := range map[string][]wire.Request{
			"different": {reconfig(absentObserver(t, id), "", ""), reconfig(absentObserver(t, id+1), "", ""), reconfig(absentObserver(t, id+2), "", "")},
			"equal":     slices.Repeat([]wire.Request{reconfig(same, "", "")}, 3),
		} {
			before := roots[0].listing()
			for i := range requests {
				requests[i].Reconfig.FromVersion = roots[0].do(op(wire.OpExists, znode.ConfigPath)).Stat.Mzxid
			}
			codes := map[wire.Code]int{}
			for _, reply := range race(roots, requests...) {
				codes[reply.Code]++
			}
			after := roots[0].listing()
			if codes[wire.OK] != 1 || codes[wire.BadVersion] != 2 || strings.Count(after, "\n") != strings.Count(before, "\n")+1 {
				t.Fatalf("three %s requests got %v, and changed\n%s\ninto\n%s", name, codes, before, after)
			}
		}
	}
}

func TestSimultaneousWholeListsAreNotMerged(t *testing.T) {
	t.Parallel()
	_, _, roots := startReconfigurable(t)
	founders := regexp.MustCompile(`version=.*`).ReplaceAllString(roots[0].listing(), "")
	for range 4 {
		// After either one, the other would change two members.
		replies := race(roots, reconfig("", "", founders+absentObserver(t, 8)), reconfig("", "", founders+absentObserver(t, 9)))
		codes := []wire.Code{replies[0].Code, replies[1].Code}
		if text := roots[0].listing(); strings.Count(text, "observer") != 1 || !slices.Contains(codes, wire.OK) || !slices.Contains(codes, wire.BadArguments) {
			t.Fatalf("got %v, and the node holds %q", codes, text)
		}
		roots[2].do(reconfig("", "", founders))
	}
}
