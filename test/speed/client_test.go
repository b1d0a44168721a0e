//go:build external

package speed_test

import (
	"fmt"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/test/ensemble"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkClients counts the operations per second of the client's own CPU time,
// for goroutines that share a session with one coordd.
func BenchmarkClients(b *testing.B) {
	address, ctx, value := ensemble.Coordd(b, 1).Addrs()[0], b.Context(), make([]byte, 100)
	ours, err := client.Connect(ctx, address)
	if err == nil {
		defer ours.Close()
		_, err = ours.Create(ctx, "/n", value)
	}
	if err != nil {
		b.Fatal(err)
	}
	theirs, _, err := zk.Connect([]string{address}, client.DefaultSessionTimeout, zk.WithLogInfo(false))
	if err != nil {
		b.Fatal(err)
	}
	defer theirs.Close()

	for _, goroutines := range []int{1, 64} {
		for _, op := range []struct {
			name string
			call func() error
		}{
			{"get/coordd", func() error { _, err := ours.Get(ctx, "/n"); return err }},
			{"get/go-zookeeper", func() error { _, _, err := theirs.Get("/n"); return err }},
			{"set/coordd", func() error { _, err := ours.Set(ctx, "/n", value, -1); return err }},
			{"set/go-zookeeper", func() error { _, err := theirs.Set("/n", value, -1); return err }},
		} {
			b.Run(fmt.Sprint(goroutines, "/", op.name), func(b *testing.B) {
				each, before := b.N/goroutines+1, cpuTime(b)
				var callers sync.WaitGroup
				for range goroutines {
					callers.Go(func() {
						for range each {
							if err := op.call(); err != nil {
								b.Error(err)
								return
							}
						}
					})
				}
				callers.Wait()
				b.ReportMetric(float64(each*goroutines)/(cpuTime(b)-before).Seconds(), "op/cpu-s")
			})
		}
	}
}
