package bench

import (
	"math"
	"time"
)

// A time's bucket is the top bits of it as a float: the exponent, and enough of
// the fraction to tell 1% apart. They reach from 1 ns to over an hour.
const (
	droppedBits = 23 - 7
	firstBucket = 127 << 7
	buckets     = 42 << 7
)

// A histogram gives percentiles to within 1%, in fixed memory.
type histogram struct {
	counts  [buckets]int64
	count   int64
	longest time.Duration
}

func (h *histogram) add(d time.Duration) {
	h.counts[min(math.Float32bits(float32(max(d, 1)))>>droppedBits-firstBucket, buckets-1)]++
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
	return math.Round(min(float64(math.Float32frombits(uint32(bucket+firstBucket)<<droppedBits)), float64(h.longest))) / float64(time.Millisecond)
}
