//go:build external

package differential

import (
	"regexp"
	"testing"

	"github.com/coordd/coordd/test/ensemble"
)

// Holding ZooKeeper to the same patterns shows that they are its shapes.
var shapes = []struct{ word, pattern string }{
	{"ruok", `imok`},
	{"isro", `rw`},
	{"srvr", `Zookeeper version: 3\.9\.\d+-[^,\n]*, built on [^\n]+
Latency min/avg/max: \d+/\d+\.\d+/\d+
Received: \d+
Sent: \d+
Connections: [1-9]\d*
Outstanding: \d+
Zxid: 0x[0-9a-f]+
Mode: (standalone|leader|follower)
Node count: 5
(Proposal sizes last/min/max: -?\d+/-?\d+/-?\d+\n)?`},
	{"envi", `Environment:
zookeeper\.version=3\.9\.\d+-[^\n]+
host\.name=[^\n]+
([a-z.]+=[^\n]*\n)*`},
}

func TestFourLetterWords(t *testing.T) {
	p := newPair(t, timeless)
	for name, side := range map[string]*side{"ZooKeeper": p.zookeeper, "coordd": p.coordd} {
		for _, addr := range side.addrs {
			for _, shape := range shapes {
				reply, err := ensemble.FourLetterWord(addr, shape.word)
				if err != nil || !regexp.MustCompile(`\A`+shape.pattern+`\z`).MatchString(reply) {
					t.Errorf("%s at %s answers %s with %q, %v; want\n%s", name, addr, shape.word, reply, err, shape.pattern)
				}
			}
		}
	}
}
