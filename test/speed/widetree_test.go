//go:build external

package speed_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/bench"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/znode"
)

// The rows of BenchmarkWide that read and change the tree.

func load(title, workload string) func(*target) []figure {
	return func(t *target) []figure { return []figure{{title, perSecond, t.bench(workload, *runFor, "/")}} }
}

func deepPaths(t *target) []figure {
	deep := t.newParent(0) + strings.Repeat("/directory", 29)
	sessions, closeAll := t.clients(1)
	defer closeAll()
	_, err := sessions[0].CreateWithParents(t.Context(), deep, nil)
	t.must(err)
	return []figure{{"90% getData, 32 levels deep", perSecond, t.bench("mixed", *runFor, deep)}}
}

func protectedNodes(t *target) []figure {
	var acl []znode.ACL
	for n := range 16 {
		acl = append(acl, znode.ACL{Perms: znode.PermAll, Identity: znode.Digest(fmt.Sprint("user", n, ":password"))})
	}
	rate := t.bench("mixed", *runFor, "/", client.WithDigest("user15", "password"), client.WithDefaultACL(acl...))
	return []figure{{"90% getData, with an ACL of 16 users", perSecond, rate}}
}

func multis(t *target) []figure {
	const workers, inFlight = 30, 8
	parent := t.newParent(workers)
	sessions, closeAll := t.clients(workers)
	defer closeAll()
	versions := make([]int32, workers)
	rate := t.rate(workers, inFlight, func(n int) (err error) {
		own := item(parent, n)
		var checks [inFlight]func() error
		for i := range checks {
			var txn client.Txn
			var stat *client.Stat
			txn.Check(own, versions[n])
			for _, child := range []string{own + "/a", own + "/b", own + "/c"} {
				txn.Create(child, smallValue)
				stat = txn.Set(own, smallValue, client.AnyVersion)
				txn.Delete(child, 0)
				versions[n]++
			}
			future, version := sessions[n].CommitAsync(t.Context(), &txn), versions[n]
			checks[i] = func() error {
				_, err := future.Wait()
				return verdict(err, stat.Version == version, "a multi left another version")
			}
		}
		for _, check := range checks {
			err = errors.Join(err, check())
		}
		return err
	})
	return []figure{{"multi of 10 steps, 30 sessions with 8 in flight", perSecond, rate}}
}

// verdict returns err, or else an error with the complaint unless the reply was right.
func verdict(err error, right bool, complaint string) error {
	if err == nil && !right {
		return fmt.Errorf("%w: %s", bench.ErrWrongReply, complaint)
	}
	return err
}

// listing decodes each session's first list, and compares the others' bytes with it.
func listing(children, workers, inFlight int) func(*target) []figure {
	const replyHeaderBytes = 16
	return func(t *target) []figure {
		parent, names := t.newParent(children), make([]string, children)
		for n := range names {
			_, names[n], _ = znode.Split(item(parent, n))
		}
		conns, closeAll := t.conns(workers)
		defer closeAll()
		request, lists := wire.Request{Op: wire.Op{Opcode: wire.OpGetChildren, Path: parent}}, make([][]byte, workers)
		t.together(workers, func(n int) error {
			return conns[n].Repeat(request, 1, func(frame []byte) error {
				var reply wire.Reply
				err := reply.Decode(frame, request.Opcode)
				lists[n] = bytes.Clone(frame[min(len(frame), replyHeaderBytes):])
				slices.Sort(reply.Names)
				return verdict(err, slices.Equal(reply.Names, names), "those are not the children")
			})
		})
		rate := t.rate(workers, inFlight, func(n int) error {
			return conns[n].Repeat(request, inFlight, func(frame []byte) error {
				return verdict(nil, len(frame) == replyHeaderBytes+len(lists[n]) && bytes.HasSuffix(frame, lists[n]), "the list changed")
			})
		})
		return []figure{{english.Sprintf("getChildren of %d, %d sessions with %d in flight", children, workers, inFlight), perSecond, rate}}
	}
}

// largeValues writes in bursts. ZooKeeper keeps its last 500 transactions, and
// that many large ones would exhaust its heap, so small ones follow each burst.
func largeValues(t *target) []figure {
	const workers, burst, bursts = 6, 20, 3
	parent, value, version := t.newParent(workers), make([]byte, 512<<10), int32(0)
	rand.Read(value)
	sessions, closeAll := t.clients(workers)
	defer closeAll()
	conns, closeConns := t.conns(1)
	defer closeConns()
	var writing time.Duration
	for range bursts {
		writing += t.together(workers, func(n int) (err error) {
			for i := int32(1); i <= burst && err == nil; i++ {
				stat, failure := sessions[n].Set(t.Context(), item(parent, n), value, client.AnyVersion)
				err = verdict(failure, stat.Version == version+i && int(stat.DataLength) == len(value), "a set left another version or size")
			}
			return err
		})
		version += burst
		t.must(pipeline(conns[0], 600, func(int) wire.Op { return setOp(parent) }, func(int, *wire.Reply) bool { return true }))
	}
	reads := t.rate(workers, 1, func(n int) error {
		node, err := sessions[n].Get(t.Context(), item(parent, n))
		return verdict(err, bytes.Equal(node.Data, value), "the data is not what was set")
	})
	t.must(sessions[0].DeleteTree(t.Context(), parent))
	return []figure{
		{"setData of 512 KiB, 6 sessions, in bursts of 120", perSecond, workers * burst * bursts / writing.Seconds()},
		{"getData of 512 KiB, 6 sessions", perSecond, reads},
	}
}

func hugeQueue(t *target) []figure {
	const workers = 25
	parent, each := t.newParent(0), t.scaled(8000)
	conns, closeAll := t.conns(workers)
	defer closeAll()
	paths := make([][]string, workers)
	creating := t.together(workers, func(n int) error {
		create := createOp(parent+"/item-", wire.ModeSequential)
		return pipeline(conns[n], each, func(int) wire.Op { return create }, func(i int, reply *wire.Reply) bool {
			paths[n] = append(paths[n], reply.Path)
			return i == 0 || reply.Path > paths[n][i-1]
		})
	})
	deleting := t.together(workers, func(n int) error {
		remove := func(i int) wire.Op { return wire.Op{Opcode: wire.OpDelete, Path: paths[n][i]} }
		return pipeline(conns[n], each, remove, func(int, *wire.Reply) bool { return true })
	})
	t.must(call(conns[0], wire.Op{Opcode: wire.OpDelete, Path: parent})) // It is empty again.
	total := float64(workers * each)
	return []figure{
		{"Creating 200,000 sequential children of one node", perSecond, total / creating.Seconds()},
		{"Deleting them, oldest first", perSecond, total / deleting.Seconds()},
	}
}

func subtreeCommands(t *target) []figure {
	const leaves = 99
	parents := make([]string, t.scaled(1000))
	root := t.newParent(len(parents))
	for n := range parents {
		parents[n] = item(root, n)
	}
	t.populate(leaves, parents...)
	binary, follower := ensemble.CoorddBinary(t), t.members.Followers()[0].Addr
	timed := func(args ...string) (seconds float64, output []byte) {
		began := time.Now()
		output, err := exec.Command(binary, append(args, root, "--server", follower)...).CombinedOutput()
		if err != nil {
			t.Fatalf("coordd %s: %v\n%s", args[0], err, output[max(0, len(output)-1000):])
		}
		return time.Since(began).Seconds(), output
	}
	drawing, output := timed("tree")
	t.must(verdict(nil, bytes.Count(output, []byte("\n")) == 1+len(parents)*(1+leaves), "the drawing has too few or too many lines"))
	removing, _ := timed("rm", "-r")
	sessions, closeAll := t.clients(1)
	defer closeAll()
	exists, err := sessions[0].Exists(t.Context(), root)
	t.must(verdict(err, !exists, "the subtree is still there"))
	return []figure{{"`coordd tree` of 100,000 znodes", " s", drawing}, {"`coordd rm -r` of them", " s", removing}}
}
