// Package process_test checks what only real coordd processes can show: flags,
// signals, files, and recovery from kill -9.
package process_test

import (
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/ensemble/zktest"
)

// frequentSnapshots makes a few megabytes of writes enough for several snapshots.
var frequentSnapshots = ensemble.Config("snapSizeLimitInKb=256")

// serve prepares "coordd serve" with those flags.
func serve(t *testing.T, name string, flags ...string) *ensemble.Process {
	t.Helper()
	return ensemble.NewProcess(t, name, append([]string{ensemble.CoorddBinary(t), "serve"}, flags...)...)
}

// write creates a node through m, in a session of its own.
func write(t *testing.T, m *ensemble.Member, path string) {
	t.Helper()
	c := zktest.Connect(t, m.Addr)
	defer c.Close()
	c.MustCreate(path, "data of "+path, zk.FlagPersistent)
}

// wantWritten checks that each member has the nodes that write made.
func wantWritten(t *testing.T, members []*ensemble.Member, paths ...string) {
	t.Helper()
	for _, m := range members {
		c := zktest.Connect(t, m.Addr)
		for _, path := range paths {
			if data, _ := c.MustGet(path); data != "data of "+path {
				t.Errorf("member %d: %s = %q", m.ID, path, data)
			}
		}
		c.Close()
	}
}

// wantNoService checks that the members neither claim to serve nor grant a
// session. Nothing signals that a thing will never happen, so it watches for
// longer than an election takes; a slow machine can only make it miss a fault.
func wantNoService(t *testing.T, members ...*ensemble.Member) {
	t.Helper()
	var clients []*zktest.Client
	for _, m := range members {
		m.WaitUntil("answers ruok", func() bool {
			reply, _ := ensemble.FourLetterWord(m.Addr, "ruok")
			return reply == "imok"
		})
		clients = append(clients, zktest.Dial(t, m.Addr))
	}
	for end := time.Now().Add(3 * time.Second); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		for i, m := range members {
			if mode, id := m.Mode(), clients[i].SessionID(); mode != ensemble.NotServing || id != 0 {
				t.Fatalf("member %d serves: mode %q, session %#x", m.ID, mode, id)
			}
		}
	}
}

// except returns the members without m.
func except(members []*ensemble.Member, m *ensemble.Member) []*ensemble.Member {
	return slices.DeleteFunc(slices.Clone(members), func(other *ensemble.Member) bool { return other == m })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
