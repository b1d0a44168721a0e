// Package pacer sets the pace of Go's garbage collector for a server process.
//
// Left alone, the heap doubles between collections. That is too little for a
// small tree, which is then collected every 4 MB, and too much for a large one.
// And memory that a burst of work has used goes back only over minutes.
package pacer

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// Between collections the heap may grow by a third, or by leastHeadroom.
	headroomPercent, leastHeadroom = 33, 64 << 20
	// smallestHeap is what the runtime applies its percentage to, at least.
	smallestHeap = 4 << 20

	// A process that allocates less than restBytes in a period is at rest.
	period, restBytes = 500 * time.Millisecond, 256 << 10
	// At rest, it gives its spare memory back if that is more than a sixteenth
	// of what it needs, and more than leastSpare.
	sparePercent, leastSpare = 6, 3 << 20
)

// Run paces the collector of the whole process until ctx ends, in place of
// GOGC. GOMEMLIMIT still holds.
func Run(ctx context.Context) {
	defer debug.SetGCPercent(debug.SetGCPercent(measure().percent()))
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	// stuck is what could not be given back last time. With large pages it could
	// be enough to prompt a collection in every period.
	var allocated, stuck uint64
	for collected := nextCollection(); ; {
		select {
		case <-ctx.Done():
			return
		case <-collected:
			collected = nextCollection()
			debug.SetGCPercent(measure().percent())
		case <-ticker.C:
			h := measure()
			if h.allocated-allocated < restBytes && h.spare() > stuck+max(leastSpare, h.live*sparePercent/100) {
				debug.FreeOSMemory()
				stuck = measure().spare()
			}
			allocated = h.allocated
		}
	}
}

// nextCollection returns a channel that closes when one has run.
func nextCollection() <-chan struct{} {
	collected := make(chan struct{})
	// The garbage is a pointer, since the runtime packs other small values together.
	runtime.AddCleanup(new(*byte), func(c chan struct{}) { close(c) }, collected)
	return collected
}

// A heap is measured in bytes.
type heap struct {
	// live and roots are what the last collection found.
	live, roots uint64
	// held adds the garbage, and the free memory that the system has not had back.
	held uint64
	// allocated is the total since the process started.
	allocated uint64
}

func measure() heap {
	return heap{
		live:      sum("/gc/heap/live:bytes"),
		roots:     sum("/gc/scan/stack:bytes", "/gc/scan/globals:bytes"),
		held:      sum("/memory/classes/heap/objects:bytes", "/memory/classes/heap/free:bytes"),
		allocated: sum("/gc/heap/allocs:bytes"),
	}
}

func sum(names ...string) (total uint64) {
	for _, name := range names {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		total += sample[0].Value.Uint64()
	}
	return total
}

func (h heap) spare() uint64 { return max(h.held, h.live) - h.live }

// percent returns the GOGC that gives the heap its headroom.
func (h heap) percent() int {
	return int(max(headroomPercent, 100*leastHeadroom/max(h.live+h.roots, smallestHeap)))
}
