//go:build external

package differential

import (
	"regexp"
	"testing"

	"github.com/coordd/coordd/internal/wire"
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
Node count: 6
(Proposal sizes last/min/max: -?\d+/-?\d+/-?\d+\n)?`},
	{"envi", `Environment:
zookeeper\.version=3\.9\.\d+-[^\n]+
host\.name=[^\n]+
([a-z.]+=[^\n]*\n)*`},
	{"stat", `Zookeeper version: [^\n]+
Clients:
( /127\.0\.0\.1:\d+\[\d\]\(queued=\d+,recved=\d+,sent=\d+\)\n)+
Latency min/avg/max: (?s:.*)Node count: 6\n(Proposal[^\n]+\n)?`},
	{"cons", `(?s:.*) /127\.0\.0\.1:\d+\[\d\]\(queued=0,recved=\d+,sent=\d+,sid=0x[0-9a-f]+,lop=SYNC,est=\d{13},to=3600000,` +
		`lcxid=0x[1-9a-f],lzxid=0x[0-9a-f]+,lresp=\d+,llat=\d+,minlat=\d+,avglat=\d+,maxlat=\d+\)\n(?s:.*)\n`},
	{"conf", `clientPort=\d+
secureClientPort=-1
dataDir=/[^\n]+
dataDirSize=\d+
dataLogDir=/[^\n]+
dataLogSize=\d+
tickTime=\d+
maxClientCnxns=0
minSessionTimeout=3600000
maxSessionTimeout=7200000
clientPortListenBacklog=-1
serverId=\d\n(?s:.*)`},
	{"dirs", `datadir_size: \d+\nlogdir_size: \d+\n`},
	{"wchs", `[13] connections watching 1 paths\nTotal watches:[13]\n`},
	{"wchc", `(0x[0-9a-f]+\n\t/e\n)+\n`},
	{"wchp", `/e\n(\t0x[0-9a-f]+\n)+\n`},
	{"dump", `SessionTracker dump:
Session Sets \(\d+\)/\(3\):
(\d expire at \w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \w+ \d{4}:\n(\t0x[0-9a-f]+\n)*)+ephemeral nodes dump:
Sessions with Ephemerals \(1\):
0x[0-9a-f]+:
\t/e
Connections dump:
Connections Sets (?s:.*)`},
	{"mntr", `zk_version\t3\.9\.[^\n]+\nzk_server_state\t\w+\n(zk_[^\t\n]+\t[^\t\n]+\n)+`},
	{"mntr", `(?s:.*)\nzk_znode_count\t6\n(?s:.*)`},
	{"mntr", `(?s:.*)\nzk_ephemerals_count\t1\n(?s:.*)`},
	{"mntr", `(?s:.*)\nzk_global_sessions\t3\n(?s:.*)`},
	{"crst", `Connection stats reset\.\n`},
	{"srst", `Server stats reset\.\n`},
}

func TestFourLetterWords(t *testing.T) {
	p := newPair(t, timeless)
	watch := request(wire.OpExists, "/e")
	watch.Watch = true
	for i := range members {
		st := step{Client: i, Dial: &dial{Member: i}, Requests: []wire.Request{create("/e", wire.ModeEphemeral), watch}}
		if _, err := p.play(st); err != nil {
			t.Fatal(err)
		}
	}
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
