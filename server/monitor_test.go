package server_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/server/servertest"
)

func allWords(cfg *server.Config) { cfg.FourLetterWords = []string{"*"} }

func (e ensemble) wantInAnswer(member int, word string, parts ...string) {
	e.t.Helper()
	answer := exchange(e.t, e.Addr(member), []byte(word))
	for _, part := range parts {
		if !strings.Contains(answer, part) {
			e.t.Errorf("%q is not in the answer to %s:\n%s", part, word, answer)
		}
	}
}

func TestMonitoringGivesTrueValues(t *testing.T) {
	e := startWith(t, servertest.Options{Voters: 3, Observers: 1}, allWords)
	leader, _ := e.roles()
	began, c := time.Now(), e.open(leader, long)
	c.do(create("/e", wire.ModeEphemeral))
	c.do(watching(wire.OpGetData, "/e"))
	c.do(watching(wire.OpGetChildren, "/e"))
	last, id := c.do(watching(wire.OpGetChildren, "/")), c.Handshake.Session.String()

	e.wantInAnswer(leader, "mntr", "\nzk_server_state\tleader\n", "\nzk_znode_count\t6\n", "\nzk_watch_count\t2\n", "\nzk_ephemerals_count\t1\n",
		"\nzk_global_sessions\t1\n", "\nzk_packets_received\t5\n", "\nzk_synced_followers\t2\n", "\nzk_synced_observers\t1\n", "\nzk_quorum_size\t3\n")
	e.wantInAnswer(leader, "wchs", "1 connections watching 2 paths\nTotal watches:2\n")
	e.wantInAnswer(leader, "wchc", id+"\n\t/\n\t/e\n\n")
	e.wantInAnswer(leader, "wchp", "/\n\t"+id+"\n/e\n\t"+id+"\n\n")
	e.wantInAnswer(leader, "dump", "(1):\n"+id+":\n\t/e\n")
	e.wantInAnswer(3, "conf", "serverId=3\n", "peerType=1\nmembership: \nserver.0=", ":observer\nversion=1")

	servers, ok := zk.FLWCons([]string{e.Addr(leader)}, long)
	if !ok || len(servers[0].Clients) != 1 {
		t.Fatalf("go-zookeeper read cons as %+v", servers[0])
	}
	if got := servers[0].Clients[0]; got.Addr != c.LocalAddr().String() || got.SessionID != int64(c.Handshake.Session) ||
		got.Received != 5 || got.Sent != 5 || got.Queued != 0 || got.LastOperation != "GETC" || got.Lcxid != 4 ||
		got.Lzxid != int64(last.Zxid) || got.Timeout != 60_000 || time.Duration(got.MaxLatency)*time.Millisecond > time.Since(began) {
		t.Errorf("go-zookeeper read the connection as %+v", got)
	}
	if stats, ok := zk.FLWSrvr([]string{e.Addr(leader)}, long); !ok || stats[0].Mode != zk.ModeLeader || stats[0].NodeCount != 6 {
		t.Errorf("go-zookeeper read srvr as %+v", stats[0])
	}

	e.wantInAnswer(leader, "crst", "Connection stats reset.\n")
	e.wantInAnswer(leader, "stat", "(queued=0,recved=0,sent=0)\n\n", "\nReceived: 5\n")
	e.wantInAnswer(leader, "srst", "Server stats reset.\n")
	e.wantInAnswer(leader, "srvr", "\nReceived: 0\n")
}

func TestWordsThatShowClientsOrChangeSomethingNeedAWhitelist(t *testing.T) {
	e := start(t, 1)
	for word := range strings.FieldsSeq("conf cons crst dump gtmk hash srst stat stmk wchc wchp") {
		e.wantInAnswer(0, word, word+" is not executed")
	}
	e.wantInAnswer(0, "mntr", "zk_server_state\tstandalone\n")
}

func startAlone(t *testing.T, cfg server.Config) *server.Server {
	t.Helper()
	cfg.Address, cfg.DataDir, cfg.Logger = "127.0.0.1:0", t.TempDir(), slog.New(slog.DiscardHandler)
	s, err := server.Start(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	<-s.Ready()
	return s
}

func openAt(t *testing.T, s *server.Server) client {
	t.Helper()
	conn, err := wiretest.Open(s.Addr().String(), long)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return client{conn, t}
}

// get is given any headers as pairs of name and value.
func get(t *testing.T, s *server.Server, path string, headers ...string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, "http://"+s.AdminAddr().String()+path, nil)
	must(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host, request.Close = request.Header.Get("Host"), true
	response, err := new(http.Transport).RoundTrip(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}

// adminCommands returns the paths that the admin server's index links to.
func adminCommands(t *testing.T, s *server.Server) (paths []string) {
	_, index := get(t, s, "/commands")
	for _, link := range strings.Split(index, `href="`)[1:] {
		path, _, _ := strings.Cut(link, `"`)
		paths = append(paths, path)
	}
	if len(paths) < 17 {
		t.Fatalf("the index is %s", index)
	}
	return paths
}

func TestAdminServerAnswersInJSON(t *testing.T) {
	s := startAlone(t, server.Config{Admin: server.Admin{Address: "127.0.0.1:0"}})
	c := openAt(t, s)
	c.do(create("/e", wire.ModeEphemeral))
	refused := []string{"restore", "set_trace_mask", "snapshot"}
	for _, path := range adminCommands(t, s) {
		var answer struct {
			Command string
			Error   *string
		}
		_, body := get(t, s, path)
		if must(t, json.Unmarshal([]byte(body), &answer)); "/commands/"+answer.Command != path || (answer.Error != nil) != slices.Contains(refused, answer.Command) {
			t.Errorf("%s gives %s", path, body)
		}
	}
	for path, want := range map[string]string{
		"mntr": `"znode_count": 6`, "srvr/": `"server_state": "standalone"`, "cons": `"last_operation": "CREA"`,
		"dump": fmt.Sprintf("\"%d\": [\n      \"/e\"", c.Handshake.Session), "<b>": `"error": "Unknown command: \u003cb\u003e"`,
	} {
		if status, body := get(t, s, "/commands/"+path); status != http.StatusOK || !strings.Contains(body, want) {
			t.Errorf("%s gives %d and %s, want %s", path, status, body, want)
		}
	}
}

func TestAdminServerIsClosedToOtherSites(t *testing.T) {
	s := startAlone(t, server.Config{Admin: server.Admin{Address: "127.0.0.1:0", Hosts: []string{"zk.example"}}})
	for header, want := range map[[2]string]int{
		{"Host", "localhost:8080"}: 200, {"Host", "[::1]"}: 200, {"Host", "ZK.example.:80"}: 200,
		{"Host", "other.example"}: 421, {"Host", "localhost.other.example:8080"}: 421,
		{"Sec-Fetch-Site", "none"}: 200, {"Sec-Fetch-Site", "same-origin"}: 200,
		{"Sec-Fetch-Site", "same-site"}: 403, {"Sec-Fetch-Site", "cross-site"}: 403, {"Origin", "http://other.example"}: 403,
	} {
		if status, body := get(t, s, "/commands/stats", header[:]...); status != want || want != 200 && strings.Contains(body, "version") {
			t.Errorf("%v gives %d and %s, want %d", header, status, body, want)
		}
	}
}

func TestOnlyAnAdminPortThatWasAskedForMustBeFree(t *testing.T) {
	taken := startAlone(t, server.Config{Admin: server.Admin{Address: "127.0.0.1:0"}}).AdminAddr().String()
	for _, admin := range []server.Admin{{}, {Address: taken, Optional: true}} {
		if addr := startAlone(t, server.Config{Admin: admin}).AdminAddr(); addr != nil {
			t.Errorf("%+v listens on %v", admin, addr)
		}
	}
	_, err := server.Start(server.Config{Address: "127.0.0.1:0", DataDir: t.TempDir(), Admin: server.Admin{Address: taken}})
	if err == nil || !strings.Contains(err.Error(), "admin server") {
		t.Errorf("got %v", err)
	}
}
