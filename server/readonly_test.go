package server_test

import (
	"testing"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/server"
)

func TestReadOnlyModeLastsFromLosingAQuorumToRegainingIt(t *testing.T) {
	t.Parallel()
	e := start(t, 3, func(cfg *server.Config) { cfg.ReadOnlyMode = cfg.ID != 1 })
	tolerant := newSession
	tolerant.HasReadOnly, tolerant.ReadOnly = true, true
	ordinary := e.dial(0, tolerant)
	seen := ordinary.do(create("/n", wire.ModePersistent)).Zxid
	for member := range 3 {
		e.open(member, long)
	}
	for member := range 3 {
		e.Isolate(member)
	}
	must(t, e.Restart(2))
	eventually(t, "read-only mode", func() bool { return e.Mode(0) == "read-only" })
	if got := exchange(t, e.Addr(0), []byte("isro")); got != "ro" {
		t.Errorf("isro gives %q", got)
	}

	c := e.dial(0, tolerant)
	if !c.Handshake.ReadOnly || ordinary.Handshake.ReadOnly {
		t.Errorf("the handshakes were %+v and %+v", ordinary.Handshake, c.Handshake)
	}
	c = e.resume(0, c)
	c.do(op(wire.OpGetData, "/n"))
	c.do(ping)
	for _, write := range []wire.Request{set("/n", nil), op(wire.OpSync, "/"), multi(wire.OpMulti), removeRecursive("/n", 1)} {
		c.want(wire.NotReadOnly, write)
	}
	closing := e.dial(0, tolerant)
	closing.do(op(wire.OpCloseSession, ""))
	closing.wantClosed()

	ordinary.Handshake.ReadOnly = true
	for why, attempt := range map[string]struct {
		member  int
		request wire.ConnectRequest
	}{
		"a client that needs to write":    {0, newSession},
		"an ordinary session":             {0, wire.ConnectRequest{Handshake: ordinary.Handshake}},
		"a client that has seen more":     {0, wire.ConnectRequest{LastZxidSeen: seen + 100, Handshake: tolerant.Handshake}},
		"a member without the mode":       {1, tolerant},
		"a member that has not caught up": {2, tolerant},
	} {
		if _, err := wiretest.Dial(e.Addr(attempt.member), attempt.request); !closedByPeer(err) {
			t.Errorf("%s: got %v, want a closed connection", why, err)
		}
	}

	e.Heal()
	c.wantClosed()
	if version := e.dial(0, tolerant).do(set("/n", nil)).Stat.Version; version != 1 {
		t.Errorf("the node has been set %d times", version)
	}
}
