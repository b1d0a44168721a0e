//go:build linux || darwin

package cli_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/test/ensemble"
)

// contents returns the data under root by relative path. Nil differs from empty.
func (s *scene) contents(root string) map[string][]byte {
	nodes := map[string][]byte{}
	for node, err := range s.client.Walk(s.Context(), root, client.WalkOptions{}) {
		must(s, err)
		nodes[strings.TrimPrefix(node.Path, root)] = node.Data
	}
	return nodes
}

func exportOf(nodes ...string) string {
	return `{"format":"coordd export 1","nodes":[{"path":"/a"},` + strings.Join(nodes, ",") + "]}"
}

func TestLoad(t *testing.T) {
	sideBySide(t, map[string]func(*scene){
		"a random tree survives":   randomTreeSurvives,
		"bad input writes nothing": badInputWritesNothing,
		"an interrupt undoes it": func(s *scene) {
			s.disturbLoad(func(p *process, _ *ensemble.Proxy) { p.signal(syscall.SIGINT) })
		},
		"a lost connection undoes it": func(s *scene) {
			s.disturbLoad(func(_ *process, proxy *ensemble.Proxy) { proxy.Drop() }).wantExit(6)
		},
	})
}

func randomTreeSurvives(s *scene) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(length int, pieces ...string) (text string) {
		for range random.IntN(length) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	s.create("/from", "")
	paths := []string{"/from"}
	var last *client.Future[client.Node]
	for i := range 1000 {
		path := fmt.Sprint(paths[random.IntN(len(paths))], "/", text(4, `"`, `\`, " ", ".", "é", "\u202e", "\u2028", "<"), i)
		data := []byte(text(6, "a", "\x00", "\xff", "\r\n", `\u`, `"`, "\ufffd", "\ufeff", "\u009b", "😀"))
		if i%10 == 0 {
			data = nil
		}
		paths, last = append(paths, path), s.client.CreateAsync(s.Context(), path, data)
	}
	_, err := last.Wait()
	must(s, err)
	s.start("coordd export /from | coordd load - /to").wantExit(0)
	must(s, s.client.Sync(s.Context()))
	if from, to := s.contents("/from"), s.contents("/to"); len(from) != len(paths) || !reflect.DeepEqual(from, to) {
		s.Errorf("of %d nodes, %d were made and %d loaded, or some differ", len(paths), len(from), len(to))
	}
}

func badInputWritesNothing(s *scene) {
	good := exportOf(`{"path":"/a/b"}`)
	for want, file := range map[string]string{
		"cut short before":           "",
		`cut short after node 2`:     good[:len(good)-1],
		"more after the end":         good + good,
		"not the JSON of an export":  "[" + good + "]",
		`"coordd export 2"`:          strings.Replace(good, "export 1", "export 2", 1),
		"no nodes":                   `{"format":"coordd export 1"}`,
		`unknown field "date"`:       exportOf(`{"path":"/a/b","date":"x"}`),
		"not UTF-8":                  exportOf(`{"path":"/a/b","data":"caf` + "\xe9" + `"}`),
		"neither a string nor null":  exportOf(`{"path":"/a/b","data":5}`),
		"illegal base64":             exportOf(`{"path":"/a/b","data_base64":"!"}`),
		"both":                       exportOf(`{"path":"/a/b","data":"","data_base64":""}`),
		"not a valid path":           exportOf(`{"path":"/a/../b"}`),
		"twice":                      exportOf(`{"path":"/a/b"}`, `{"path":"/a/b"}`),
		`"/b" does not come after`:   exportOf(`{"path":"/b"}`),
		"below an ephemeral":         exportOf(`{"path":"/a/b","ephemeral":true}`, `{"path":"/a/b/c"}`),
		"name an identity in full":   exportOf(`{"path":"/a/b","acl":["auth::r"]}`),
		`"acl" is empty`:             exportOf(`{"path":"/a/b","acl":[]}`),
		"1048576 bytes of data, and": exportOf(`{"path":"/a/b","data":"` + strings.Repeat("x", 1<<20) + `"}`),
	} {
		s.write("file", file)
		p := s.start("coordd load file")
		p.wantExit(1)
		p.expect(want, "Nothing was changed")
	}
	if root, err := s.client.Stat(s.Context(), "/", client.Linearizable); err != nil || root.Pzxid != 0 {
		s.Errorf("the root is %+v, %v", root, err)
	}
}

// disturbLoad checks that nothing is left of a load that is disturbed midway.
func (s *scene) disturbLoad(disturb func(*process, *ensemble.Proxy)) *process {
	nodes := []string{`{"path":"/a/sealed","acl":["world:anyone:r"]}`}
	for i := range 20000 {
		nodes = append(nodes, fmt.Sprintf(`{"path":"/a/sealed/%d"}`, i))
	}
	s.write("file", exportOf(nodes...))
	proxy := ensemble.NewProxy(s, s.server.Addr(0))
	restore := proxy.Slow(20 * time.Millisecond)
	p := s.start("exec coordd load file --server " + proxy.Addr)
	s.until("the load has begun", func() bool {
		begun, _ := s.client.Exists(s.Context(), "/a/sealed/200")
		return begun
	})
	disturb(p, proxy)
	restore()
	p.expect("The load was undone")
	if left, err := s.client.Exists(s.Context(), "/a", client.Linearizable); left || err != nil {
		s.Errorf("/a is left: %v, %v", left, err)
	}
	return p
}
