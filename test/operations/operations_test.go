// Package operations_test carries out each procedure of docs/operations.md and
// docs/migration.md with real processes.
package operations_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/znode"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func command(t *testing.T, args ...string) *ensemble.Process {
	t.Helper()
	return commandWith(t, nil, args...)
}

func commandWith(t *testing.T, env []string, args ...string) *ensemble.Process {
	t.Helper()
	p := ensemble.NewProcess(t, "coordd "+args[0], append([]string{ensemble.CoorddBinary(t)}, args...)...)
	p.Env = append([]string{"GORACE=atexit_sleep_ms=0"}, env...) // Or each command would take a second more.
	p.Start()
	return p
}

// coordd runs a command that must succeed, and returns what it printed.
func coordd(t *testing.T, args ...string) string {
	t.Helper()
	p := command(t, args...)
	if code := p.Wait(); code != 0 {
		t.Fatalf("coordd %v: exit code %d", args, code)
	}
	return p.Log()
}

// refused runs a command that must fail and name the cause.
func refused(t *testing.T, cause string, args ...string) {
	t.Helper()
	p := command(t, args...)
	if code := p.Wait(); code != 1 {
		t.Fatalf("coordd %v: exit code %d, want 1", args, code)
	}
	wantText(t, p.Log(), cause)
}

// wantText disregards the width of white space.
func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// fingerprint sums up the names and contents of the files below dirs.
func fingerprint(t *testing.T, dirs ...string) string {
	t.Helper()
	sum := sha256.New()
	for _, dir := range dirs {
		must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if fmt.Fprintln(sum, path); err != nil || entry.IsDir() {
				return err
			}
			contents, err := os.ReadFile(path)
			sum.Write(contents)
			return err
		}))
	}
	return string(sum.Sum(nil))
}

// A session is a bare connection, which shows exactly what a server stores.
type session struct {
	*wiretest.Conn
	t *testing.T
}

func open(t *testing.T, address string) session {
	t.Helper()
	conn, err := wiretest.Open(address, 40*time.Second)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return session{conn, t}
}

// resume returns a session whose Handshake.Session is zero if s has expired.
func (s session) resume(address string, seen znode.Zxid) session {
	s.t.Helper()
	conn, err := wiretest.Dial(address, wire.ConnectRequest{LastZxidSeen: seen, Handshake: s.Handshake})
	must(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	return session{conn, s.t}
}

// all sends requests, many at a time, and returns their replies.
func (s session) all(requests []wire.Request) (replies []wire.Reply) {
	s.t.Helper()
	for chunk := range slices.Chunk(requests, 100) {
		must(s.t, s.Send(chunk...))
		for range chunk {
			reply, err := s.Receive()
			must(s.t, err)
			replies = append(replies, reply)
		}
	}
	return replies
}

// do makes a request that must succeed.
func (s session) do(op wire.Op) wire.Reply {
	s.t.Helper()
	reply := s.all([]wire.Request{{Op: op}})[0]
	if reply.Code != wire.OK {
		s.t.Fatalf("%+v: code %d", op, reply.Code)
	}
	return reply
}

func create(path, data string, mode wire.CreateMode) wire.Op {
	return wire.Op{Opcode: wire.OpCreate2, Path: path, Data: []byte(data), ACL: znode.OpenACL(), Mode: mode}
}

// tree describes every node's data, Stat and ACL, by path.
func (s session) tree() map[string]string {
	s.t.Helper()
	s.do(wire.Op{Opcode: wire.OpSync, Path: "/"})
	nodes := map[string]string{}
	for level := []string{"/"}; len(level) > 0; {
		var requests []wire.Request
		for _, path := range level {
			for _, opcode := range []wire.Opcode{wire.OpGetData, wire.OpGetACL, wire.OpGetChildren} {
				requests = append(requests, wire.Request{Op: wire.Op{Opcode: opcode, Path: path}})
			}
		}
		var next []string
		for i, replies := range slices.Collect(slices.Chunk(s.all(requests), 3)) {
			data := replies[0]
			nodes[level[i]] = fmt.Sprintf("%d %q null=%t %+v %v", data.Code, data.Data, data.Data == nil, data.Stat, replies[1].ACL)
			for _, name := range replies[2].Names {
				next = append(next, path.Join(level[i], name))
			}
		}
		level = next
	}
	delete(nodes, "/zookeeper/config") // It describes the servers.
	return nodes
}

func wantTree(t *testing.T, got, want map[string]string) {
	t.Helper()
	for path := range want {
		if got[path] != want[path] {
			t.Fatalf("%s is\n%s, want\n%s", path, got[path], want[path])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d nodes, want %d", len(got), len(want))
	}
}
