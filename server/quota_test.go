package server_test

import (
	"bytes"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/server"
)

// A transcript keeps what is logged to it.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *transcript) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *transcript) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *transcript) await(t *testing.T, part string) {
	t.Helper()
	eventually(t, part+" in the log", func() bool { return strings.Contains(l.String(), part) })
}

func (c client) setQuota(path, limits string) {
	c.t.Helper()
	c.do(create("/zookeeper/quota"+path, wire.ModePersistent))
	c.do(create("/zookeeper/quota"+path+"/zookeeper_limits", wire.ModePersistent))
	c.do(set("/zookeeper/quota"+path+"/zookeeper_limits", []byte(limits)))
	c.do(create("/zookeeper/quota"+path+"/zookeeper_stats", wire.ModePersistent))
}

func (c client) wantUsage(path, want string) {
	c.t.Helper()
	c.sees("/")
	if got := string(c.do(op(wire.OpGetData, "/zookeeper/quota"+path+"/zookeeper_stats")).Data); got != want {
		c.t.Errorf("%s uses %s, want %s", path, got, want)
	}
}

func TestQuotasAreCountedEverywhereAndEnforcedWhereAskedFor(t *testing.T) {
	var log transcript
	e := start(t, 3, func(cfg *server.Config) { cfg.EnforceQuota, cfg.Logger = cfg.ID == 0, log.logger() })
	strict, lenient := e.open(0, long), e.open(1, long)
	strict.setQuota("/p", "count=1,bytes=-1=;byteHardLimit=10;countHardLimit=3")
	strict.setQuota("/p/in", "count=-1,bytes=-1=;countHardLimit=100")
	strict.wantUsage("/p", "count=0,bytes=0")
	strict.do(create("/p", wire.ModePersistent))
	strict.do(create("/p/in", wire.ModePersistent))
	log.await(t, `soft quota"`)
	strict.do(create("/p/in/e", wire.ModeEphemeral))
	strict.want(wire.QuotaExceeded, create("/p/in/", wire.ModeSequential))
	strict.do(create("/pp", wire.ModePersistent))

	if parts := strict.do(multi(wire.OpMulti, set("/p", make([]byte, 6)), set("/p/in", make([]byte, 5)))).Results; parts[1].Code != wire.QuotaExceeded {
		t.Errorf("a multi over the limit got %+v", parts)
	}
	lenient.wantUsage("/p", "count=3,bytes=0")
	lenient.do(set("/p/in/e", make([]byte, 20)))
	strict.want(wire.QuotaExceeded, set("/p", []byte("x")))
	strict.do(set("/p/in/e", make([]byte, 15)))
	lenient.wantUsage("/p/in", "count=2,bytes=15")
	strict.do(op(wire.OpCloseSession, ""))
	lenient.wantUsage("/p", "count=2,bytes=0")
}
