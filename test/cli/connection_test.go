//go:build linux || darwin

package cli_test

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"testing"

	"github.com/coordd/coordd/internal/keystore/certtest"
	"github.com/coordd/coordd/test/ensemble"
)

func TestConnecting(t *testing.T) {
	sideBySide(t, map[string]func(*scene){
		"a server that refuses is named": func(s *scene) {
			proxy := ensemble.NewProxy(s, s.server.Addr(0))
			proxy.Refuse()
			p := s.start("coordd ls --connect-timeout 500ms --server " + proxy.Addr)
			p.wantExit(6)
			p.expect("no server could be reached", proxy.Addr)
			s.start("coordd ls --server " + proxy.Addr + ",$COORDD_SERVER").wantExit(0)
		},
		"TLS": func(s *scene) {
			ca := certtest.SelfSigned(s, "ca")
			s.write("ca", string(ca.TrustStore()))
			s.write("other", string(certtest.SelfSigned(s, "other").TrustStore()))
			s.write("own", string(ca.Issue("client").KeyStore()))
			ls := "coordd ls --server " + s.behindTLS(ca)
			s.start(ls + " --tls-ca ca --tls-cert own --tls-server-name zk.example").wantExit(0)
			for flags, want := range map[string]string{
				" --tls-ca other --tls-cert own --tls-server-name zk.example": "unknown authority",
				" --tls-ca ca --tls-cert own":                                 "cannot validate certificate",
			} {
				p := s.start(ls + " --connect-timeout 2s" + flags)
				p.wantExit(6)
				p.expect(want)
			}
		},
	})
}

// behindTLS returns another address of the server, which asks for a certificate.
func (s *scene) behindTLS(ca *certtest.Identity) string {
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM(ca.TrustStore())
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates: []tls.Certificate{ca.Issue("server", "zk.example").Certificate},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: clients,
	})
	must(s, err)
	s.Cleanup(func() { listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go func() {
		for outer, err := listener.Accept(); err == nil; outer, err = listener.Accept() {
			if inner, err := net.Dial("tcp", s.server.Addr(0)); err == nil {
				go pass(inner, outer)
				go pass(outer, inner)
			}
		}
	}()
	return listener.Addr().String()
}
