package consensus

import (
	"context"
	"crypto/ed25519"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
)

// ErrSecretRequired reports members that would talk in the clear across a network.
var ErrSecretRequired = errors.New("members that are not all on loopback need a cluster secret")

// linkTLS returns what protects the links, or nil if they may do without.
func linkTLS(cfg *Config) (TLS, error) {
	switch {
	case cfg.TLS != nil:
		return cfg.TLS, nil
	case cfg.Secret != "":
		config, err := secretTLS(cfg.Secret)
		return symmetricTLS{config}, err
	case len(cfg.Members) > 1:
		return nil, requireLoopback(cfg)
	default:
		return nil, nil
	}
}

// symmetricTLS is one configuration for both ends of a link.
type symmetricTLS struct{ config *tls.Config }

func (s symmetricTLS) Server() *tls.Config       { return s.config }
func (s symmetricTLS) Client(string) *tls.Config { return s.config }

// secretTLS returns the configuration for both ends of a link. Every member
// derives the same key from the secret, and accepts only a peer that proves,
// in the TLS handshake, that it holds that key too.
func secretTLS(secret string) (*tls.Config, error) {
	// Anyone who connects sees the public key, so guessing at it must be slow.
	const rounds = 100_000
	seed, err := pbkdf2.Key(sha256.New, secret, []byte("coordd peer key"), rounds, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	public := key.Public().(ed25519.PublicKey)
	template := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // There is no chain or name to check, only the key below.
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the peer has a different cluster secret")
			}
			return nil
		},
	}, nil
}

// requireLoopback checks an ensemble that has no secret.
func requireLoopback(cfg *Config) error {
	addresses := []string{cfg.ListenAddress}
	for _, m := range cfg.Members {
		addresses = append(addresses, m.Address)
	}
	ctx, cancel := context.WithTimeout(context.Background(), transferTimeout)
	defer cancel()
	for _, address := range addresses {
		if address == "" {
			continue
		}
		host, _, _ := net.SplitHostPort(address)
		ips, err := net.DefaultResolver.LookupIP(ctx, "ip", host)
		if err != nil || slices.ContainsFunc(ips, func(ip net.IP) bool { return !ip.IsLoopback() }) {
			return fmt.Errorf("%w, and %q is not on loopback", ErrSecretRequired, address)
		}
	}
	return nil
}

// offLoopback catches a name that has moved since requireLoopback saw it.
func offLoopback(conn net.Conn) bool {
	remote, isTCP := conn.RemoteAddr().(*net.TCPAddr)
	return isTCP && !remote.IP.IsLoopback()
}
