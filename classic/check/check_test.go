package check_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/check"
)

type note struct{}

func (note) Kind() string { return "note" }

// parse reads events such as "0E" or "1F2": a node, a letter for the kind, and
// perhaps a peer and a number. Each takes one nanosecond.
func parse(text string) (trace classic.Trace[note]) {
	kinds := map[byte]classic.EventKind{
		'>': classic.Sent, '<': classic.Received, 'R': classic.Requested, 'E': classic.Entered, 'X': classic.Exited,
		'F': classic.Followed, 'D': classic.Delivered, 'C': classic.Crashed,
	}
	for i, word := range strings.Fields(text) {
		word += "00"
		trace = append(trace, classic.Event[note]{
			At: time.Duration(i), Node: classic.ID(word[0] - '0'), Kind: kinds[word[1]], Peer: classic.ID(word[2] - '0'), Number: uint64(word[3] - '0'),
		})
	}
	return trace
}

func TestSafetyChecks(t *testing.T) {
	for _, tc := range []struct {
		check     func(classic.Trace[note]) error
		good, bad []string
	}{
		{check.Exclusion[note], []string{"0R 1R 0E 0X 1E", "0R 0E 0C 1R 1E"}, []string{"0R 1R 0E 1E", "0E", "0R 0E 0X 0E", "0R 1R 0E 2C 1E"}},
		{check.OneLeader[note], []string{"1F1 0F1 1F1", "1F1 1C 0F0", "0F0 0F1 1F1"}, []string{"0F0 1F1 0F1", "1F1 2C 0F0"}},
		{check.SameOrder[note], []string{"0D01 0D11 1D01", "0D01 0D02 1D01 1D02"}, []string{"0D01 1D11", "0D01 0D01", "0D01 0D02 1D02"}},
	} {
		for _, text := range append(tc.good, tc.bad...) {
			if err := tc.check(parse(text)); (err == nil) != slices.Contains(tc.good, text) {
				t.Errorf("%s: got %v", text, err)
			}
		}
	}
}

func TestAgreement(t *testing.T) {
	for text, want := range map[string]classic.ID{
		"0F0 0F1 1F1 2F2": 1, "0F0 1F1": classic.Nobody, "0F0": classic.Nobody, "0F1 1F1 1C": classic.Nobody,
	} {
		if got := check.Agreement(parse(text), []classic.ID{0, 1}); got != want {
			t.Errorf("%s: got %d, want %d", text, got, want)
		}
	}
}

func TestEntries(t *testing.T) {
	trace := parse("0R 1R 2R 3R 2E 3C 2X 4R 1E 1X 0E 0X 5R 5E")
	want := []check.Entry{
		{Node: 2, Wait: 2},
		{Node: 1, Wait: 7, Queued: true, HandOff: 2, Overtaken: 1},
		{Node: 0, Wait: 10, Queued: true, HandOff: 1, Overtaken: 2},
		{Node: 5, Wait: 1},
	}
	if got := check.Entries(trace); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
	if got := check.Waiting(trace); !slices.Equal(got, []classic.ID{4}) {
		t.Errorf("%v are waiting", got)
	}
}

func TestCuts(t *testing.T) {
	trace := parse("0>11 1<01 1>01 0<11")
	for _, tc := range []struct {
		cut  check.Cut
		want check.Consistency
	}{
		{check.Cut{0, 0}, check.StronglyConsistent},
		{check.Cut{1, 2}, check.StronglyConsistent},
		{check.Cut{4, 4}, check.StronglyConsistent},
		{check.Cut{1, 1}, check.Consistent},
		{check.Cut{3, 3}, check.Consistent},
		{check.Cut{0, 2}, check.Inconsistent},
		{check.Cut{0, 3}, check.Inconsistent},
		{check.Cut{4, 2}, check.Inconsistent},
	} {
		if got := check.Cross(trace, tc.cut).Consistency(); got != tc.want {
			t.Errorf("%v is %v, want %v", tc.cut, got, tc.want)
		}
	}
}
