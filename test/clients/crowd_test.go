//go:build external

package clients_test

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/znode"
)

// The server is a process of its own, so that each side has its own descriptors.
func TestTenThousandSockets(t *testing.T) {
	const count = 10_000
	addr := ensemble.Coordd(t, 1, ensemble.Config("maxSessionTimeout=600000")).Leader().Addr
	metric := func(key string) int {
		reply, err := ensemble.FourLetterWord(addr, "mntr")
		must(t, err)
		value, err := strconv.Atoi(regexp.MustCompile(`\nzk_` + key + `\t(\d+)`).FindStringSubmatch(reply)[1])
		must(t, err)
		return value
	}
	if limit := metric("max_file_descriptor_count"); limit < count+500 {
		t.Fatalf("a process may open only %d files; raise `ulimit -Hn`", limit)
	}
	files, goroutines := metric("open_file_descriptor_count"), metric("coordd_goroutines")

	conns := make([]*wiretest.Conn, count)
	forEach := func(do func(i int) error) {
		var all errgroup.Group
		all.SetLimit(100)
		for i := range conns {
			all.Go(func() error { return do(i) })
		}
		must(t, all.Wait())
	}
	forEach(func(i int) (err error) {
		if conns[i], err = wiretest.Open(addr, 10*time.Minute); err == nil {
			_, err = conns[i].Call(wire.Request{Op: wire.Op{Opcode: wire.OpExists, Path: "/go", Watch: true}})
		}
		return err
	})
	if open, watches, heap := metric("num_alive_connections"), metric("watch_count"), metric("coordd_heap_bytes"); open < count || watches != count || heap > count*16<<10 {
		t.Errorf("%d connections with %d watches take %d bytes", open, watches, heap)
	}
	_, err := conns[0].Call(wire.Request{Op: wire.Op{Opcode: wire.OpCreate, Path: "/go", ACL: znode.OpenACL()}})
	must(t, err)
	forEach(func(i int) error {
		defer conns[i].Close()
		if _, err := conns[i].Call(wire.Request{Op: wire.Op{Opcode: wire.OpAddWatch, Path: "/go"}}); err != nil || len(conns[i].Events) != 1 {
			return fmt.Errorf("connection %d has the events %v, and error %w", i, conns[i].Events, err)
		}
		return nil
	})
	ensemble.Eventually(t, "nothing is left behind", func() bool {
		return metric("watch_count") == 0 && metric("open_file_descriptor_count") <= files+5 && metric("coordd_goroutines") <= goroutines+5
	})
}
