package keystore_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/keystore"
	"github.com/coordd/coordd/internal/keystore/certtest"
)

const loopback = "127.0.0.1"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "store")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

// tryLoad takes "key=value" lines, with or without the prefix. The last of two wins.
func tryLoad(prefix keystore.Prefix, own, trusted *certtest.Identity, lines ...string) (*keystore.Stores, error) {
	values := map[string]string{"keyStore.location": own.KeyStoreFile(), "trustStore.location": trusted.TrustStoreFile()}
	for _, line := range lines {
		key, value, _ := strings.Cut(line, "=")
		values[key] = value
	}
	return keystore.Load(prefix, func(key string) string { return values[strings.TrimPrefix(key, string(prefix))] })
}

func load(t *testing.T, prefix keystore.Prefix, own, trusted *certtest.Identity, lines ...string) *keystore.Stores {
	t.Helper()
	stores, err := tryLoad(prefix, own, trusted, lines...)
	must(t, err)
	return stores
}

// socketPair returns both ends of a connection over loopback.
func socketPair(t *testing.T) (client, server net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", loopback+":0")
	must(t, err)
	defer listener.Close()
	client, err = net.Dial("tcp", listener.Addr().String())
	must(t, err)
	server, err = listener.Accept()
	must(t, err)
	t.Cleanup(func() { client.Close(); server.Close() })
	return client, server
}

// An outcome is what the two ends of a handshake saw.
type outcome struct {
	identity string              // by the server
	state    tls.ConnectionState // by the client
	err      error
}

func handshake(t *testing.T, server, client *tls.Config) (o outcome) {
	t.Helper()
	near, far := socketPair(t)
	accepted := make(chan error)
	go func() {
		conn, identity, err := keystore.Accept(t.Context(), far, server, false)
		if err == nil {
			o.identity, err = identity, conn.Close()
		}
		accepted <- err
	}()
	conn := tls.Client(near, client)
	_, err := io.ReadAll(conn)
	near.Close()
	o.err = errors.Join(err, <-accepted)
	o.state = conn.ConnectionState()
	return o
}

// expect checks that err mentions want, or is nil if want is empty.
func expect(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want %q", err, want)
	}
}
