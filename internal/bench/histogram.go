package bench

import (
	"math"
	"time"
)

// Each bucket is 1% wider than the last, and 3000 reach from 1 ns to over an hour.
const bucketsPerE, buckets = 100, 3000

// A histogram gives percentiles to within 1%, in fixed memory.
type histogram struct {
	counts  [buckets]int64
	count   int64
	longest time.Duration
}

func (h *histogram) add(d time.Duration) {
	h.counts[min(int(math.Log(float64(max(d, 1)))*bucketsPerE), buckets-1)]++
	h.count, h.longest = h.count+1, max(h.longest, d)
}

func (h *histogram) merge(other *histogram) {
	for i, n := range other.counts {
		h.counts[i] += n
	}
	h.count, h.longest = h.count+other.count, max(h.longest, other.longest)
}

// millis returns the time within which that share of the operations ended.
func (h *histogram) millis(share float64) float64 {
	bucket := 0
	for wanted := int64(math.Ceil(share * float64(h.count))); wanted > 0; bucket++ {
		wanted -= h.counts[bucket]
	}
	return math.Round(min(math.Exp(float64(bucket)/bucketsPerE), float64(h.longest))) / float64(time.Millisecond)
}
