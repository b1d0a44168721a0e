package server_test

import (
	"errors"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/operator"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/server"
	harness "github.com/coordd/coordd/test/ensemble"
)

// startComparing starts voters that compare their states all the time, and have the node /a.
func startComparing(t *testing.T, voters int) (servers []*server.Server, configs []server.Config) {
	var members []server.Member
	for id := range int64(voters) {
		members = append(members, server.Member{ID: id, Address: harness.ReserveAddr(t)})
	}
	for _, m := range members {
		cfg := server.Config{
			Address: "127.0.0.1:0", DataDir: t.TempDir(), ID: m.ID, Members: members, Logger: new(transcript).logger(),
			DigestInterval: 20 * time.Millisecond, SnapshotBytes: 16 << 10, Admin: server.Admin{Address: "127.0.0.1:0"},
		}
		servers, configs = append(servers, startServer(t, cfg)), append(configs, cfg)
	}
	for _, s := range servers {
		<-s.Ready()
	}
	c := openAt(t, servers[0])
	c.do(create("/a", wire.ModePersistent))
	c.do(set("/a", []byte("right")))
	for _, s := range servers {
		openAt(t, s).sees("/a")
	}
	return servers, configs
}

func startServer(t *testing.T, cfg server.Config) *server.Server {
	t.Helper()
	s, err := server.Start(cfg)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() }) // The tests look at what matters.
	return s
}

// awaitConfirmation keeps writing until a majority has shared one more of s's digests.
func awaitConfirmation(t *testing.T, s *server.Server) {
	t.Helper()
	count := func() string {
		return regexp.MustCompile(`\ncoordd_digests_confirmed_total \d+`).FindString(wantPage(t, s, "/metrics", http.StatusOK))
	}
	c, before := openAt(t, s), count()
	eventually(t, "a digest to be confirmed", func() bool {
		c.do(create("/a/", wire.ModeEphemeralSequential))
		return count() != before
	})
}

func TestALeaderThatHasDivergedStopsAndTheMajorityGoesOn(t *testing.T) {
	t.Parallel()
	servers, configs := startComparing(t, 3)
	var bad int
	eventually(t, "a leader", func() bool {
		bad = slices.IndexFunc(servers, func(s *server.Server) bool { _, mode := get(t, s, "/readyz"); return mode == "leader\n" })
		return bad >= 0
	})
	awaitConfirmation(t, servers[bad])
	servers[bad].Spoil("/a")
	eventually(t, "the member to stop", func() bool {
		select {
		case <-servers[bad].Done():
			return true
		default:
			return false
		}
	})
	if err := servers[bad].Close(); !errors.Is(err, server.ErrDiverged) || !strings.Contains(err.Error(), "at zxid 0x") {
		t.Fatalf("it stopped with %v", err)
	}
	if _, err := server.Start(configs[bad]); !errors.Is(err, server.ErrDiverged) {
		t.Fatalf("starting it again: %v", err)
	}

	must(t, os.RemoveAll(configs[bad].DataDir))
	servers[bad] = startServer(t, configs[bad])
	<-servers[bad].Ready()
	for _, s := range servers {
		awaitConfirmation(t, s)
		if data := openAt(t, s).do(op(wire.OpGetData, "/a")).Data; string(data) != "right" {
			t.Errorf("got %q", data)
		}
	}
	for _, s := range servers {
		must(t, s.Close())
	}
}

func TestWithoutAMajorityADifferenceIsReportedAndNobodyStops(t *testing.T) {
	t.Parallel()
	servers, _ := startComparing(t, 3)
	must(t, servers[2].Close())
	servers[1].Spoil("/a")
	eventually(t, "status to show the dispute", func() bool {
		status, err := operator.Target{Addresses: []string{servers[0].Addr().String()}}.Status(t.Context())
		must(t, err)
		return status.Quorum && strings.Contains(status.Members[0].Problem, "differs") && strings.Contains(status.Members[1].Problem, "differs")
	})
	for _, s := range servers[:2] {
		wantPage(t, s, "/metrics", http.StatusOK, "coordd_digest_disputed 1\n")
		openAt(t, s).do(set("/", nil))
	}
	must(t, errors.Join(servers[0].Close(), servers[1].Close()))
}
