//go:build external

// Package differential sends the same requests to three coordd processes and
// to ZooKeeper 3.9, and compares all that comes back. docs/compatibility.md
// lists the differences that it steers around.
package differential

import (
	"flag"
	"fmt"
	"strings"
	"testing"
)

const defaultSteps = 4000

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 2, "how many consecutive seeds to run")
	steps     = flag.Int("steps", defaultSteps, "how many steps to take with each seed")
)

func TestRandomRequests(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			met, requests, err := run(newPair(t, timeless), seed, *steps)
			if err != nil {
				t.Fatalf("%v\nTo repeat: go test -tags external ./test/differential -run TestRandomRequests -seed %d -seeds 1 -steps %d",
					err, seed, *steps)
			}
			t.Logf("%d requests in %d steps", requests, *steps)
			if missing := met.missing(); len(missing) > 0 {
				t.Errorf("%d steps (the default is %d) never reached:\n%s", *steps, defaultSteps, strings.Join(missing, "\n"))
			}
		})
	}
}

// run takes a seed's steps, up to the first difference.
func run(p *pair, seed uint64, steps int) (met coverage, requests int, err error) {
	g, met := newGenerator(seed), coverage{}
	for range steps {
		st := g.next()
		seen, err := p.play(st)
		if err != nil {
			return nil, 0, fmt.Errorf("seed %d, %w", seed, err)
		}
		g.learn(st, seen)
		met.add(st, seen)
		requests += len(st.Requests)
	}
	return met, requests, nil
}
