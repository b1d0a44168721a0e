//go:build external

package clients_test

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
)

func TestZkCli(t *testing.T) {
	f := newFailover(t)
	roaming, pinned := startShell(t, "roaming", f.roamingAddrs()), startShell(t, "pinned", f.pinnedAddrs())
	shells := []*shell{roaming, pinned}

	exerciseShell(roaming, pinned, "/before")
	for _, s := range shells {
		s.run("create -e /"+s.name, `Created /`+s.name)
		s.run("get -w /before", `(?m)^v1$`)
	}

	f.killLeader()

	for _, s := range shells {
		s.waitConnected()
	}
	pinned.run("set -s /before v2", `dataVersion = 2`)
	for _, s := range shells {
		s.WaitLog(`type:NodeDataChanged path:/before\b`)
		// This lists only what the shell's present session owns.
		s.run("getEphemerals /", `\[/`+s.name+`\]`)
	}
	exerciseShell(pinned, roaming, "/after")
	f.checkDisconnects(roaming.disconnects(), pinned.disconnects())

	pinned.run("stat -w /roaming", `ephemeralOwner = 0x[1-9a-f]`)
	roaming.quit()
	pinned.WaitLog(`type:NodeDeleted path:/roaming`)
	pinned.quit()
}

// exerciseShell has one shell write under root and another check the results.
// It leaves root with the data "v1" at version 1.
func exerciseShell(writer, reader *shell, root string) {
	writer.run("create "+root+" v0", `Created `+root)
	writer.run("create -s "+root+"/job-", `Created `+root+`/job-0000000000`)
	writer.run("create "+root+"/job-0000000000/step x world:anyone:r", `Created `)
	writer.run("set -s -v 0 "+root+" v1", `dataVersion = 1`)
	writer.run("set -v 0 "+root+" stale", `version No is not valid`)
	writer.run("delete "+root, `Node not empty`)

	reader.run("sync /", `Sync is OK`)
	reader.run("get "+root, `(?m)^v1$`)
	reader.run("ls "+root, `\[job-0000000000\]`)
	reader.run("getAllChildrenNumber "+root, `(?m)^2$`)
	reader.run("getAcl "+root+"/job-0000000000/step", `'world,'anyone\n: r\n`)
	reader.run("set "+root+"/job-0000000000/step y", `Insufficient permission`)
	reader.run("deleteall "+root+"/job-0000000000\nls "+root, `(?m)^\[\]$`)
}

// shell is an interactive zkCli.sh.
type shell struct {
	*ensemble.Process
	t     *testing.T
	name  string
	stdin io.Writer
}

func startShell(t *testing.T, name string, addrs []string) *shell {
	t.Helper()
	// Killing the script misses the JVM under it, which ends when its input does.
	p, stdin := startInteractive(t, name+" zkCli.sh",
		ensemble.Require(t, "/usr/share/zookeeper/bin/zkCli.sh"), "-server", strings.Join(addrs, ","))
	s := &shell{Process: p, t: t, name: name, stdin: stdin}
	s.waitConnected()
	return s
}

// run types a command and waits for new output that matches the pattern.
func (s *shell) run(command, pattern string) {
	s.t.Helper()
	want, seen := regexp.MustCompile(pattern), len(s.Log())
	_, err := fmt.Fprintln(s.stdin, command)
	must(s.t, err)
	s.WaitUntil(fmt.Sprintf("answers %q with %s", command, pattern), func() bool {
		return want.MatchString(s.Log()[seen:])
	})
}

func (s *shell) waitConnected() {
	s.t.Helper()
	s.WaitUntil("is connected", func() bool {
		log := s.Log()
		return strings.LastIndex(log, "state:SyncConnected type:None") > strings.LastIndex(log, "state:Disconnected")
	})
}

func (s *shell) disconnects() int { return strings.Count(s.Log(), "state:Disconnected") }

func (s *shell) quit() {
	s.t.Helper()
	_, err := fmt.Fprintln(s.stdin, "quit")
	must(s.t, err)
	if code := s.Wait(); code != 0 {
		s.t.Errorf("%s zkCli.sh exited with status %d", s.name, code)
	}
}
