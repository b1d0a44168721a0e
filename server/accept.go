package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/coordd/coordd/internal/keystore"
	"github.com/coordd/coordd/internal/socket"
)

const (
	// spareDescriptors are kept from clients. A member that cannot open its
	// next log segment has to stop.
	spareDescriptors = 256

	// A connection's share is how much it reads ahead and handles at a time.
	// The connections divide sharedBytes among them, within these bounds.
	sharedBytes     = 32 << 20
	leastShareBytes = 4 << 10
	mostShareBytes  = 128 << 10
)

// errOverload marks the reasons for closing a connection that an operator
// should hear of.
var errOverload = errors.New("over a limit")

func (s *Server) accept(listener net.Listener) {
	s.tasks.Go(func() {
		<-s.ctx.Done()
		_ = listener.Close() // It only ends the loop below.
	})
	for {
		raw, err := listener.Accept()
		if err == nil {
			s.welcome(raw, listener == s.secureListener)
			continue
		}
		if s.ctx.Err() != nil {
			return
		}
		// Running out of descriptors passes.
		s.log.Warn("cannot accept a connection", "error", err)
		select {
		case <-s.ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func (s *Server) welcome(raw net.Conn, secure bool) {
	ip := addrPort(raw.RemoteAddr()).Addr()
	if err := s.admission.enter(ip); err != nil {
		s.warnOfClient(raw, "refused a connection", slog.Any("reason", err))
		_ = raw.Close()
		return
	}
	s.tasks.Go(func() {
		defer s.admission.leave(ip)
		stream, subject, err := s.startTLS(socket.Quick(raw), secure)
		if err == nil {
			newConn(s, raw, stream, ip).serve(subject)
		} else if !errors.Is(err, io.EOF) && s.ctx.Err() == nil { // A health check only connects.
			s.warnOfClient(raw, "a TLS handshake failed", slog.Any("error", err))
		}
	})
}

// addrPort returns the zero value for what is not TCP.
func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap().WithZone(""), tcp.AddrPort().Port())
}

// startTLS returns what to speak the protocol over, and the subject of the
// client's certificate if it has one. It closes the socket if it fails.
func (s *Server) startTLS(raw net.Conn, required bool) (stream net.Conn, subject string, err error) {
	if !required && !s.cfg.PortUnification {
		return raw, "", nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, longestHandshake)
	defer cancel()
	return keystore.Accept(ctx, raw, s.cfg.TLS, !required)
}

// warnOfClient logs each message at most once a second, however fast clients
// try again.
func (s *Server) warnOfClient(raw net.Conn, message string, detail slog.Attr) {
	sometimes, _ := s.clientWarnings.LoadOrStore(message, &rate.Sometimes{Interval: time.Second})
	sometimes.(*rate.Sometimes).Do(func() { s.log.Warn(message, "client", raw.RemoteAddr().String(), detail) })
}

// admission counts the open connections.
type admission struct {
	limit, limitPerIP int
	share             atomic.Int64

	mu    sync.Mutex
	total int
	byIP  map[netip.Addr]int
}

func (a *admission) init(cfg *Config) {
	descriptors := descriptorLimit()
	a.limit = min(cfg.MaxConnections, max(descriptors-spareDescriptors, descriptors/2))
	a.limitPerIP, a.byIP = cfg.MaxConnectionsPerIP, map[netip.Addr]int{}
}

func (a *admission) enter(ip netip.Addr) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.total >= a.limit:
		return fmt.Errorf("the member has %d, all that maxCnxns and its limit on open files allow", a.total)
	case a.limitPerIP > 0 && a.byIP[ip] >= a.limitPerIP:
		return fmt.Errorf("the address has %d, all that maxClientCnxns allows", a.limitPerIP)
	}
	a.change(ip, +1)
	return nil
}

func (a *admission) leave(ip netip.Addr) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.change(ip, -1)
}

func (a *admission) change(ip netip.Addr, by int) {
	if a.byIP[ip] += by; a.byIP[ip] == 0 {
		delete(a.byIP, ip)
	}
	a.total += by
	a.share.Store(int64(min(max(sharedBytes/max(a.total, 1), leastShareBytes), mostShareBytes)))
}

func (a *admission) count() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.total
}
