// Package keystore turns ZooKeeper's ssl.* and ssl.quorum.* settings, with the
// PEM, PKCS12 and JKS files that they name, into TLS configurations.
package keystore

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"sync"
)

// Stores is a key store, a trust store and the rules for using them.
//
// The files are read at each handshake, which costs little beside the
// handshake itself, and parsed if they differ. So a new certificate is in use
// at once, however it was put in place, and there is no watcher to stop.
type Stores struct {
	// Logger hears of reloads. The default is slog.Default(). Set it before the first handshake.
	Logger *slog.Logger

	settings settings

	mu       sync.Mutex
	seen     reading // the last, whether or not it was usable
	material material
}

// A reading is one look at all the files. Equal ones have the same outcome.
type reading struct {
	keyStore, trustStore contents
	failure              string
}

// material is what a usable reading holds.
type material struct {
	pair        *tls.Certificate
	authorities *x509.CertPool // nil only if no certificate is asked for
}

// Load reads the keys of one family through lookup, which returns "" for a
// key that is not set, and then the files. Its error is a *KeyError.
func Load(prefix Prefix, lookup func(key string) string) (*Stores, error) {
	settings, err := parse(prefix, lookup)
	if err != nil {
		return nil, err
	}
	s := &Stores{settings: settings}
	if s.seen, err = settings.read(); err != nil {
		return nil, err
	}
	if s.material, err = settings.open(s.seen); err != nil {
		return nil, err
	}
	return s, nil
}

func (s settings) read() (r reading, err error) {
	if r.keyStore, err = s.keyStore.read(); err == nil {
		r.trustStore, err = s.trustStore.read()
	}
	if err != nil {
		return reading{failure: err.Error()}, err
	}
	return r, nil
}

func (s settings) open(r reading) (m material, err error) {
	if m.pair, err = r.keyStore.keyPair(); err != nil {
		return m, s.keyStore.blame(r.keyStore.hint(err))
	}
	if s.trustStore.location != "" {
		if m.authorities, err = r.trustStore.authorities(); err != nil {
			return m, s.trustStore.blame(r.trustStore.hint(err))
		}
	}
	return m, nil
}

// current returns the newest material that was usable.
func (s *Stores) current() material {
	if !s.settings.reload {
		return s.material
	}
	now, err := s.settings.read()

	s.mu.Lock()
	changed := now != s.seen
	if s.seen = now; changed && err == nil {
		var fresh material
		if fresh, err = s.settings.open(now); err == nil {
			s.material = fresh
		}
	}
	m := s.material
	s.mu.Unlock()

	switch log := cmp.Or(s.Logger, slog.Default()); {
	case changed && err != nil:
		log.Warn("keeping the old certificates, since the new cannot be used", "error", err)
	case changed:
		log.Info("reloaded certificates", "keyStore", s.settings.keyStore.location, "expires", m.pair.Leaf.NotAfter)
	}
	return m
}

func (s *Stores) baseConfig() *tls.Config {
	return &tls.Config{
		MinVersion:   s.settings.minVersion,
		MaxVersion:   s.settings.maxVersion,
		CipherSuites: s.settings.cipherSuites,
		// A resumed session would outlive a change of the trust store.
		SessionTicketsDisabled: true,
	}
}

// Server returns the configuration for the end that accepts.
func (s *Stores) Server() *tls.Config {
	return s.server(s.settings.clientAuth, s.settings.verifyClientHost)
}

// WebServer returns the configuration for HTTPS. Its clients are not members,
// so a certificate need not name the host that it comes from.
func (s *Stores) WebServer(needCertificate bool) *tls.Config {
	if needCertificate {
		return s.server(tls.RequireAndVerifyClientCert, false)
	}
	return s.server(tls.NoClientCert, false)
}

func (s *Stores) server(clientAuth tls.ClientAuthType, verifyClientHost bool) *tls.Config {
	outer := s.baseConfig()
	outer.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		m, config := s.current(), s.baseConfig()
		config.Certificates = []tls.Certificate{*m.pair}
		config.ClientAuth, config.ClientCAs = clientAuth, m.authorities
		if verifyClientHost {
			config.VerifyConnection = func(state tls.ConnectionState) error {
				if len(state.PeerCertificates) == 0 {
					return nil // ClientAuth has allowed that.
				}
				return s.verifyHost(hello.Context(), state.PeerCertificates[0], hello.Conn.RemoteAddr().String())
			}
		}
		return config, nil
	}
	return outer
}

// Client returns the configuration for one connection to the member at
// address, a host:port. Only Stores of the Peers family are sure to have the
// trust store that it needs.
func (s *Stores) Client(address string) *tls.Config {
	m, config := s.current(), s.baseConfig()
	config.ServerName, _, _ = net.SplitHostPort(address)
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return m.pair, nil }
	// Go's own check has other rules for host names, and cannot leave them out.
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if m.authorities == nil {
			return errors.New("there is no trust store")
		}
		leaf, issuers := state.PeerCertificates[0], state.PeerCertificates[1:]
		_, err := leaf.Verify(x509.VerifyOptions{Roots: m.authorities, Intermediates: poolOf(issuers)})
		if err != nil || !s.settings.verifyServerHost {
			return err
		}
		return s.verifyHost(context.Background(), leaf, address)
	}
	return config
}
