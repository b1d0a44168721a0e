//go:build linux || darwin

package cli_test

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/coordd/coordd/recipes"
	"github.com/coordd/coordd/test/ensemble"
)

// stubborn is a command that outlives SIGTERM, as do its child, an orphan, and on
// Linux one that has left the session. It ends once there is a file "finish".
const stubborn = `
trap '' TERM
sleep 60 & echo $! >> pids
(sleep 60 & echo $! >> pids)
if [ "$(uname)" = Linux ]; then (setsid sleep 60 & echo $! >> pids); fi
trap 'echo warned > warned' TERM
echo $$ >> pids
echo $PPID > guard
echo $COORDD_FENCING_TOKEN > first
for i in $(seq 600); do [ -e finish ] && exit 7; sleep 0.1; done
`

// survivors fails if any of those is alive.
const survivors = `
echo $COORDD_FENCING_TOKEN > second
for pid in $(cat pids); do
	if kill -0 $pid 2>/dev/null; then echo $pid is alive; exit 1; fi
done
`

func (s *scene) number(file string) int {
	n, err := strconv.Atoi(strings.TrimSpace(s.read(file)))
	must(s, err)
	return n
}

func (s *scene) untilContenders(n int) (line []recipes.Contender) {
	s.Helper()
	s.until("the line has its length", func() bool {
		line, _ = recipes.Contenders(s.Context(), s.client, "/lock")
		return len(line) == n
	})
	return line
}

func (s *scene) startStubborn(verb string) *process {
	s.write("stubborn", stubborn)
	s.write("survivors", survivors)
	holder := s.start("exec coordd " + verb + " /lock --session-timeout 4s -- sh stubborn")
	s.untilWritten("first")
	return holder
}

// handOver checks that after a fault, the next holder finds nothing of the first.
func (s *scene) handOver(verb string, fault func(holder *process)) *process {
	holder := s.startStubborn(verb)
	next := s.start("exec coordd lock /lock -- sh survivors")
	s.untilContenders(2)
	fault(holder)
	next.wantExit(0)
	if s.number("second") <= s.number("first") {
		s.Errorf("the token %d followed %d", s.number("second"), s.number("first"))
	}
	return holder
}

func TestHoldersNeverOverlap(t *testing.T) {
	sideBySide(t, map[string]func(*scene){
		"children outlive the command": func(s *scene) {
			s.handOver("lock --kill-after 300ms", func(*process) { s.write("finish", "") }).wantExit(7)
		},
		"the holder is killed": func(s *scene) {
			s.handOver("lock --kill-after 1h", func(holder *process) { holder.signal(syscall.SIGKILL) })
			s.untilWritten("warned")
		},
		"a leader's whole group is killed": func(s *scene) {
			s.handOver("elect", func(holder *process) { must(s, syscall.Kill(-holder.Process.Pid, syscall.SIGKILL)) })
		},
		"the holder is stopped": func(s *scene) {
			holder := s.handOver("lock", func(holder *process) { holder.signal(syscall.SIGSTOP) })
			holder.signal(syscall.SIGCONT)
			holder.wantExit(123)
		},
		"the holder is cut off": func(s *scene) {
			proxy := ensemble.NewProxy(s, s.server.Addr(0))
			holder := s.handOver("lock --server "+proxy.Addr, func(*process) { s.Cleanup(proxy.Hold(ensemble.Outward)) })
			holder.wantExit(123)
			holder.expect(`lost the lock "/lock", so the command was stopped`)
		},
		"the holder hears nothing, and its session survives": func(s *scene) {
			proxy := ensemble.NewProxy(s, s.server.Addr(0))
			s.handOver("lock --server "+proxy.Addr, func(*process) { s.Cleanup(proxy.Hold(ensemble.Back)) }).wantExit(123)
		},
		"the guard is killed": func(s *scene) {
			s.handOver("lock", func(*process) { must(s, syscall.Kill(s.number("guard"), syscall.SIGKILL)) }).wantExit(125)
		},
		"the guard is stopped": func(s *scene) {
			s.handOver("lock --kill-after 0", func(*process) {
				must(s, syscall.Kill(s.number("guard"), syscall.SIGSTOP))
				s.write("finish", "")
			}).wantExit(7)
		},
		// That passes the lock on without warning, so all that can be done is to be quick.
		"the node is deleted": func(s *scene) {
			holder := s.startStubborn("lock --kill-after 1h")
			must(s, s.client.Delete(s.Context(), s.untilContenders(1)[0].Path, -1))
			holder.wantExit(123)
			holder.expect("the node was deleted")
			s.start("sh survivors").wantExit(0)
		},
		"the command outlasts a session timeout and a lost connection": func(s *scene) {
			holder := s.start("exec coordd lock /lock --session-timeout 4s -- sleep 5")
			s.server.DropConnection(s.untilContenders(1)[0].Session)
			holder.wantExit(0)
		},
	})
}

func TestLockAndSignals(t *testing.T) {
	sideBySide(t, map[string]func(*scene){
		"they reach the command, however many": func(s *scene) {
			s.write("traps", `for s in INT TERM HUP; do trap "echo got $s" $s; done; trap 'exit 9' USR1; echo ready; while :; do sleep 0.05; done`)
			holder := s.start("exec coordd lock /lock -- sh traps")
			holder.expect("ready")
			for name, signal := range map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP} {
				holder.signal(signal)
				holder.expect("got " + name)
			}
			holder.signal(syscall.SIGUSR1)
			holder.wantExit(9)
		},
		"a waiter leaves the line": func(s *scene) {
			holder := s.start("exec coordd lock /lock -- sh -c 'echo ready; exec sleep 60'")
			holder.expect("ready")
			waiter := s.start("exec coordd lock /lock --session-timeout 1m -- echo ran")
			s.untilContenders(2)
			waiter.signal(syscall.SIGTERM)
			waiter.expect("interrupted")
			s.untilContenders(1)
			holder.signal(syscall.SIGTERM)
			holder.wantExit(128 + int(syscall.SIGTERM))
		},
	})
}
