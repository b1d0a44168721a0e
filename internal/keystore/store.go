package keystore

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A store is where a key store or trust store is, and how to open it.
type store struct {
	key                              string // such as "ssl.keyStore"
	location, password, passwordPath string
}

// contents is what a store's files held at one time.
type contents struct{ data, password string }

var errPassword = errors.New("the password is wrong, or the file is damaged")

func (s store) read() (contents, error) {
	if s.location == "" {
		return contents{}, nil
	}
	data, err := os.ReadFile(s.location)
	if err != nil {
		return contents{}, s.blame(cmp.Or(errors.Unwrap(err), err))
	}
	if s.passwordPath == "" {
		return contents{string(data), s.password}, nil
	}
	password, err := os.ReadFile(s.passwordPath)
	if err == nil {
		password, err = decodeText(password)
	}
	if err != nil {
		return contents{}, &KeyError{s.key + ".passwordPath", fmt.Errorf("read %q: %w", s.passwordPath, cmp.Or(errors.Unwrap(err), err))}
	}
	line, _, _ := strings.Cut(strings.ReplaceAll(string(password), "\r", "\n"), "\n")
	return contents{string(data), line}, nil
}

// hint points out blanks in the password, which count as in ZooKeeper but are hard to see.
func (c contents) hint(err error) error {
	if c.password != strings.TrimSpace(c.password) {
		return fmt.Errorf("%w; note that the password starts or ends with a blank", err)
	}
	return err
}

func (s store) blame(err error) error {
	return &KeyError{s.key + ".location", fmt.Errorf("read %q: %w", s.location, err)}
}

// decodeText returns UTF-8, from UTF-8 or what a byte-order mark names.
func decodeText(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// A format reads one kind of file.
type format interface {
	// keys returns the private keys, and certificates that include their chains.
	keys(data []byte, password string) ([]crypto.PrivateKey, []*x509.Certificate, error)
	trusted(data []byte, password string) ([]*x509.Certificate, error)
}

func (c contents) format() format {
	switch {
	case strings.HasPrefix(c.data, "\xfe\xed\xfe\xed"):
		return jksFormat{}
	case len(c.data) > 1 && c.data[0] == 0x30 && c.data[1] >= 0x80: // a long ASN.1 sequence
		return pkcs12Format{}
	default:
		return pemFormat{}
	}
}

func (c contents) keyPair() (*tls.Certificate, error) {
	keys, certificates, err := c.format().keys([]byte(c.data), c.password)
	if err != nil {
		return nil, err
	}
	if len(keys) != 1 {
		return nil, fmt.Errorf("it holds %d private keys; a key store needs exactly one, with its certificates", len(keys))
	}
	key, ok := keys[0].(crypto.Signer)
	if !ok {
		return nil, errors.New("its key cannot sign; use an RSA, EC or Ed25519 key")
	}
	leaf := slices.IndexFunc(certificates, func(c *x509.Certificate) bool {
		public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return ok && public.Equal(key.Public())
	})
	if leaf < 0 {
		return nil, errors.New("it holds no certificate for its private key")
	}

	// A store may hold its certificates in any order, and others beside.
	pair := &tls.Certificate{PrivateKey: key, Leaf: certificates[leaf]}
	for next := leaf; next >= 0; {
		link := certificates[next]
		pair.Certificate = append(pair.Certificate, link.Raw)
		certificates = slices.DeleteFunc(certificates, link.Equal)
		next = slices.IndexFunc(certificates, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, link.RawIssuer) })
	}
	return pair, nil
}

func (c contents) authorities() (*x509.CertPool, error) {
	certificates, err := c.format().trusted([]byte(c.data), c.password)
	if err != nil {
		return nil, err
	}
	if len(certificates) == 0 {
		return nil, errors.New("it holds no trusted certificate")
	}
	return poolOf(certificates), nil
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool
}
