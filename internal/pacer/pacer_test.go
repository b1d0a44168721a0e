package pacer_test

import (
	"context"
	"runtime"
	"runtime/metrics"
	"sync"
	"testing"

	"github.com/coordd/coordd/internal/pacer"
	"github.com/coordd/coordd/test/ensemble"
)

func metric(name string) int {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

func TestHeadroomFollowsTheHeapAndSpareMemoryGoesBack(t *testing.T) {
	own := metric("/gc/gogc:percent")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var pacing sync.WaitGroup
	pacing.Go(func() { pacer.Run(ctx) })

	for _, c := range []struct{ liveMiB, headroomMiB int }{{0, 64}, {30, 64}, {300, 100}, {0, 64}} {
		live := make([]byte, c.liveMiB<<20)
		ensemble.Eventually(t, "the heap has its headroom", func() bool {
			runtime.GC()
			excessMiB := (metric("/gc/heap/goal:bytes")-metric("/gc/heap/live:bytes"))>>20 - c.headroomMiB
			return -4 <= excessMiB && excessMiB <= 4
		})
		runtime.KeepAlive(live)
	}
	ensemble.Eventually(t, "the system has the free memory back", func() bool {
		return metric("/memory/classes/heap/free:bytes") < 4<<20
	})

	stop()
	if pacing.Wait(); metric("/gc/gogc:percent") != own {
		t.Errorf("GOGC is left at %d, want %d", metric("/gc/gogc:percent"), own)
	}
}
