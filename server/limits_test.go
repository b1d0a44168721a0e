package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/znode"
)

func multi(opcode wire.Opcode, parts ...wire.Request) wire.Request {
	request := op(opcode, "")
	for _, part := range parts {
		request.Ops = append(request.Ops, part.Op)
	}
	return request
}

func TestConnectionsAreLimited(t *testing.T) {
	s := startPiped(t, func(cfg *server.Config) { cfg.MaxConnections = 2 })
	first, _ := s.open(), s.open()
	if _, err := wiretest.Over(s.connect(), newSession); !closedByPeer(err) {
		t.Errorf("a third connection got %v", err)
	}
	must(t, first.Close())
	eventually(t, "room", func() bool {
		_, err := wiretest.Over(s.connect(), newSession)
		return err == nil
	})
}

func TestSessionsAreLimitedButStillResume(t *testing.T) {
	e := start(t, 3, func(cfg *server.Config) { cfg.MaxSessions = 2 })
	first, _ := e.open(0, long), e.open(1, long)
	if _, err := wiretest.Open(e.Addr(2), long); !closedByPeer(err) {
		t.Errorf("a third session got %v", err)
	}
	e.resume(2, first).do(op(wire.OpCloseSession, ""))
	e.open(2, long).do(ping)
}

func TestOneConnectionCannotTakeAllTheWatches(t *testing.T) {
	e := start(t, 1, func(cfg *server.Config) { cfg.MaxWatches = 20 })
	hog, other := e.open(0, long), e.open(0, long)
	for i := range 10 {
		hog.want(wire.NoNode, watching(wire.OpExists, fmt.Sprint("/", i)))
	}
	hog.want(wire.QuotaExceeded, watching(wire.OpExists, "/more"))
	hog.want(wire.QuotaExceeded, watching(wire.OpGetData, "/"))
	hog.want(wire.QuotaExceeded, op(wire.OpAddWatch, "/"))
	hog.want(wire.NoNode, watching(wire.OpExists, "/0"))
	other.want(wire.QuotaExceeded, op(wire.OpAddWatch, "/"+strings.Repeat("n", 5000)))
	other.do(op(wire.OpAddWatch, "/0"))
	other.do(op(wire.OpAddWatch, "/1"))

	for _, path := range []string{"/0", "/1", "/more"} {
		other.do(create(path, wire.ModePersistent))
	}
	hog.wantEvents(event{znode.Created, "/0"}, event{znode.Created, "/1"})
	hog.do(watching(wire.OpGetData, "/"))

	restore := op(wire.OpSetWatches, "")
	restore.Watches.Exist = []string{"/a", "/b", "/c"}
	must(t, hog.Send(restore))
	hog.wantClosed()
}

func TestFullTreeRefusesOnlyGrowthAndMembersAgree(t *testing.T) {
	e := start(t, 3, func(cfg *server.Config) { cfg.MaxTreeBytes = 10_000 * (cfg.ID + 1) })
	strict, lenient := e.open(0, long), e.open(2, long)
	strict.do(create("/a", wire.ModePersistent))
	strict.do(create("/b", wire.ModePersistent))
	strict.want(wire.QuotaExceeded, set("/a", make([]byte, 15_000)))
	lenient.do(set("/a", make([]byte, 15_000)))

	longerACL := op(wire.OpSetACL, "/b")
	longerACL.ACL = append(znode.OpenACL(), znode.ACL{Perms: znode.PermRead, Identity: znode.Digest("ann:1")})
	for _, growing := range []wire.Request{create("/c", wire.ModeEphemeral), set("/b", []byte("x")), longerACL} {
		strict.want(wire.QuotaExceeded, growing)
	}
	if parts := strict.do(multi(wire.OpMulti, set("/b", nil), create("/c", wire.ModePersistent))).Results; parts[1].Code != wire.QuotaExceeded {
		t.Errorf("a growing multi got %+v", parts)
	}
	strict.do(op(wire.OpGetData, "/a"))
	strict.do(set("/a", make([]byte, 15_000)))
	if parts := strict.do(multi(wire.OpMulti, op(wire.OpDelete, "/b"), create("/c", wire.ModePersistent))).Results; parts[1].Code != wire.OK {
		t.Errorf("a rename got %+v", parts)
	}
	strict.do(op(wire.OpDelete, "/a"))
	strict.do(create("/d", wire.ModePersistent))
	wantSameTree(t, strict, lenient)
}

// FuzzConnection checks that whatever follows a handshake costs only its sender.
func FuzzConnection(f *testing.F) {
	var all []byte
	for _, seed := range []wire.Request{
		create("/a", wire.ModeEphemeral), watching(wire.OpGetChildren2, "/"), auth("ann:1"), op(wire.OpAddWatch, "/"),
		multi(wire.OpMultiRead, op(wire.OpGetData, "/a")), op(wire.OpSetWatches2, ""), op(wire.OpCloseSession, ""),
	} {
		all = seed.Append(all)
		f.Add(all)
	}
	s := startPiped(f)
	f.Fuzz(func(t *testing.T, input []byte) {
		s.t = t
		sender, other := s.open(), s.open()
		go func() { _, _ = sender.Read(make([]byte, 1<<16)) }()
		_, _ = sender.Write(input[:min(len(input), 1000)]) // The server may hang up first.
		other.do(op(wire.OpCloseSession, ""))
		must(t, sender.Close())
	})
}
