package admin

import (
	"sync/atomic"
	"time"

	"github.com/coordd/coordd/internal/wire"
)

// buckets are the upper bounds of a Histogram's counts.
var buckets = [...]time.Duration{
	50 * time.Microsecond, 100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 10 * time.Second,
}

// A Histogram counts durations. Unlike Prometheus's own, it takes any number of
// equal ones for the price of one, which is what a burst of requests needs.
type Histogram struct {
	counts    [len(buckets) + 1]atomic.Uint64
	sumMicros atomic.Uint64
}

// Observe counts one duration.
func (h *Histogram) Observe(d time.Duration) { h.observe(d, 1) }

func (h *Histogram) observe(d time.Duration, times uint64) {
	i := 0
	for i < len(buckets) && d > buckets[i] {
		i++
	}
	h.counts[i].Add(times)
	h.sumMicros.Add(uint64(max(0, d.Microseconds())) * times)
}

// An operation is some opcodes that differ only in their details.
type operation uint8

const (
	opOther operation = iota
	opCreate
	opDelete
	opSetData
	opSetACL
	opMulti
	opSync
	opPing
	opExists
	opGetData
	opGetChildren
	opGetACL
	opMultiRead
	opWatches
	operationCount
)

var operationLabels = [operationCount]string{
	opOther: "other", opCreate: "create", opDelete: "delete", opSetData: "setData", opSetACL: "setACL", opMulti: "multi",
	opSync: "sync", opPing: "ping", opExists: "exists", opGetData: "getData", opGetChildren: "getChildren",
	opGetACL: "getACL", opMultiRead: "multiRead", opWatches: "watches",
}

var operationOf = [...]operation{
	wire.OpCreate: opCreate, wire.OpCreate2: opCreate, wire.OpCreateContainer: opCreate, wire.OpCreateTTL: opCreate,
	wire.OpCreateIfNotExists: opCreate, wire.OpDelete: opDelete, wire.OpRemoveRecursive: opDelete,
	wire.OpSetData: opSetData, wire.OpSetACL: opSetACL, wire.OpMulti: opMulti, wire.OpSync: opSync, wire.OpPing: opPing,
	wire.OpExists: opExists, wire.OpGetData: opGetData, wire.OpGetACL: opGetACL, wire.OpMultiRead: opMultiRead,
	wire.OpGetChildren: opGetChildren, wire.OpGetChildren2: opGetChildren, wire.OpFilteredList: opGetChildren,
	wire.OpListPage: opGetChildren, wire.OpAddWatch: opWatches, wire.OpCheckWatches: opWatches,
	wire.OpRemoveWatches: opWatches, wire.OpSetWatches: opWatches, wire.OpSetWatches2: opWatches, wire.OpResumeWatches: opWatches,
}

// A Tally counts requests that will share one latency. It is one goroutine's.
type Tally [operationCount]uint32

// Add counts a request.
func (t *Tally) Add(opcode wire.Opcode) {
	if uint(opcode) < uint(len(operationOf)) {
		t[operationOf[opcode]]++
	} else {
		t[opOther]++
	}
}

// Latencies has a Histogram for each operation.
type Latencies [operationCount]Histogram

// Record gives every request in the tally that latency, and empties it.
func (l *Latencies) Record(tally *Tally, latency time.Duration) {
	for op, count := range tally {
		if count > 0 {
			l[op].observe(latency, uint64(count))
			tally[op] = 0
		}
	}
}
