package server_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/znode"
)

func TestTimeoutIsNegotiated(t *testing.T) {
	e := start(t, 1, func(cfg *server.Config) { cfg.MinSessionTimeout = 5 * time.Second })
	for asked, want := range map[time.Duration]int32{-time.Second: 5000, 0: 5000, 7 * time.Second: 7000, time.Hour: 60000} {
		if got := e.open(0, asked).Handshake.TimeoutMillis; got != want {
			t.Errorf("asked for %v: got %d ms, want %d", asked, got, want)
		}
	}
}

func TestSilentSessionExpiresButNotEarly(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	e := start(t, 3)
	_, followers := e.roles()
	holder, rival := e.open(followers[0], timeout), e.open(followers[1], long)
	holder.do(create("/lock", wire.ModeEphemeral))
	rival.sees("/lock")
	rival.do(watching(wire.OpExists, "/lock"))

	pinged := time.Now()
	holder.do(ping)
	eventually(t, "the ephemeral to go", func() bool { return !rival.sees("/lock") })
	if held := time.Since(pinged); held < timeout {
		t.Errorf("the lease lasted %v, want at least %v", held, timeout)
	}
	rival.wantEvents(event{znode.Deleted, "/lock"})
	holder.wantClosed()
	if h := e.resume(followers[1], holder).Handshake; h.Session != 0 || h.TimeoutMillis != 0 || len(h.Password) != wire.PasswordBytes {
		t.Errorf("resuming an expired session got %+v", h)
	}
}

func TestPingsOrReadsAloneKeepASession(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	e := start(t, 3)
	_, followers := e.roles()
	pinger, reader := e.open(followers[0], timeout), e.open(followers[1], timeout)
	for end := time.Now().Add(2 * timeout); time.Now().Before(end); time.Sleep(timeout / 10) {
		pinger.do(ping)
		reader.do(op(wire.OpExists, "/"))
	}
	pinger.do(create("/pinger", wire.ModeEphemeral))
	reader.do(create("/reader", wire.ModeEphemeral))
}

func TestResumeNeverShortensALease(t *testing.T) {
	t.Parallel()
	const granted = 3 * time.Second
	e := start(t, 1)
	began := time.Now()
	holder, rival := e.open(0, granted), e.open(0, long)
	holder.do(create("/lock", wire.ModeEphemeral))
	holder.Handshake.TimeoutMillis = 500
	e.resume(0, holder)
	eventually(t, "the ephemeral to go", func() bool { return !rival.sees("/lock") })
	if held := time.Since(began); held < granted {
		t.Errorf("the lease lasted %v, want at least %v", held, granted)
	}
}

func TestResumeMovesTheSessionAndFencesTheOldConnection(t *testing.T) {
	e := start(t, 3)
	old := e.open(0, long)
	old.do(create("/mine", wire.ModeEphemeral))
	moved := e.resume(1, old)
	if moved.Handshake.Session != old.Handshake.Session || !bytes.Equal(moved.Handshake.Password, old.Handshake.Password) {
		t.Fatalf("resumed as %+v, want %+v", moved.Handshake, old.Handshake)
	}
	if owner := moved.do(op(wire.OpExists, "/mine")).Stat.EphemeralOwner; owner != old.Handshake.Session {
		t.Errorf("the ephemeral belongs to %v", owner)
	}
	_ = old.Send(create("/late", wire.ModePersistent)) // The connection may be closed already.
	old.wantClosed()
	if moved.sees("/late") {
		t.Error("a write through the old connection took effect")
	}
}

func TestWrongPasswordNeitherResumesNorDisturbs(t *testing.T) {
	e := start(t, 1)
	owner := e.open(0, long)
	guess := owner.Handshake
	guess.Password = make([]byte, wire.PasswordBytes)
	intruder := e.dial(0, wire.ConnectRequest{Handshake: guess})
	if intruder.Handshake.Session != 0 {
		t.Fatalf("a wrong password got %+v", intruder.Handshake)
	}
	intruder.wantClosed()
	owner.do(ping)
}

func TestAbandonedHandshakeDoesNotTakeTheSessionBack(t *testing.T) {
	t.Parallel()
	e := start(t, 3)
	leader, followers := e.roles()
	c := e.open(leader, long)
	e.Isolate(followers[0])
	abandoned, err := net.Dial("tcp", e.Addr(followers[0]))
	must(t, err)
	_, err = abandoned.Write((&wire.ConnectRequest{Handshake: c.Handshake}).Append(nil))
	must(t, err)
	time.Sleep(time.Second) // A client's wait for an answer.
	must(t, abandoned.Close())
	c = e.resume(followers[1], c)

	e.Heal()
	e.open(followers[0], long).do(ping) // Follows the abandoned handshake through the log.
	c.do(ping)
}

func TestHandshakeThatArrivesAfterItsClientHasLeftIsIgnored(t *testing.T) {
	s := startPiped(t)
	live := s.open()
	// As a slow network would deliver them: the handshake, and then the hanging up.
	socket, answers := net.Pipe()
	handshake := (&wire.ConnectRequest{Handshake: live.Handshake}).Append(nil)
	s.sockets <- prerecorded{socket, bytes.NewReader(handshake)}
	if answer, err := io.ReadAll(answers); err != nil || len(answer) > 0 {
		t.Fatalf("the handshake got %x and error %v", answer, err)
	}
	live.do(ping)
}

type prerecorded struct {
	net.Conn
	input io.Reader
}

func (p prerecorded) Read(buf []byte) (int, error) { return p.input.Read(buf) }

func TestClientBusyReadingKeepsItsSessionAndOneThatStopsIsCutOff(t *testing.T) {
	t.Parallel()
	const timeout = 3 * time.Second
	e := start(t, 1)
	c, rival := e.open(0, timeout), e.open(0, long)
	c.do(create("/lock", wire.ModeEphemeral))
	c.do(set("/lock", make([]byte, 1_000_000)))
	reads := slices.Repeat([]wire.Request{op(wire.OpGetData, "/lock")}, 150)
	must(t, c.Send(append([]wire.Request{ping}, reads...)...))
	for range 100 {
		c.next()
		time.Sleep(timeout / 60)
	}
	if !rival.sees("/lock") {
		t.Fatal("the session expired while its client was taking replies")
	}
	eventually(t, "the session to expire", func() bool { return !rival.sees("/lock") })
}

func TestClientFromTheFutureIsRefused(t *testing.T) {
	e := start(t, 1)
	seen := e.open(0, long).do(ping).Zxid
	request := wire.ConnectRequest{LastZxidSeen: seen + 1, Handshake: wire.Handshake{TimeoutMillis: 10000}}
	if _, err := wiretest.Dial(e.Addr(0), request); !closedByPeer(err) {
		t.Errorf("got %v, want a closed connection", err)
	}
	request.LastZxidSeen = seen
	e.dial(0, request).do(ping)
}

func TestCloseRemovesEveryEphemeralAtOnce(t *testing.T) {
	const count = 20_000
	e := start(t, 3)
	owner, other := e.open(0, long), e.open(1, long)
	owner.do(create("/p", wire.ModePersistent))
	for sent := 0; sent < count; sent += 500 {
		multi := op(wire.OpMulti, "")
		for i := range 500 {
			multi.Ops = append(multi.Ops, create(fmt.Sprintf("/p/%s%d", strings.Repeat("n", 200), sent+i), wire.ModeEphemeral).Op)
		}
		owner.do(multi)
	}
	other.sees("/p")
	if got := other.do(watching(wire.OpGetChildren2, "/p")).Stat.NumChildren; got != count {
		t.Fatalf("created %d ephemerals, want %d", got, count)
	}

	closed := owner.do(op(wire.OpCloseSession, ""))
	owner.wantClosed()
	other.wantEvents(event{znode.ChildrenChanged, "/p"})
	if stat := other.do(op(wire.OpExists, "/p")).Stat; stat.NumChildren != 0 || stat.Pzxid != closed.Zxid || stat.Cversion != 2*count {
		t.Errorf("after the close at %v, the parent has %+v", closed.Zxid, stat)
	}
}

func TestSessionsOutliveAnOutageLongerThanTheirTimeout(t *testing.T) {
	t.Parallel()
	const timeout = 3 * time.Second
	e := start(t, 3)
	leader, followers := e.roles()
	holder := e.open(leader, timeout)
	holder.do(create("/lock", wire.ModeEphemeral))
	e.Isolate(followers[0])
	e.Isolate(followers[1])
	time.Sleep(timeout + time.Second)
	e.Heal()
	if resumed := e.resume(followers[0], holder); resumed.Handshake.Session == 0 || !resumed.sees("/lock") {
		t.Error("the session was blamed for the outage")
	}
}

func TestCutOffMemberStopsAnsweringPings(t *testing.T) {
	t.Parallel()
	const timeout = 6 * time.Second
	for _, cutLeader := range []bool{false, true} {
		t.Run(fmt.Sprint("leader=", cutLeader), func(t *testing.T) {
			t.Parallel()
			e := start(t, 3)
			leader, followers := e.roles()
			cut := followers[0]
			if cutLeader {
				cut = leader
			}
			pinging, idle, rival := e.open(cut, timeout), e.open(cut, timeout), e.open(followers[1], long)
			pinging.do(create("/lock", wire.ModeEphemeral))
			e.Isolate(cut)
			must(t, pinging.Send(ping))
			pinging.wantClosed()
			idle.wantClosed()
			if !rival.sees("/lock") {
				t.Error("the lock was gone before its holder had been told of trouble")
			}
			eventually(t, "the lock to pass", func() bool { return !rival.sees("/lock") })
		})
	}
}
