//go:build linux || darwin

package cli_test

import (
	"crypto/tls"
	"crypto/x509"
	"testing"

	"github.com/coordd/coordd/internal/keystore/certtest"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/server/servertest"
	"github.com/coordd/coordd/test/ensemble"
)

func TestConnecting(t *testing.T) {
	sideBySide(t, map[string]func(*scene){
		"a server that refuses is named": func(s *scene) {
			proxy := ensemble.NewProxy(s, s.server.Addr(0))
			proxy.Refuse()
			p := s.start("coordd ls --server " + proxy.Addr)
			p.wantExit(6)
			p.expect("coordd: connect: no server could be reached", proxy.Addr)
			s.start("coordd ls --server " + proxy.Addr + ",$COORDD_SERVER").wantExit(0)
		},
		"SASL": func(s *scene) {
			p := s.start("COORDD_PASSWORD=s3cret coordd whoami --sasl --user amy")
			p.wantExit(0)
			p.expect("sasl:amy")
			s.start("COORDD_PASSWORD=wrong COORDD_SASL=true coordd whoami --user amy").wantExit(5)
		},
		"TLS": func(s *scene) {
			ca := certtest.SelfSigned(s, "ca")
			s.write("ca", string(ca.TrustStore()))
			s.write("other", string(certtest.SelfSigned(s, "other").TrustStore()))
			s.write("own", string(ca.Issue("client").KeyStore()))
			whoami := "coordd whoami --server " + s.serveTLS(ca)
			p := s.start(whoami + " --tls-ca ca --tls-cert own --tls-server-name zk.example")
			p.wantExit(0)
			p.expect("x509:CN=client")
			for flags, want := range map[string]string{
				" --tls-ca other --tls-cert own --tls-server-name zk.example": "unknown authority",
				" --tls-ca ca --tls-cert own":                                 "cannot validate certificate",
			} {
				p := s.start(whoami + flags)
				p.wantExit(6)
				p.expect(want)
			}
		},
	})
}

// serveTLS returns the address of another server, which asks for a certificate.
func (s *scene) serveTLS(ca *certtest.Identity) string {
	config := &tls.Config{
		Certificates: []tls.Certificate{ca.Issue("server", "zk.example").Certificate},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool(),
	}
	config.ClientCAs.AppendCertsFromPEM(ca.TrustStore())
	return servertest.New(s, servertest.Options{Configure: func(_ int, cfg *server.Config) {
		cfg.TLS, cfg.PortUnification = config, true
	}}).Addr(0)
}
