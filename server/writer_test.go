package server_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/keystore"
	"github.com/coordd/coordd/internal/keystore/certtest"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/server"
)

// A lone server has no digests, so its answer to "hash" is empty.
func TestEmptyAnswerEndsInAnOrdinaryClose(t *testing.T) {
	t.Parallel()
	authority := certtest.SelfSigned(t, "authority")
	identity := stores(t, keystore.Clients, authority)
	e := start(t, 1, func(cfg *server.Config) {
		cfg.FourLetterWords, cfg.TLS, cfg.PortUnification = []string{"hash"}, identity.Server(), true
	})
	for _, secure := range []bool{false, true} {
		conn, err := net.Dial("tcp", e.Addr(0))
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		stream := conn
		if secure {
			stream = tls.Client(conn, identity.Client(e.Addr(0)))
		}
		must(t, stream.SetDeadline(time.Now().Add(10*time.Second)))
		_, err = io.WriteString(stream, "hash")
		must(t, err)
		if answer, err := io.ReadAll(stream); len(answer) > 0 || err != nil {
			t.Errorf("with TLS %v, got %q and %v", secure, answer, err)
		}
	}
}

func TestRequestsAreServedWhileALargeReplyWaitsToBeRead(t *testing.T) {
	t.Parallel()
	p := startPiped(t)
	other := p.open()
	other.do(create("/big", wire.ModePersistent))
	other.do(set("/big", make([]byte, 256<<10)))
	for i := range 10 {
		slow, path := p.open(), fmt.Sprint("/behind", i)
		must(t, slow.Send(op(wire.OpGetData, "/big"), op(wire.OpExists, "/"), create(path, wire.ModePersistent)))
		eventually(t, "the write behind a large reply", func() bool { return other.sees(path) })
		must(t, slow.Close())
	}
}
