package backup

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/operator"
	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

const secret = "a secret of some length"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var lastEntry = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func sample(t *testing.T) (backup []byte) {
	t.Helper()
	var buffer bytes.Buffer
	sessions := []session.Session{{ID: 7, Password: session.HashPassword(nil), Timeout: time.Second}}
	must(t, Capture(state.Assemble(znode.NewTree(), sessions, 42, lastEntry))(&buffer))
	return buffer.Bytes()
}

func load(t *testing.T, contents []byte) (*state.Machine, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "backup")
	must(t, os.WriteFile(path, contents, 0o600))
	_, machine, err := Load(t.Context(), path, io.Discard)
	return machine, err
}

func TestAnyDamageIsRefused(t *testing.T) {
	whole := sample(t)
	for i := range whole {
		changed := slices.Clone(whole)
		changed[i] ^= 4
		for _, damaged := range [][]byte{changed, whole[:i], append(slices.Clip(whole), byte(i))} {
			if _, err := load(t, damaged); err == nil {
				t.Fatalf("damage at byte %d was accepted", i)
			}
		}
	}
	if _, err := load(t, []byte(`{"coorddBackup":2,"taken":0}`+"\n")); err == nil || !strings.Contains(err.Error(), "format, 2, is newer") {
		t.Errorf("a newer format: got %v", err)
	}
}

func TestStartingAfresh(t *testing.T) {
	afresh := func(after time.Duration) (*state.Machine, error) {
		machine, err := load(t, sample(t))
		must(t, err)
		return machine, machine.StartAfresh(lastEntry.Add(after))
	}
	first, err := afresh(time.Hour)
	if must(t, err); first.Zxid() != 42+3600*10_000_000 || first.Sessions.Get(7).Password == session.HashPassword(nil) {
		t.Errorf("got zxid %d and %+v", first.Zxid(), first.Sessions.Get(7))
	}
	// A restore of a restore must not get ahead of a later one of the original.
	must(t, first.StartAfresh(lastEntry.Add(2*time.Hour)))
	second, err := afresh(2*time.Hour + time.Millisecond)
	if must(t, err); second.Zxid() <= first.Zxid() {
		t.Errorf("the zxid went from %v to %v", first.Zxid(), second.Zxid())
	}
	if _, err := afresh(-time.Second); err == nil || !strings.Contains(err.Error(), "correct the clock") {
		t.Errorf("with a clock that is behind, got %v", err)
	}
}

// A secretGate is for clients that do not log in.
type secretGate struct {
	operator.Gate
	config *tls.Config
}

func (g secretGate) SecretTLS() (*tls.Config, error) { return g.config, nil }

// serveOnce answers one request for a backup with send.
func serveOnce(t *testing.T, secret string, send func(io.WriteCloser)) (address string, accepted <-chan error) {
	t.Helper()
	config, err := operator.TLS(secret)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	result := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = io.ReadFull(conn, []byte(Word)) // A failure shows in Accept.
		stream, err := operator.Accept(conn, secretGate{config: config})
		if result <- err; err == nil {
			send(stream)
		}
	}()
	return listener.Addr().String(), result
}

func TestAFailedFetchLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	whole := sample(t)
	for _, c := range []struct {
		cause string
		then  func()
	}{
		{"cut short", func() {}},
		{"canceled", func() { cancel() }},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "backup")
		address, _ := serveOnce(t, secret, func(w io.WriteCloser) {
			_, _ = w.Write(whole[:len(whole)-1])
			c.then()
			_ = w.Close()
		})
		_, err := Fetch(ctx, operator.Target{Addresses: []string{address}, Secret: secret}, path, io.Discard)
		if left, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), c.cause) || len(left) > 0 {
			t.Errorf("got %v and the files %v, want %q", err, left, c.cause)
		}
	}
}

func TestFetchMovesOnFromAMemberThatFails(t *testing.T) {
	whole, path := sample(t), filepath.Join(t.TempDir(), "backup")
	from := operator.Target{Secret: secret}
	for _, sent := range [][]byte{slices.Repeat(whole, 2), whole} {
		address, _ := serveOnce(t, secret, func(w io.WriteCloser) {
			_, _ = w.Write(sent)
			_ = w.Close()
		})
		from.Addresses = append(from.Addresses, address)
	}
	header, err := Fetch(t.Context(), from, path, io.Discard)
	if saved, _ := os.ReadFile(path); err != nil || header.Zxid != 42 || !bytes.Equal(saved, whole) {
		t.Errorf("got %+v and %d bytes, %v", header, len(saved), err)
	}
}

func TestAClientWithoutTheSecretIsSentNothing(t *testing.T) {
	address, accepted := serveOnce(t, secret, func(io.WriteCloser) {})
	// Unlike Fetch, this client does not mind whom it talks to.
	config, err := operator.TLS("another secret altogether")
	must(t, err)
	config.VerifyConnection = nil
	conn, err := net.Dial("tcp", address)
	must(t, err)
	defer conn.Close()
	const bySecret = "\x01\x00\x00"
	_, writeErr := io.WriteString(conn, Word+bySecret)
	_, readErr := io.ReadFull(conn, []byte("coordd operator\n"))
	must(t, errors.Join(writeErr, readErr))
	_ = tls.Client(conn, config).Handshake() // The server's verdict comes after its end.
	if err := <-accepted; err == nil || !strings.Contains(err.Error(), "different cluster secret") {
		t.Errorf("accepting the client: %v", err)
	}
}
