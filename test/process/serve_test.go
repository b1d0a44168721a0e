package process_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/ensemble/zktest"
)

// startLone starts a server on a port of the kernel's choice, and returns the
// address that it logs.
func startLone(t *testing.T, dataDir string) (*ensemble.Process, string) {
	t.Helper()
	p := serve(t, "server", "--listen", "127.0.0.1:0", "--data-dir", dataDir)
	p.Start()
	return p, p.WaitLog(`\baddress=(127\.0\.0\.1:\d+)\s`)[1]
}

func TestLoneServerKeepsDataAcrossSIGTERM(t *testing.T) {
	dataDir := filepath.Join(t.TempDir(), "not", "there", "yet")
	first, addr := startLone(t, dataDir)
	c := zktest.Connect(t, addr)
	c.MustCreate("/kept", "value", zk.FlagPersistent)
	_, before := c.MustGet("/kept")
	if mode := ensemble.ModeOf(addr); mode != ensemble.Standalone {
		t.Errorf("mode = %q, want standalone", mode)
	}
	if code := first.Stop(); code != 0 {
		t.Errorf("exit code after SIGTERM = %d, want 0", code)
	}

	_, addr = startLone(t, dataDir)
	if data, after := zktest.Connect(t, addr).MustGet("/kept"); data != "value" || *after != *before {
		t.Errorf("after a restart /kept = %q, %+v; want \"value\", %+v", data, after, before)
	}
}

func TestRollingRestartKeepsSession(t *testing.T) {
	e := ensemble.Coordd(t, 3)
	c := zktest.Connect(t, e.Addrs()...)
	id := c.SessionID()
	c.MustCreate("/alive", "", zk.FlagEphemeral)

	for _, m := range e.Members {
		if code := m.Stop(); code != 0 {
			t.Errorf("member %d: exit code after SIGTERM = %d, want 0", m.ID, code)
		}
		e.Start()
		c.WaitConnected()
	}
	wantSession(t, c, id, "/alive")
}

func TestEnsembleWithoutConfigFile(t *testing.T) {
	type settings struct {
		id, listen, dataDir string
		members             []string
	}
	ways := map[string]func(*testing.T, settings) *ensemble.Process{
		"flags": func(t *testing.T, s settings) *ensemble.Process {
			flags := []string{"--id", s.id, "--listen", s.listen, "--data-dir", s.dataDir}
			for _, m := range s.members {
				flags = append(flags, "--member", m)
			}
			return serve(t, "member "+s.id, flags...)
		},
		"environment": func(t *testing.T, s settings) *ensemble.Process {
			p := serve(t, "member "+s.id)
			p.Env = []string{
				"COORDD_ID=" + s.id,
				"COORDD_LISTEN=" + s.listen,
				"COORDD_DATA_DIR=" + s.dataDir,
				"COORDD_MEMBERS=" + strings.Join(s.members, ","),
				"COORDD_CLUSTER_SECRET=" + clusterSecret,
			}
			return p
		},
	}
	for name, prepare := range ways {
		t.Run(name, func(t *testing.T) {
			var peers []string
			for id := 1; id <= 3; id++ {
				peers = append(peers, fmt.Sprintf("%d=%s", id, ensemble.ReserveAddr(t)))
			}
			var members []*ensemble.Member
			for id := 1; id <= 3; id++ {
				m := &ensemble.Member{ID: id, Addr: ensemble.ReserveAddr(t), DataDir: t.TempDir()}
				m.Process = prepare(t, settings{strconv.Itoa(id), m.Addr, m.DataDir, peers})
				m.Start()
				members = append(members, m)
			}

			write(t, members[0], "/shared")
			wantWritten(t, members, "/shared")
			if !slices.ContainsFunc(members, func(m *ensemble.Member) bool { return m.Mode() == ensemble.Follower }) {
				t.Error("no member says that it follows")
			}
			for _, m := range members {
				if stored, _ := os.ReadDir(m.DataDir); len(stored) == 0 {
					t.Errorf("member %d stored nothing in its data directory", m.ID)
				}
				if strings.Contains(m.Log(), clusterSecret) {
					t.Errorf("member %d logged the cluster secret", m.ID)
				}
			}
		})
	}
}

const clusterSecret = "a secret for this test only"
