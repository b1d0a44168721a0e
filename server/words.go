package server

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/coordd/coordd/internal/consensus"
)

// zooKeeperWords are all the four-letter words that ZooKeeper knows.
var zooKeeperWords = strings.Fields("conf cons crst dirs dump envi gtmk hash isro mntr ruok srst srvr stat stmk wchc wchp wchs")

// fourLetterWord answers the first four bytes of a connection, if they are a
// monitoring command and not the length of a frame.
func (s *Server) fourLetterWord(word string) (answer string, ok bool) {
	allowed := s.cfg.FourLetterWords
	switch {
	case !slices.Contains(zooKeeperWords, word):
		return "", false
	case word == "isro" && s.readOnly():
		return "ro", true
	case word == "srvr":
		return s.srvr(), true
	case allowed != nil && !slices.Contains(allowed, word) && !slices.Contains(allowed, "*"):
		return word + " is not executed because it is not in the whitelist.\n", true
	case word == "ruok":
		return "imok", true
	case word == "envi":
		return envi(), true
	case word == "isro" && s.node.Role() == consensus.Unavailable:
		return "null", true
	case word == "isro":
		return "rw", true
	default:
		return word + " is not supported by coordd.\n", true
	}
}

func (s *Server) srvr() string {
	role := s.node.Role()
	if role == consensus.Unavailable && !s.readOnly() {
		return "This ZooKeeper instance is not currently serving requests\n"
	}
	mode := [...]string{consensus.Unavailable: "read-only", consensus.Leader: "leader", consensus.Follower: "follower", consensus.Observer: "observer"}[role]
	if len(s.cfg.Members) == 0 {
		mode = "standalone"
	}
	state, latency := s.replica.summary(), s.stats.latencyMicros.summary()
	var text strings.Builder
	fmt.Fprintf(&text, "Zookeeper version: %s\n", zooKeeperVersion())
	fmt.Fprintf(&text, "Latency min/avg/max: %d/%.4f/%d\n",
		latency.least/1000, float64(latency.total)/1000/float64(max(1, latency.count)), latency.most/1000)
	fmt.Fprintf(&text, "Received: %d\nSent: %d\n", s.stats.received.Load(), s.stats.sent.Load())
	fmt.Fprintf(&text, "Connections: %d\nOutstanding: %d\n", s.admission.count(), state.outstanding)
	// ZooKeeper counts the root twice.
	fmt.Fprintf(&text, "Zxid: %v\nMode: %s\nNode count: %d\n", state.zxid, mode, state.nodes+1)
	if sizes := s.stats.batchBytes.summary(); mode == "leader" {
		fmt.Fprintf(&text, "Proposal sizes last/min/max: %d/%d/%d\n", sizes.last, sizes.least, sizes.most)
	}
	return text.String()
}

// envi leaves out the user and the paths that ZooKeeper tells anyone who asks.
func envi() string {
	host, _ := os.Hostname() // Empty will do.
	return fmt.Sprintf("Environment:\nzookeeper.version=%s\nhost.name=%s\nos.name=%s\nos.arch=%s\ngo.version=%s\n",
		zooKeeperVersion(), host, runtime.GOOS, runtime.GOARCH, runtime.Version())
}

// zooKeeperVersion starts with the version whose protocol coordd speaks, since
// clients choose features by it. The date has the only form that go-zookeeper
// can parse, and is that of the commit, when the build recorded it.
func zooKeeperVersion() string {
	built := time.Unix(0, 0)
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if committed, err := time.Parse(time.RFC3339, setting.Value); err == nil && setting.Key == "vcs.time" {
				built = committed
			}
		}
	}
	return fmt.Sprintf("3.9.5-coordd-%s, built on %s UTC", Version, built.UTC().Format("01/02/2006 15:04"))
}
