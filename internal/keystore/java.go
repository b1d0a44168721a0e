package keystore

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
	"software.sslmate.com/src/go-pkcs12"
)

type pkcs12Format struct{}

func (pkcs12Format) keys(data []byte, password string) ([]crypto.PrivateKey, []*x509.Certificate, error) {
	key, first, rest, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		return nil, nil, explainPKCS12(err, "one private key with its certificates")
	}
	return []crypto.PrivateKey{key}, append([]*x509.Certificate{first}, rest...), nil
}

// trusted refuses a store that also holds a key. The library could not tell
// that key's chain, which Java does not trust, from the trusted entries.
func (pkcs12Format) trusted(data []byte, password string) ([]*x509.Certificate, error) {
	certificates, err := pkcs12.DecodeTrustStore(data, password)
	if err != nil {
		return nil, explainPKCS12(err, "only certificates, added with `keytool -importcert`")
	}
	return certificates, nil
}

func explainPKCS12(err error, expected string) error {
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return errPassword
	}
	return fmt.Errorf("not a PKCS12 store that holds %s: %w", expected, err)
}

type jksFormat struct{}

// openJKS also returns the password as the library wants it, a byte to a character.
func openJKS(data []byte, password string) (jks.KeyStore, []byte, error) {
	entries := jks.New(jks.WithOrderedAliases(), jks.WithCaseExactAliases())
	latin1, err := charmap.ISO8859_1.NewEncoder().Bytes([]byte(password))
	if err != nil {
		return entries, nil, errors.New("the password of a JKS store must keep to the characters of ISO 8859-1")
	}
	if err := entries.Load(bytes.NewReader(data), latin1); err != nil {
		return entries, nil, fmt.Errorf("%w: %w", errPassword, err)
	}
	return entries, latin1, nil
}

func (jksFormat) keys(data []byte, password string) (keys []crypto.PrivateKey, chain []*x509.Certificate, err error) {
	entries, latin1, err := openJKS(data, password)
	if err != nil {
		return nil, nil, err
	}
	for _, alias := range entries.Aliases() {
		if !entries.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := entries.GetPrivateKeyEntry(alias, latin1)
		if err != nil {
			return nil, nil, fmt.Errorf("entry %q must have the store's password: %w", alias, err)
		}
		key, err := x509.ParsePKCS8PrivateKey(entry.PrivateKey)
		if err != nil {
			return nil, nil, fmt.Errorf("entry %q: %w", alias, err)
		}
		keys = append(keys, key)
		for _, link := range entry.CertificateChain {
			if chain, err = appendParsed(chain, link.Content); err != nil {
				return nil, nil, fmt.Errorf("entry %q: %w", alias, err)
			}
		}
	}
	return keys, chain, nil
}

func (jksFormat) trusted(data []byte, password string) (certificates []*x509.Certificate, err error) {
	entries, _, err := openJKS(data, password)
	if err != nil {
		return nil, err
	}
	for _, alias := range entries.Aliases() {
		entry, err := entries.GetTrustedCertificateEntry(alias)
		if err != nil {
			continue // It is a key.
		}
		if certificates, err = appendParsed(certificates, entry.Certificate.Content); err != nil {
			return nil, fmt.Errorf("entry %q: %w", alias, err)
		}
	}
	return certificates, nil
}

func appendParsed(certificates []*x509.Certificate, der []byte) ([]*x509.Certificate, error) {
	certificate, err := x509.ParseCertificate(der)
	return append(certificates, certificate), err
}
