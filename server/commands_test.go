package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/server/servertest"
	reserve "github.com/coordd/coordd/test/ensemble"
)

// adminAnswer has the fields of several commands.
type adminAnswer struct {
	Error, Zabstate, Zxid string
	Voting                bool
	Timestamp             int64
	Digests               []struct{ Zxid, Digest int64 }
	Observers             []struct{ Sid int64 }
	SyncedObservers       int    `json:"synced_observers"`
	InitialConfiguration  string `json:"initial_configuration"`
}

func ask(t *testing.T, method, address, command string) (answer adminAnswer, status int) {
	t.Helper()
	request, err := http.NewRequest(method, "http://"+address+"/commands/"+command, nil)
	must(t, err)
	request.Close = true
	response, err := new(http.Transport).RoundTrip(request)
	must(t, err)
	defer response.Body.Close()
	must(t, json.NewDecoder(response.Body).Decode(&answer))
	return answer, response.StatusCode
}

func TestCommandsAboutReplicationGiveTrueValues(t *testing.T) {
	t.Parallel()
	admins := []string{reserve.ReserveAddr(t), reserve.ReserveAddr(t), reserve.ReserveAddr(t)}
	e := startWith(t, servertest.Options{Voters: 2, Observers: 1}, allWords, func(cfg *server.Config) {
		cfg.Admin.Address, cfg.DigestInterval = admins[cfg.ID], 50*time.Millisecond
	})
	run := func(member int, command string) adminAnswer {
		answer, _ := ask(t, http.MethodGet, admins[member], command)
		return answer
	}
	leader, others := e.roles()
	c := e.open(leader, long)

	var sums []string
	for range 2 {
		zxid := int64(c.do(set("/", nil)).Zxid)
		line := regexp.MustCompile(fmt.Sprintf(`(?m)^%x: -?\d+\n\z`, zxid))
		sum := ""
		eventually(t, "a digest of the write, shared by all", func() bool {
			digests := run(2, "hash").Digests
			sum = line.FindString(exchange(t, e.Addr(leader), []byte("hash")))
			return len(digests) > 0 && sum == fmt.Sprintf("%x: %d\n", digests[len(digests)-1].Zxid, digests[len(digests)-1].Digest)
		})
		sums = append(sums, strings.Fields(sum)[1])
	}
	if sums[0] == sums[1] {
		t.Errorf("two states have the digest %s", sums[0])
	}

	eventually(t, "the observer", func() bool {
		got := run(leader, "observers")
		return got.SyncedObservers == 1 && got.Observers[0].Sid == 2
	})
	if got := run(others[0], "obsr"); got.SyncedObservers != 0 {
		t.Errorf("a follower has the observers %+v", got.Observers)
	}
	if voter, observer := run(leader, "zabstate"), run(2, "zabstate"); !voter.Voting || observer.Voting || observer.Zabstate != "broadcast" {
		t.Errorf("zabstate gives %+v and %+v", voter, observer)
	}
	if text := run(2, "icfg").InitialConfiguration; !strings.Contains(text, "\ndataDir="+e.DataDir(2)+"\n") || !strings.HasSuffix(text, ":observer\n") {
		t.Errorf("the initial configuration is %q", text)
	}
	must(t, e.Stop(others[0]))
	eventually(t, "an election", func() bool { return run(leader, "zabstate").Zabstate == "election" })
}

func TestLastSnapshotIsKnownAfterARestartToo(t *testing.T) {
	t.Parallel()
	address, began := reserve.ReserveAddr(t), time.Now().Unix()
	e := start(t, 1, func(cfg *server.Config) { cfg.Admin.Address, cfg.SnapshotBytes = address, 500_000 })
	last := func() adminAnswer {
		answer, _ := ask(t, http.MethodGet, address, "last_snapshot")
		return answer
	}
	c := e.open(0, long)
	if got := last(); got.Timestamp != -1 {
		t.Errorf("before any snapshot: %+v", got)
	}
	zxid := strconv.FormatInt(int64(c.do(set("/", make([]byte, 600_000))).Zxid), 16)
	eventually(t, "a snapshot", func() bool { return last().Timestamp != -1 })
	c.do(create("/later", wire.ModePersistent))
	before := last()
	must(t, e.Restart(0))
	e.open(0, long)
	// A file's time comes from a clock that may be a tick behind.
	if after := last(); before.Zxid != zxid || before.Timestamp < began-1 || after.Zxid != zxid || after.Timestamp != before.Timestamp {
		t.Errorf("the snapshot at %s is given as %+v, and then as %+v", zxid, before, after)
	}
}

func TestWhatTheAdminServerRefusesSaysWhatToUse(t *testing.T) {
	s := startAlone(t, server.Config{FourLetterWords: []string{"*"}, Admin: server.Admin{Address: "127.0.0.1:0"}})
	for _, tc := range []struct {
		method, command, advice string
		status                  int
	}{
		{http.MethodGet, "snapshot?streaming=true", "coordd backup", http.StatusNotImplemented},
		{http.MethodPost, "restore", "coordd restore", http.StatusNotImplemented},
		{http.MethodGet, "set_trace_mask?traceMask=306", "--log-level", http.StatusOK},
	} {
		if answer, status := ask(t, tc.method, s.AdminAddr().String(), tc.command); status != tc.status || !strings.Contains(answer.Error, tc.advice) {
			t.Errorf("%s gives %d and %q", tc.command, status, answer.Error)
		}
	}
	for _, word := range []string{"stmk\x00\x00\x00\x00\x00\x00\x01\x32", "gtmk"} {
		if answer := exchange(t, s.Addr().String(), []byte(word)); answer != "0" {
			t.Errorf("%q gives %q", word, answer)
		}
	}
}
