package server_test

import (
	"context"
	"log/slog"
	"net"
	"runtime"
	"testing"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/server"
)

// piped is a lone server whose clients connect through memory. That takes no
// descriptors, and no kernel holds what a client has not read.
type piped struct {
	t       testing.TB
	sockets chan net.Conn
	ctx     context.Context
	stop    context.CancelFunc
}

func startPiped(t testing.TB, configure ...func(*server.Config)) *piped {
	p := &piped{t: t, sockets: make(chan net.Conn)}
	p.ctx, p.stop = context.WithCancel(context.Background())
	cfg := server.Config{Listener: p, DataDir: t.TempDir(), MaxSessionTimeout: 10 * long, Logger: slog.New(slog.DiscardHandler)}
	for _, change := range configure {
		change(&cfg)
	}
	s, err := server.Start(cfg)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	<-s.Ready()
	return p
}

func (p *piped) Addr() net.Addr { return &net.TCPAddr{} }
func (p *piped) Close() error   { p.stop(); return nil }

func (p *piped) Accept() (net.Conn, error) {
	select {
	case socket := <-p.sockets:
		return socket, nil
	case <-p.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (p *piped) connect() net.Conn {
	ours, theirs := net.Pipe()
	p.sockets <- theirs
	return ours
}

var newSession = wire.ConnectRequest{Handshake: wire.Handshake{TimeoutMillis: int32(10 * long.Milliseconds())}}

func (p *piped) open() client {
	p.t.Helper()
	conn, err := wiretest.Over(p.connect(), newSession)
	must(p.t, err)
	return client{conn, p.t}
}

// liveBytes returns the memory that the process needs, tests and clients included.
func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The first leaves what is in pools.
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}
