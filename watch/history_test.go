package watch_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/coordd/coordd/watch"
	"github.com/coordd/coordd/znode"
)

func TestHistoryGivesAllThatFollowsOrSaysThatItCannot(t *testing.T) {
	policy := znode.NewPolicy(znode.OpenACL())
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.IntRange(1, 10_000).Draw(t, "limit")
		history := watch.NewHistory(limit)
		type place struct {
			zxid     znode.Zxid
			position int32
		}
		var places []place
		var paths []string
		for zxid, count := range rapid.SliceOfN(rapid.IntRange(0, 5), 1, 150).Draw(t, "transactions") {
			var changes []znode.Change
			for i := range count {
				places, paths = append(places, place{znode.Zxid(zxid), int32(i + 1)}), append(paths, fmt.Sprintf("/%03d", len(paths)))
				changes = append(changes, znode.Change{Type: znode.Created, Path: paths[len(paths)-1], Policy: policy})
			}
			history.Record(znode.Zxid(zxid), changes)
		}
		for i, seen := range places {
			if last := i+1 == len(places) || places[i+1].zxid != seen.zxid; last && i%2 == 0 {
				seen.position = 0
			}
			changes, complete := history.After(seen.zxid, seen.position)
			var got []string
			for change := range changes {
				got = append(got, change.Path)
			}
			want, fits := paths[i+1:], (len(paths)-i-1)*52 <= limit
			if complete != fits || complete && !slices.Equal(got, want) || !complete && got != nil {
				t.Fatalf("after %v: got %v and %v, with %v to follow", seen, got, complete, want)
			}
		}
	})
}
