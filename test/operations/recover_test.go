package operations_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/test/ensemble"
)

func TestLostQuorum(t *testing.T) {
	t.Parallel()
	e := ensemble.Coordd(t, 3, ensemble.Config("snapSizeLimitInKb=64", "minSessionTimeout=1000"))
	survivor := e.Followers()[0]
	s := open(t, survivor.Addr)
	for i := range 50 { // Some in a snapshot, and some only in the log.
		s.do(create(fmt.Sprint("/node-", i), "data", wire.ModePersistent))
	}
	want := s.tree()
	delete(want, "/")
	const timeout = 3 * time.Second
	conn, err := wiretest.Open(survivor.Addr, timeout)
	must(t, err)
	token := session{conn, t}.do(create("/lock", "", wire.ModeEphemeral)).Zxid
	for _, m := range except(e.Members, survivor) {
		m.Kill()
	}
	refused(t, "cannot confirm a leader", "backup", filepath.Join(t.TempDir(), "backup"), "--config", survivor.ConfigFile)
	survivor.Kill()

	old := survivor.DataDir + ".old"
	must(t, errors.Join(conn.Close(), os.Rename(survivor.DataDir, old)))
	for _, m := range e.Members {
		m.Wipe()
	}
	before := coordd(t, "inspect", old)
	wantText(t, before, fmt.Sprint("zxid ", token), fmt.Sprintf("member %d, voter (this one)", survivor.ID))
	wantText(t, coordd(t, "recover", old, "--config", survivor.ConfigFile, "--dry-run"), fmt.Sprint("any write after zxid ", token))
	coordd(t, "recover", old, "--config", survivor.ConfigFile)
	wantText(t, coordd(t, "inspect", survivor.DataDir), "this member will found one")
	started := time.Now()
	e.Start()

	fresh := open(t, except(e.Members, survivor)[0].Addr)
	ensemble.Eventually(t, "the old holder's lock is released", func() bool { return !exists(fresh, "/lock") })
	if held := time.Since(started); held < timeout {
		t.Errorf("the old holder's lock lasted %v, less than its timeout", held)
	}
	got := fresh.tree()
	delete(got, "/")
	wantTree(t, got, want)
	if next := fresh.do(create("/lock", "", wire.ModeEphemeral)).Zxid; next < token+1_000_000 {
		t.Errorf("the zxid went only from %v to %v", token, next)
	}
	if after := coordd(t, "inspect", old); after != before {
		t.Errorf("the old directory was\n%s\nand is\n%s", before, after)
	}
	survivor.Kill()
	cluster := regexp.MustCompile(`cluster +\w+`)
	if was, is := cluster.FindString(before), cluster.FindString(coordd(t, "inspect", survivor.DataDir)); was == is || is == "" {
		t.Errorf("%q has become %q", was, is)
	}
}

func TestChoosingAmongSurvivorsAndServingAlone(t *testing.T) {
	t.Parallel()
	e := ensemble.Coordd(t, 5, ensemble.Unstarted())
	logDirs := map[*ensemble.Member]string{}
	for _, m := range e.Members {
		logDirs[m] = t.TempDir()
		m.Env = []string{"COORDD_SET=dataLogDir=" + logDirs[m]}
	}
	e.Start()
	behind, ahead := e.Followers()[0], e.Followers()[1]
	behind.Stop()
	s := open(t, ahead.Addr)
	s.do(create("/late", "data", wire.ModePersistent))
	want := s.tree()
	e.Kill()

	position := func(m *ensemble.Member) []int {
		at := make([]int, 2)
		_, err := fmt.Sscanf(regexp.MustCompile(`term \d+, index \d+`).FindString(coordd(t, "inspect", m.DataDir, "--log-dir", logDirs[m])),
			"term %d, index %d", &at[0], &at[1])
		must(t, err)
		return at
	}
	if earlier, later := position(behind), position(ahead); slices.Compare(earlier, later) >= 0 {
		t.Errorf("the member that missed a write is at %v, and the one that has it at %v", earlier, later)
	}

	old := ahead.DataDir + ".old"
	must(t, os.Rename(ahead.DataDir, old))
	ahead.Wipe()
	ahead.Env = nil
	configure(t, ahead, ahead)
	refused(t, "name that with --old-log-dir", "recover", old, "--config", ahead.ConfigFile)
	coordd(t, "recover", old, "--old-log-dir", logDirs[ahead], "--config", ahead.ConfigFile)
	ahead.Start()
	ahead.WaitServing()
	wantTree(t, open(t, ahead.Addr).tree(), want)

	// The lost members are replaced afterwards.
	configure(t, behind, ahead, behind)
	behind.Wipe()
	behind.Env = nil
	behind.Start()
	behind.WaitLog(`(?s)listening for clients.*listening for clients`)
	member(t, ahead, "add", line(ahead))
	member(t, ahead, "add", line(behind))
	wantTree(t, open(t, behind.Addr).tree(), want)
}
