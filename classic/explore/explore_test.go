package explore_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/explore"
	"github.com/coordd/coordd/classic/workload"
)

type letter rune

func (l letter) Kind() string { return string(l) }

// A speller is peer 0, which reports each letter that it gets, and "!" when a
// timer fires. Peer 1 sends it "ab", and peer 2 "c".
type speller struct{ self classic.ID }

func (s speller) Start(out *classic.Output[letter]) {
	for _, l := range []string{"", "ab", "c"}[s.self] {
		out.Send(0, letter(l))
	}
	if s.self == 0 {
		out.SetTimer(0, time.Second)
	}
}

func (speller) Receive(_ classic.ID, l letter, out *classic.Output[letter]) {
	out.Report(classic.Event[letter]{Kind: classic.Delivered, Message: l})
}

func (s speller) Timeout(_ classic.Timer, out *classic.Output[letter]) { s.Receive(0, '!', out) }

func spelling[M classic.Message](trace classic.Trace[M]) (word string) {
	for _, e := range trace {
		if e.Kind == classic.Delivered {
			word += e.Message.Kind()
		}
	}
	return word
}

func newSpeller(p classic.Place) classic.Machine[letter] { return speller{p.Self} }

func TestEveryOutcomeIsReached(t *testing.T) {
	type config = explore.Config[letter]
	for _, tc := range []struct {
		config config
		words  int
	}{
		{config{}, 3},
		{config{Reorder: true}, 3 * 2},
		{config{Horizon: time.Second}, 3},
		{config{Horizon: time.Second, Slow: true}, 3 * 4},
		{config{Horizon: time.Second, Slow: true, Reorder: true}, 4 * 3 * 2},
		// The beginnings of abc, acb and cab.
		{config{Crashes: 1}, 1 + 2 + 3 + 3},
		// And those with a stretch missing, which adds b, bc and cb.
		{config{Crashes: 1, Restarts: true}, 9 + 3},
	} {
		words := map[string]bool{}
		tc.config.Nodes, tc.config.New = 3, newSpeller
		tc.config.Finally = func(trace classic.Trace[letter]) error {
			// A sender that restarts says it all again.
			if trace.Count(classic.Sent) == 3 {
				words[spelling(trace)] = true
			}
			return nil
		}
		if _, err := explore.Run(tc.config); err != nil || len(words) != tc.words {
			t.Errorf("%+v: got %v, %v; want %d words", tc.config, words, err, tc.words)
		}
	}
}

func TestCounterexample(t *testing.T) {
	errFound := errors.New("found")
	_, err := explore.Run(explore.Config[letter]{Nodes: 3, New: newSpeller, Always: func(trace classic.Trace[letter]) error {
		if spelling(trace) == "ca" {
			return fmt.Errorf("ca: %w", errFound)
		}
		return nil
	}})
	example, ok := errors.AsType[*explore.Counterexample[letter]](err)
	if !ok || !errors.Is(err, errFound) || spelling(example.Trace) != "ca" {
		t.Errorf("got %v", err)
	}
}

// A capital is another type of message with the same values.
type capital letter

func (c capital) Kind() string { return strings.ToUpper(string(c)) }

// An echo sends itself an "a" of each type, and reports what it gets.
type echo struct {
	classic.Passive[classic.Message]
}

func (echo) Start(out *classic.Output[classic.Message]) {
	out.Send(0, letter('a'))
	out.Send(0, capital('a'))
}

func (echo) Receive(_ classic.ID, m classic.Message, out *classic.Output[classic.Message]) {
	out.Report(classic.Event[classic.Message]{Kind: classic.Delivered, Message: m})
}

func TestMessagesThatDifferOnlyInTypeStayApart(t *testing.T) {
	words := map[string]bool{}
	_, err := explore.Run(explore.Config[classic.Message]{
		Nodes: 1, Reorder: true, New: func(classic.Place) classic.Machine[classic.Message] { return echo{} },
		Finally: func(trace classic.Trace[classic.Message]) error {
			words[spelling(trace)] = true
			return nil
		},
	})
	if err != nil || !maps.Equal(words, map[string]bool{"aA": true, "Aa": true}) {
		t.Errorf("got %v, %v", words, err)
	}
}

func TestCuesThatHaveFiredArePartOfTheState(t *testing.T) {
	words := map[string]bool{}
	_, err := explore.Run(explore.Config[letter]{
		Nodes: 1,
		New: func(classic.Place) classic.Machine[letter] {
			last := letter('-')
			cue := func(l letter) workload.Cue[letter] {
				return workload.Cue[letter]{Do: func(*classic.Output[letter]) { last = l }}
			}
			return workload.Script[letter](speller{}, cue('a'), cue('b'), workload.Cue[letter]{At: 1, Do: func(out *classic.Output[letter]) {
				speller{}.Receive(0, last, out)
			}})
		},
		Horizon: 1,
		Finally: func(trace classic.Trace[letter]) error {
			words[spelling(trace)] = true
			return nil
		},
	})
	if err != nil || !maps.Equal(words, map[string]bool{"a": true, "b": true}) {
		t.Errorf("got %v, %v", words, err)
	}
}
