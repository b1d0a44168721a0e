package keystore

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

type pemFormat struct{}

// lineBreak takes in indentation and blank lines, which ZooKeeper allows and encoding/pem does not.
var lineBreak = regexp.MustCompile(`\s*[\r\n]\s*`)

func pemBlocks(data []byte) ([]*pem.Block, error) {
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	text = lineBreak.ReplaceAll(bytes.TrimSpace(text), []byte("\n"))
	var blocks []*pem.Block
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	// Decode passes over a broken block in silence.
	switch begun := bytes.Count(text, []byte("-----BEGIN")); {
	case begun == 0:
		return nil, errors.New("not a PEM, PKCS12 or JKS file")
	case begun != len(blocks):
		return nil, errors.New("a PEM block is cut short or damaged")
	}
	return blocks, nil
}

func (pemFormat) keys(data []byte, password string) (keys []crypto.PrivateKey, chain []*x509.Certificate, err error) {
	blocks, err := pemBlocks(data)
	if err != nil {
		return nil, nil, err
	}
	for _, block := range blocks {
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			key, err := parseKey(block, password)
			if err != nil {
				return nil, nil, fmt.Errorf("its private key: %w", err)
			}
			keys = append(keys, key)
		}
	}
	chain, err = certificatesIn(blocks)
	return keys, chain, err
}

func (pemFormat) trusted(data []byte, _ string) ([]*x509.Certificate, error) {
	blocks, err := pemBlocks(data)
	if err != nil {
		return nil, err
	}
	return certificatesIn(blocks)
}

func certificatesIn(blocks []*pem.Block) (certificates []*x509.Certificate, err error) {
	for _, block := range blocks {
		if block.Type == "CERTIFICATE" {
			if certificates, err = appendParsed(certificates, block.Bytes); err != nil {
				return nil, fmt.Errorf("certificate %d: %w", len(certificates), err)
			}
		}
	}
	return certificates, nil
}

func parseKey(block *pem.Block, password string) (crypto.PrivateKey, error) {
	switch {
	case block.Headers["DEK-Info"] != "":
		return nil, errors.New("encrypted in OpenSSL's old form; " + howToConvertKey)
	case block.Type == "ENCRYPTED PRIVATE KEY":
		return decryptKey(block.Bytes, password)
	case block.Type == "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(block.Bytes)
	case block.Type == "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(block.Bytes)
	default:
		return x509.ParsePKCS8PrivateKey(block.Bytes)
	}
}
