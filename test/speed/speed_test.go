//go:build external

// Package speed_test measures coordd beside ZooKeeper: three processes of each
// in turn, on the same disk, under the same load.
package speed_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/znode"
)

var warmUp = flag.Duration("warm-up", 20*time.Second, "how long to load each ensemble before measuring")

// A load is sessions, spread over the members, that each work on their own node.
type load struct {
	name               string
	sessions, inFlight int
	valueBytes         int
	// One request in writeEvery is a setData, and the rest getData. Zero is none.
	writeEvery int
}

var loads = []load{
	{"pipelined-writes", 30, 64, 100, 1},
	{"pipelined-1KiB-writes", 30, 64, 1024, 1},
	{"blocking-writes", 120, 1, 100, 1},
	{"pipelined-reads", 30, 64, 100, 0},
	{"blocking-reads", 120, 1, 100, 0},
	// Sustained writes of 512 KiB exhaust ZooKeeper's default heap.
	{"128KiB-reads", 6, 4, 128 << 10, 0},
	{"128KiB-writes", 6, 4, 128 << 10, 1},
	{"pipelined-90%-reads", 30, 64, 100, 10},
}

func BenchmarkZooKeeper(b *testing.B) {
	measure(b, ensemble.ZooKeeper(b, 3, ensemble.Config("maxClientCnxns=0")))
}

func BenchmarkCoordd(b *testing.B) { measure(b, ensemble.Coordd(b, 3)) }

func measure(b *testing.B, e *ensemble.Ensemble) {
	// The JVM needs to have compiled every path that is about to be timed.
	for _, l := range loads {
		workers := l.connect(b, e.Addrs())
		for end := time.Now().Add(*warmUp / time.Duration(len(loads))); time.Now().Before(end); {
			l.run(b, workers, 5*l.sessions*l.inFlight)
		}
		disconnect(b, workers)
	}
	leader, follower := e.Leader().Addr, e.Followers()[0].Addr
	b.Run("lone-write-at-leader", func(b *testing.B) { loneWrites(b, leader) })
	b.Run("lone-write-at-follower", func(b *testing.B) { loneWrites(b, follower) })
	for _, l := range loads {
		b.Run(l.name, func(b *testing.B) {
			workers := l.connect(b, e.Addrs())
			b.ResetTimer()
			done := l.run(b, workers, b.N)
			b.StopTimer()
			b.ReportMetric(float64(done)/b.Elapsed().Seconds(), "op/s")
			b.ReportMetric(0, "ns/op")
			disconnect(b, workers)
		})
	}
}

func loneWrites(b *testing.B, address string) {
	lone := load{sessions: 1, inFlight: 1, valueBytes: 100, writeEvery: 1}
	workers := lone.connect(b, []string{address})
	var latencies []time.Duration
	for b.Loop() {
		began := time.Now()
		if err := workers[0].work(lone, 1); err != nil {
			b.Fatal(err)
		}
		latencies = append(latencies, time.Since(began))
	}
	slices.Sort(latencies)
	b.ReportMetric(latencies[len(latencies)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(latencies[len(latencies)*99/100].Seconds()*1000, "p99-ms")
	b.ReportMetric(0, "ns/op")
	disconnect(b, workers)
}

type worker struct {
	conn           *wiretest.Conn
	read, write    wire.Request
	sent, answered int
	version        int32
}

func (l load) connect(b testing.TB, addresses []string) []*worker {
	var workers []*worker
	for i := range l.sessions {
		conn, err := wiretest.Open(addresses[i%len(addresses)], 30*time.Second)
		if err != nil {
			b.Fatal(err)
		}
		value := make([]byte, l.valueBytes)
		created, err := conn.Call(wire.Request{Op: wire.Op{
			Opcode: wire.OpCreate, Path: "/speed-", Data: value, ACL: znode.OpenACL(), Mode: wire.ModeEphemeralSequential,
		}})
		if err != nil || created.Code != wire.OK {
			b.Fatalf("create: %v, %v", created.Code, err)
		}
		workers = append(workers, &worker{
			conn:  conn,
			read:  wire.Request{Op: wire.Op{Opcode: wire.OpGetData, Path: created.Path}},
			write: wire.Request{Op: wire.Op{Opcode: wire.OpSetData, Path: created.Path, Data: value, Version: znode.AnyVersion}},
		})
	}
	return workers
}

func disconnect(b testing.TB, workers []*worker) {
	for _, w := range workers {
		_, err := w.conn.Call(wire.Request{Op: wire.Op{Opcode: wire.OpCloseSession}})
		if err := errors.Join(err, w.conn.Close()); err != nil {
			b.Fatal(err)
		}
	}
}

// run shares about that many requests among the workers, and returns how many.
func (l load) run(b testing.TB, workers []*worker, requests int) int {
	each := max(1, requests/len(workers))
	var running sync.WaitGroup
	for _, w := range workers {
		running.Go(func() {
			if err := w.work(l, each); err != nil {
				b.Error(err)
			}
		})
	}
	if running.Wait(); b.Failed() {
		b.FailNow()
	}
	return each * len(workers)
}

func (l load) isWrite(nth int) bool { return l.writeEvery > 0 && nth%l.writeEvery == 0 }

// work tops the pipeline up whenever it is half empty, and checks every reply.
func (w *worker) work(l load, requests int) error {
	var burst []wire.Request
	for end := w.sent + requests; w.answered < end; w.answered++ {
		if w.sent < end && w.sent-w.answered <= l.inFlight/2 {
			for burst = burst[:0]; w.sent < min(end, w.answered+l.inFlight); w.sent++ {
				if l.isWrite(w.sent) {
					burst = append(burst, w.write)
				} else {
					burst = append(burst, w.read)
				}
			}
			if err := w.conn.Send(burst...); err != nil {
				return err
			}
		}
		if l.isWrite(w.answered) {
			w.version++
		}
		if reply, err := w.conn.Receive(); err != nil {
			return err
		} else if reply.Code != wire.OK || reply.Stat.Version != w.version {
			return fmt.Errorf("got %+v, want version %d", reply, w.version)
		}
	}
	return nil
}
