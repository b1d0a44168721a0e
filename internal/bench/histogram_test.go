package bench

import (
	"testing"
	"time"
)

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	var halves [2]histogram
	for ms := 1; ms <= 1000; ms++ {
		halves[ms%2].add(time.Duration(ms) * time.Millisecond)
	}
	halves[1].merge(&halves[0])
	for share, want := range map[float64]float64{0.001: 1, 0.5: 500, 0.99: 990, 1: 1000} {
		if got := halves[1].millis(share); got < want || got > min(want*1.0101, 1000) {
			t.Errorf("%v of them ended within %v ms, want %v", share, got, want)
		}
	}
}
