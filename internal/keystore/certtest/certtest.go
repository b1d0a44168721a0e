// Package certtest makes certificates for tests.
package certtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// An Identity is a key with its certificate, followed by those of its issuers.
type Identity struct {
	tls.Certificate
	t testing.TB
}

// SelfSigned returns an identity that vouches for itself, and can issue others.
// Each host is a name or an IP address.
func SelfSigned(t testing.TB, commonName string, hosts ...string) *Identity {
	t.Helper()
	return (&Identity{t: t}).Issue(commonName, hosts...)
}

// Issue returns an identity that id vouches for, and that can issue others.
func (id *Identity) Issue(commonName string, hosts ...string) *Identity {
	id.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	id.must(err)
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: commonName},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		BasicConstraintsValid: true, IsCA: true,
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	issuer, issuerKey := id.Leaf, id.PrivateKey
	if issuer == nil {
		issuer, issuerKey = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
	id.must(err)
	leaf, err := x509.ParseCertificate(der)
	id.must(err)
	chain := append([][]byte{der}, id.Certificate.Certificate...)
	return &Identity{tls.Certificate{Certificate: chain, PrivateKey: key, Leaf: leaf}, id.t}
}

// ClientConfig returns a configuration that trusts id, and presents own unless it is nil.
func (id *Identity) ClientConfig(own *Identity) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "127.0.0.1"}
	config.RootCAs.AddCert(id.Leaf)
	if own != nil {
		// Certificates would hold back one that the server is going to refuse.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own.Certificate, nil }
	}
	return config
}

// KeyStore returns the key and the chain, in PEM.
func (id *Identity) KeyStore() []byte {
	id.t.Helper()
	key, err := x509.MarshalPKCS8PrivateKey(id.PrivateKey)
	id.must(err)
	text := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	for _, der := range id.Certificate.Certificate {
		text = append(text, encode(der)...)
	}
	return text
}

// TrustStore returns the certificate alone, in PEM.
func (id *Identity) TrustStore() []byte { return encode(id.Leaf.Raw) }

// KeyStoreFile writes KeyStore to a temporary file and returns its path.
func (id *Identity) KeyStoreFile() string { return id.write("key.pem", id.KeyStore()) }

// TrustStoreFile writes TrustStore to a temporary file and returns its path.
func (id *Identity) TrustStoreFile() string { return id.write("trust.pem", id.TrustStore()) }

func encode(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func (id *Identity) write(name string, data []byte) string {
	path := filepath.Join(id.t.TempDir(), name)
	id.must(os.WriteFile(path, data, 0o600))
	return path
}

func (id *Identity) must(err error) {
	id.t.Helper()
	if err != nil {
		id.t.Fatal(err)
	}
}
