//go:build external

package clients_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/ensemble/zktest"
)

func TestZkCliQuotas(t *testing.T) {
	s := startShell(t, "operator", start(t, 1, ensemble.Config("enforceQuota=true")).Addrs())
	s.run("create /p abc", `Created /p`)
	s.run("setquota -N 2 /p\nlistquota /p", `countHardLimit=2\n.*count=1,bytes=3\n`)
	s.run("create /p/a de", `Created /p/a`)
	s.run("create /p/b", `Quota has exceeded`)
	s.run("listquota /p", `count=2,bytes=5\n`)
	s.run("delquota /p\ncreate /p/b", `Created /p/b`)
	s.quit()
}

func TestZkServerStatus(t *testing.T) {
	e := start(t, 1)
	out, err := exec.Command(ensemble.Require(t, "/usr/share/zookeeper/bin/zkServer.sh"), "status", e.Leader().ConfigFile).CombinedOutput()
	if err != nil || !strings.Contains(string(out), "Mode: standalone") {
		t.Errorf("zkServer.sh status: %v\n%s", err, out)
	}
}

// Its screen needs a terminal, so this has it parse, and prints what it would show.
func TestZktop(t *testing.T) {
	const script = `
import sys, zktop
for address in sys.argv[1:]:
    s = zktop.ZKServer(address, 0)
    print(s.mode, s.version[:3], s.node_count, int(s.zxid, 16) > 0, s.outstanding, float(s.avg_latency) >= 0,
          {(c.host, c.queued) for c in s.sessions if int(c.recved) > 1 and int(c.sent) > 1})
`
	e := start(t, 2)
	members := []*ensemble.Member{e.Leader(), e.Followers()[0]}
	for _, m := range members {
		zktest.Connect(t, m.Addr).MustSync()
	}
	out, err := exec.Command(ensemble.Require(t, "/usr/bin/python3"), "-c", script, members[0].Addr, members[1].Addr).CombinedOutput()
	const rest = " 3.9 5 True 0 True {('127.0.0.1', '0')}\n"
	if err != nil || string(out) != "leader"+rest+"follower"+rest {
		t.Errorf("zktop: %v\n%s", err, out)
	}
}

func TestKazooInReadOnlyMode(t *testing.T) {
	const script = `
import sys
from kazoo.client import KazooClient
from kazoo.exceptions import NotReadOnlyCallError
client = KazooClient(sys.argv[1], read_only=True)
client.start(30)
assert client.client_state == "CONNECTED_RO", client.client_state
assert "zookeeper" in client.get_children("/")
try:
    client.create("/n")
except NotReadOnlyCallError:
    print("refused", flush=True)
sys.stdin.readline()
while client.client_state != "CONNECTED":
    client.handler.sleep_func(0.05)
client.retry(client.ensure_path, "/n")
print("written", flush=True)
`
	e := start(t, 2, ensemble.Config("readonlymode.enabled=true", "localSessionsEnabled=true"), ensemble.JVMFlags("-Dreadonlymode.enabled=true"))
	survivor, lost := e.Members[0], e.Members[1]
	lost.Kill()
	ensemble.Eventually(t, "the member is read-only", func() bool {
		reply, _ := ensemble.FourLetterWord(survivor.Addr, "isro")
		return reply == "ro"
	})
	kazoo, stdin := startInteractive(t, "kazoo", ensemble.Require(t, "/usr/bin/python3"), "-c", script, survivor.Addr)
	kazoo.WaitLog(`(?m)^refused$`)
	lost.Start()
	_, err := stdin.Write([]byte("\n"))
	must(t, err)
	kazoo.WaitLog(`(?m)^written$`)
	if code := kazoo.Wait(); code != 0 {
		t.Errorf("kazoo exited with status %d", code)
	}
}
