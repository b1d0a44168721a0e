package keystore

import (
	"bytes"
	"crypto"
	"crypto/cipher"
	"crypto/des"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"

	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/unicode"
)

const howToConvertKey = "convert it with `openssl pkcs8 -topk8 -v2 aes256`"

// sha1And3DES is `openssl pkcs8 -v1 PBE-SHA1-3DES`. ZooKeeper's users have such
// keys, since it cannot read PBES2, which is all that the library can.
var sha1And3DES = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 1, 3}

// decryptKey reads an encrypted PKCS #8 key.
func decryptKey(der []byte, password string) (key crypto.PrivateKey, err error) {
	if password == "" {
		return nil, errors.New("encrypted, and no password is set")
	}
	var encrypted struct {
		Algorithm pkix.AlgorithmIdentifier
		Data      []byte
	}
	if _, err := asn1.Unmarshal(der, &encrypted); err != nil {
		return nil, errPassword
	}
	// A block cipher panics on a text or an IV of the wrong length.
	defer func() {
		if recover() != nil {
			err = errPassword
		}
	}()
	if encrypted.Algorithm.Algorithm.Equal(sha1And3DES) {
		if key, err = decrypt3DES(encrypted.Data, encrypted.Algorithm.Parameters.FullBytes, password); err != nil {
			return nil, errPassword
		}
	} else if key, err = pkcs8.ParsePKCS8PrivateKey(der, []byte(password)); err != nil {
		return nil, fmt.Errorf("%w; if the password is right, %s", err, howToConvertKey)
	}
	return key, nil
}

type derivation struct {
	Salt       []byte
	Iterations int
}

func decrypt3DES(data, parameters []byte, password string) (crypto.PrivateKey, error) {
	var d derivation
	if _, err := asn1.Unmarshal(parameters, &d); err != nil {
		return nil, err
	}
	secret, err := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().Bytes([]byte(password + "\x00"))
	if err != nil {
		return nil, err
	}
	const forKey, forIV = 1, 2
	block, err := des.NewTripleDESCipher(d.derive(secret, forKey, 24))
	if err != nil {
		return nil, err
	}
	cipher.NewCBCDecrypter(block, d.derive(secret, forIV, des.BlockSize)).CryptBlocks(data, data)
	return x509.ParsePKCS8PrivateKey(data) // It passes over the padding.
}

// derive is the function of RFC 7292, appendix B.2, with SHA-1.
func (d derivation) derive(secret []byte, purpose byte, size int) []byte {
	fillBlocks := func(b []byte) []byte {
		blocks := (len(b) + sha1.BlockSize - 1) / sha1.BlockSize
		return bytes.Repeat(b, sha1.BlockSize)[:blocks*sha1.BlockSize]
	}
	input := slices.Concat(fillBlocks(d.Salt), fillBlocks(secret))
	var output []byte
	for len(output) < size {
		sum := sha1.Sum(slices.Concat(fillBlocks([]byte{purpose}), input))
		for range d.Iterations - 1 {
			sum = sha1.Sum(sum[:])
		}
		output = append(output, sum[:]...)
		// Each block, as a big-endian number, grows by the repeated sum plus one.
		for block := range slices.Chunk(input, sha1.BlockSize) {
			carry := 1
			for i := range slices.Backward(block) {
				carry += int(block[i]) + int(sum[i%len(sum)])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return output[:size]
}
