package keystore_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/unicode"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/coordd/coordd/internal/keystore"
	"github.com/coordd/coordd/internal/keystore/certtest"
)

const password = "pässword"

type storePair struct{ key, trust []byte }

// everyFormat returns stores for a server whose certificate comes from an intermediate authority.
func everyFormat(t *testing.T, root *certtest.Identity) map[string]storePair {
	intermediate := root.Issue("intermediate")
	server := intermediate.Issue("server", loopback)
	get := func(data []byte, err error) []byte {
		t.Helper()
		must(t, err)
		return data
	}
	asJKS := func(add func(jks.KeyStore, []byte) error) []byte {
		entries, latin1, file := jks.New(), []byte("p\xe4ssword"), &bytes.Buffer{}
		must(t, add(entries, latin1))
		must(t, entries.Store(file, latin1))
		return file.Bytes()
	}
	link := func(id *certtest.Identity) jks.Certificate {
		return jks.Certificate{Type: "X509", Content: id.Leaf.Raw}
	}
	withKey := func(kind string, der []byte) storePair {
		key := pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
		return storePair{slices.Concat(intermediate.TrustStore(), server.TrustStore(), key), root.TrustStore()}
	}
	retyped := func(change func(string) string) storePair {
		return storePair{[]byte(change(string(server.KeyStore()))), []byte(change(string(root.TrustStore())))}
	}
	return map[string]storePair{
		"PEM":           {server.KeyStore(), root.TrustStore()},
		"encrypted PEM": withKey("ENCRYPTED PRIVATE KEY", get(pkcs8.MarshalPrivateKey(server.PrivateKey, []byte(password), nil))),
		"SEC 1 PEM":     withKey("EC PRIVATE KEY", get(x509.MarshalECPrivateKey(server.PrivateKey.(*ecdsa.PrivateKey)))),
		"indented PEM":  retyped(func(s string) string { return "notes\n  " + strings.ReplaceAll(s, "\n", " \n\n  ") }),
		"Notepad's PEM": retyped(func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") }),
		"UTF-16 PEM": retyped(func(s string) string {
			return string(get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(s))))
		}),
		"PKCS12": {
			get(pkcs12.Modern.Encode(server.PrivateKey, server.Leaf, []*x509.Certificate{root.Leaf, intermediate.Leaf}, password)),
			get(pkcs12.Legacy.EncodeTrustStore([]*x509.Certificate{root.Leaf}, password)),
		},
		"JKS": {
			asJKS(func(entries jks.KeyStore, password []byte) error {
				return entries.SetPrivateKeyEntry("server", jks.PrivateKeyEntry{
					PrivateKey:       get(x509.MarshalPKCS8PrivateKey(server.PrivateKey)),
					CertificateChain: []jks.Certificate{link(server), link(intermediate)},
				}, password)
			}),
			asJKS(func(entries jks.KeyStore, _ []byte) error {
				return entries.SetTrustedCertificateEntry("root", jks.TrustedCertificateEntry{Certificate: link(root)})
			}),
		},
	}
}

func TestEveryFormatServesAndVerifies(t *testing.T) {
	root := certtest.SelfSigned(t, "root")
	for name, files := range everyFormat(t, root) {
		t.Run(name, func(t *testing.T) {
			server := load(t, keystore.Clients, root, root,
				"keyStore.location="+write(t, files.key), "keyStore.password="+password,
				"trustStore.location="+write(t, files.trust), "trustStore.password=overridden",
				"trustStore.passwordPath="+write(t, []byte("\ufeff"+password+"\r\n \r\n"))).Server()
			got := handshake(t, server, root.ClientConfig(root.Issue("alice")))
			must(t, got.err)
			if served := got.state.PeerCertificates[0].Subject.CommonName; served != "server" || got.identity != "CN=alice" {
				t.Errorf("the client met %q and the server %q", served, got.identity)
			}
			expect(t, handshake(t, server, root.ClientConfig(certtest.SelfSigned(t, "alice"))).err, "unknown authority")
		})
	}
}

func TestUnusableStoresAreExplained(t *testing.T) {
	root := certtest.SelfSigned(t, "root")
	formats := everyFormat(t, root)
	keyOnly, _, _ := bytes.Cut(root.KeyStore(), []byte("-----BEGIN CERT"))
	block, _ := pem.Decode(keyOnly)
	block.Headers = map[string]string{"DEK-Info": "AES-128-CBC,00"}
	for _, test := range []struct {
		store    string
		data     []byte
		password string
		want     string
	}{
		{"keyStore", formats["JKS"].key, "hunter2", "password is wrong"},
		{"keyStore", formats["JKS"].key, password + " ", "ends with a blank"},
		{"keyStore", formats["PKCS12"].key, "hunter2", "password is wrong"},
		{"keyStore", formats["encrypted PEM"].key, "hunter2", "password"},
		{"keyStore", formats["encrypted PEM"].key, "", "no password is set"},
		{"keyStore", formats["JKS"].trust, password, "0 private keys"},
		{"keyStore", slices.Concat(keyOnly, root.KeyStore()), "", "2 private keys"},
		{"keyStore", slices.Concat(keyOnly, root.Issue("other").TrustStore()), "", "no certificate for its private key"},
		{"keyStore", pem.EncodeToMemory(block), "", "openssl pkcs8"},
		{"keyStore", nil, "", "not a PEM, PKCS12 or JKS file"},
		{"trustStore", formats["JKS"].key, password, "no trusted certificate"},
		{"trustStore", formats["PKCS12"].key, password, "only certificates"},
		{"trustStore", formats["PKCS12"].trust, "hunter2", "password is wrong"},
		{"trustStore", slices.Concat(root.TrustStore(), root.TrustStore()[:200]), "", "cut short"},
	} {
		_, err := tryLoad(keystore.Clients, root, root, test.store+".location="+write(t, test.data), test.store+".password="+test.password)
		expect(t, err, test.want)
		expect(t, err, "ssl."+test.store+".location")
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in: %v", err)
		}
	}
}

func TestHalfWrittenFileKeepsTheOldCertificate(t *testing.T) {
	root := certtest.SelfSigned(t, "root")
	formats, client := everyFormat(t, root), root.ClientConfig(root.Issue("alice"))
	for _, name := range []string{"encrypted PEM", "PKCS12", "JKS"} {
		t.Run(name, func(t *testing.T) {
			path, log := root.Issue("old", loopback).KeyStoreFile(), &strings.Builder{}
			stores := load(t, keystore.Clients, root, root, "keyStore.location="+path, "keyStore.password="+password)
			stores.Logger = slog.New(slog.NewTextHandler(log, nil))
			server := stores.Server()
			serves := func(want string) {
				t.Helper()
				got := handshake(t, server, client)
				must(t, got.err)
				if name := got.state.PeerCertificates[0].Subject.CommonName; name != want {
					t.Fatalf("served %q, want %q", name, want)
				}
			}

			must(t, os.Remove(path))
			serves("old")
			serves("old")
			if n := strings.Count(log.String(), "keeping the old certificates"); n != 1 {
				t.Errorf("%d warnings for one change:\n%s", n, log)
			}
			fresh := formats[name].key
			for size := 0; size < len(fresh)-1; size += 97 {
				must(t, os.WriteFile(path, fresh[:size], 0o600))
				serves("old")
			}
			must(t, os.WriteFile(path, fresh, 0o600))
			serves("server")
		})
	}
}

func TestTrustStoreIsReloadedUnlessForbidden(t *testing.T) {
	old, fresh := certtest.SelfSigned(t, "old", loopback), certtest.SelfSigned(t, "fresh")
	path := old.TrustStoreFile()
	reloading := load(t, keystore.Clients, old, old, "trustStore.location="+path)
	reloading.Logger = slog.New(slog.DiscardHandler)
	fixed := load(t, keystore.Clients, old, old, "trustStore.location="+path, "client.certReload=false")
	must(t, os.WriteFile(path, fresh.TrustStore(), 0o600))

	expect(t, handshake(t, reloading.Server(), old.ClientConfig(fresh)).err, "")
	expect(t, handshake(t, reloading.Server(), old.ClientConfig(old)).err, "unknown authority")
	expect(t, handshake(t, fixed.Server(), old.ClientConfig(fresh)).err, "unknown authority")
	expect(t, handshake(t, fixed.Server(), old.ClientConfig(old)).err, "")
}
