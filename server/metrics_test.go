package server_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/server"
	harness "github.com/coordd/coordd/test/ensemble"
)

func wantPage(t *testing.T, s *server.Server, path string, wantStatus int, parts ...string) string {
	t.Helper()
	status, body := get(t, s, path)
	if status != wantStatus {
		t.Errorf("%s: status %d, want %d", path, status, wantStatus)
	}
	for _, part := range parts {
		if !strings.Contains(body, part) {
			t.Errorf("%q is not in %s", part, path)
		}
	}
	return body
}

func TestMetricsCountEachRequestOnce(t *testing.T) {
	t.Parallel()
	s := startAlone(t, server.Config{Admin: server.Admin{Address: "127.0.0.1:0"}})
	c := openAt(t, s)
	// Two reads are answered at once, and two wait for writes. One write fails.
	requests := []wire.Request{
		op(wire.OpGetData, "/"), op(wire.OpExists, "/"), create("/a", wire.ModeEphemeral), watching(wire.OpGetData, "/a"),
		create("/a", wire.ModeEphemeral), set("/", nil), op(wire.OpGetChildren, "/"),
	}
	must(t, c.Send(requests...))
	for range requests {
		c.next()
	}
	want := []string{
		"coordd_serving 1\n", "coordd_leader 1\n", "coordd_sessions 1\n", "coordd_watches 1\n", "coordd_ephemerals 1\n",
		"coordd_znodes 5\n", "coordd_zxid 4\n", "coordd_raft_voters 1\n", "go_goroutines",
	}
	for operation, count := range map[string]int{"getData": 2, "exists": 1, "create": 2, "setData": 1, "getChildren": 1, "delete": 0, "other": 0} {
		want = append(want, fmt.Sprintf("coordd_request_duration_seconds_count{operation=%q} %d\n", operation, count))
	}
	page := wantPage(t, s, "/metrics", http.StatusOK, want...)
	if zero := regexp.MustCompile(`(?m)^coordd_(fsync_duration_seconds_(count|sum)|raft_\w+|tree_\w+) 0$`).FindString(page); zero != "" {
		t.Error("got", zero)
	}

	manual, err := os.ReadFile("../docs/monitoring.md")
	must(t, err)
	for _, name := range regexp.MustCompile(`# TYPE coordd_(\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(string(manual), "`"+name[1]+"`") {
			t.Errorf("the manual lacks %s", name[1])
		}
	}

	s.ExpireSession(c.Handshake.Session)
	eventually(t, "the expiry to be counted", func() bool {
		return strings.Contains(wantPage(t, s, "/metrics", http.StatusOK), "coordd_sessions_expired_total 1\n")
	})
	wantPage(t, s, "/readyz", http.StatusOK, "standalone")
	wantPage(t, s, "/debug/pprof/heap", http.StatusNotFound)
	if status, _ := get(t, s, "/metrics", "Host", "elsewhere.example"); status != http.StatusMisdirectedRequest {
		t.Errorf("by an unknown name: status %d", status)
	}
}

func TestAMemberWithoutAQuorumIsAliveButNotReady(t *testing.T) {
	t.Parallel()
	s, err := server.Start(server.Config{
		Address: "127.0.0.1:0", DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler),
		ID: 1, Members: []server.Member{{ID: 1, Address: harness.ReserveAddr(t)}, {ID: 2, Address: harness.ReserveAddr(t)}},
		Admin: server.Admin{Address: "127.0.0.1:0", Profiling: true},
	})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	wantPage(t, s, "/healthz", http.StatusOK)
	wantPage(t, s, "/readyz", http.StatusServiceUnavailable)
	wantPage(t, s, "/metrics", http.StatusOK, "coordd_serving 0\n")
	wantPage(t, s, "/debug/pprof/goroutine?debug=1", http.StatusOK, "joinEnsemble")
	wantPage(t, s, "/debug/pprof/profile?seconds=1", http.StatusOK, "\x1f\x8b") // It is gzipped.
	wantPage(t, s, "/debug/pprof/profile?seconds=0", http.StatusBadRequest)
	wantPage(t, s, "/debug/pprof/cmdline", http.StatusNotFound)
}

func TestLogExplainsElectionsAndExpiries(t *testing.T) {
	t.Parallel()
	var log transcript
	e := start(t, 3, func(cfg *server.Config) { cfg.Logger = log.logger() })
	leader, others := e.roles()
	e.open(others[0], time.Second).do(create("/lock", wire.ModeEphemeral))
	log.await(t, `reason="no request or ping reached the leader within its timeout" timeout=1s ephemerals=1 first=/lock`)
	e.Isolate(leader)
	log.await(t, `reason="it fell silent"`)
	log.await(t, `reason="a majority stopped answering this member"`)
}
