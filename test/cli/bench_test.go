//go:build linux || darwin

package cli_test

import (
	"slices"
	"syscall"
	"testing"

	"github.com/coordd/coordd/client"
)

const lightBench = "exec coordd bench --sessions 3 --in-flight 4 --warm-up 0 "

// benchNode waits for the node of a run's first session.
func (s *scene) benchNode() (path string) {
	s.until("the run has begun", func() bool {
		names, _ := s.client.Children(s.Context(), "/")
		path = "/" + append(names, "")[0] + "/0"
		exists, _ := s.client.Exists(s.Context(), path)
		return exists
	})
	return path
}

func (s *scene) wantEmptyTree() {
	if names, err := s.client.Children(s.Context(), "/", client.Linearizable); !slices.Equal(names, []string{"zookeeper"}) {
		s.Errorf("the root has %q, %v", names, err)
	}
}

func TestBench(t *testing.T) {
	meddle := func(workload string) func(*scene) {
		return func(s *scene) {
			p := s.start(lightBench + "--duration 1m " + workload)
			_, err := s.client.Set(s.Context(), s.benchNode(), nil, client.AnyVersion)
			must(s, err)
			p.wantExit(1)
			p.expect("wrong reply")
			s.wantEmptyTree()
		}
	}
	sideBySide(t, map[string]func(*scene){
		"every workload runs and cleans up": func(s *scene) {
			p := s.startOnTerminal(lightBench + "all --duration 50ms --server $COORDD_SERVER,$COORDD_SERVER")
			p.expect("OPS/S", "write", "read", "mixed", "lone", "create", "lock", "watch   ")
			p.wantExit(0)
			p = s.start(lightBench + "create --nodes 123 --duration 1m --json")
			p.wantExit(0)
			p.expect(`"operations":123,`)
			s.wantEmptyTree()
		},
		"an interrupt cleans up": func(s *scene) {
			p := s.start(lightBench + "--duration 1m write")
			s.benchNode()
			p.signal(syscall.SIGINT)
			p.expect("interrupted")
			s.wantEmptyTree()
		},
		"a wrong read is noticed":  meddle("read"),
		"a wrong write is noticed": meddle("write"),
	})
}
