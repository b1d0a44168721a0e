package server_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/server"
)

func TestLongRequestsAreTakenOnlyAfterAuthentication(t *testing.T) {
	const limit = 64 << 10
	e := start(t, 1, func(cfg *server.Config) { cfg.RequiredSchemes = []string{"digest"} })
	c := e.open(0, long)
	// The length alone is enough, so the server holds no room for the rest.
	_, err := c.Write(binary.BigEndian.AppendUint32(nil, limit+1))
	must(t, err)
	c.wantClosed()

	c = e.open(0, long)
	c.do(auth("ann:" + strings.Repeat("p", limit-100)))
	c.do(set("/", make([]byte, 2*limit)))
}

func TestOnlyAWriteOverASoftQuotaIsLoggedAndItSucceeds(t *testing.T) {
	for name, limits := range map[string]string{"count": "count=2,bytes=-1", "bytes": "count=-1,bytes=4"} {
		t.Run(name, func(t *testing.T) {
			var log transcript
			c := start(t, 1, func(cfg *server.Config) { cfg.EnforceQuota, cfg.Logger = true, log.logger() }).open(0, long)
			c.setQuota("/p", limits)
			child := func(path string) wire.Request {
				request := create(path, wire.ModePersistent)
				request.Data = []byte("ab")
				return request
			}
			c.do(child("/p"))
			c.do(child("/p/within"))
			if c.sees("/"); strings.Contains(log.String(), "quota") {
				t.Errorf("at the limit, the log has %s", log.String())
			}
			c.do(child("/p/beyond"))
			log.await(t, `level=WARN msg="a write went over a soft quota"`)
			log.await(t, " path=/p")
			c.wantUsage("/p", "count=3,bytes=6")
		})
	}
}

// A multiRead's reply is held unencoded, so each part takes memory even if it is empty.
func TestUnreadMultiReadsCountAgainstTheBacklog(t *testing.T) {
	for name, parts := range map[string][]wire.Request{
		"large parts": slices.Repeat([]wire.Request{op(wire.OpGetData, "/large")}, 3),
		"empty parts": slices.Repeat([]wire.Request{op(wire.OpGetData, "/absent")}, 20_000),
	} {
		t.Run(name, func(t *testing.T) {
			var log transcript
			s := startPiped(t, func(cfg *server.Config) { cfg.MaxBacklogBytes, cfg.Logger = 1<<20, log.logger() })
			other, stalled := s.open(), s.open()
			other.do(create("/large", wire.ModePersistent))
			other.do(set("/large", make([]byte, 400_000)))
			other.do(multi(wire.OpMultiRead, parts[:2]...))
			must(t, stalled.Send(multi(wire.OpMultiRead, parts...)))
			log.await(t, "maxBacklogBytes")
			stalled.wantClosed()
			// The other's reply may still have been counted, and closed it too.
			s.open().do(multi(wire.OpMultiRead, parts[:2]...))
		})
	}
}
