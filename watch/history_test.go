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
	var policies []*znode.Policy
	for perms := range znode.Perms(6) {
		policies = append(policies, znode.NewPolicy([]znode.ACL{{Perms: perms, Identity: znode.Anyone}}))
	}
	const leastBytes, mostBytes = 28, 200 // of one change
	rapid.Check(t, func(t *rapid.T) {
		limit := rapid.OneOf(rapid.IntRange(1, 5000), rapid.IntRange(20_000, 80_000)).Draw(t, "limit")
		history := watch.NewHistory(limit)
		var places []watch.Place
		var all []znode.Change
		for zxid, transaction := range rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 5), 0, 5), 100, 200).Draw(t, "transactions") {
			for i, kind := range transaction {
				places = append(places, watch.Place{Zxid: znode.Zxid(zxid), Position: int32(i + 1)})
				all = append(all, znode.Change{Type: znode.EventType(kind), Path: fmt.Sprintf("/%03d", len(all)), Policy: policies[kind]})
			}
			history.Record(znode.Zxid(zxid), all[len(all)-len(transaction):])
		}
		for i := 0; i < len(places); i += 7 {
			seen, want := places[i], all[i+1:]
			if last := i+1 == len(places) || places[i+1].Zxid != seen.Zxid; last && i%2 == 0 {
				seen.Position = 0
			}
			changes, complete := history.After(seen)
			var got []znode.Change
			for place, change := range changes {
				if got = append(got, change); place != places[i+len(got)] {
					t.Fatalf("%v is at %v", change, place)
				}
			}
			mustFit, cannotFit := len(want)*mostBytes < limit/2, len(want)*leastBytes > limit+mostBytes
			if complete && (cannotFit || !slices.Equal(got, want)) || !complete && (mustFit || got != nil) {
				t.Fatalf("after %v: got %v and %v, with %v to follow", seen, got, complete, want)
			}
		}
	})
}
