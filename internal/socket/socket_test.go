//go:build unix

package socket_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"github.com/coordd/coordd/internal/socket"
)

func pair() (one, other net.Conn, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, nil, err
	}
	defer listener.Close()
	if one, err = net.Dial("tcp", listener.Addr().String()); err == nil {
		other, err = listener.Accept()
	}
	return socket.Quick(one), socket.Quick(other), func() { one.Close(); other.Close() }, err
}

func TestAQuickConnKeepsTheContractOfAConn(t *testing.T) { nettest.TestConn(t, pair) }

func TestTryWriteNeverWaitsAndReportsExactlyWhatItWrote(t *testing.T) {
	one, other, stop, err := pair()
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	data := make([]byte, 64<<20)
	source := rand.NewChaCha8([32]byte{})
	_, _ = source.Read(data) // It never fails.
	random, sent := rand.New(source), 0
	for written := 1; written > 0; sent += written {
		var parts [][]byte
		for at, count := sent, 1+random.IntN(3); len(parts) < count; at += len(parts[len(parts)-1]) {
			parts = append(parts, data[at:at+1+random.IntN(100_000)])
		}
		written = socket.TryWrite(one, parts...)
	}
	one.Close()
	if got, err := io.ReadAll(other); err != nil || sent == 0 || !bytes.Equal(got, data[:sent]) {
		t.Errorf("%d bytes were written, and %d arrived, with %v", sent, len(got), err)
	}
}

func TestErrorsAreThoseOfPackageNet(t *testing.T) {
	one, _, stop, err := pair()
	if err != nil {
		t.Fatal(err)
	}
	if err := one.SetReadDeadline(time.Now()); err != nil {
		t.Fatal(err)
	}
	_, late := one.Read(make([]byte, 1))
	stop()
	_, closed := one.Write([]byte{0})
	for want, err := range map[error]error{os.ErrDeadlineExceeded: late, net.ErrClosed: closed} {
		if op, ok := errors.AsType[*net.OpError](err); !ok || !errors.Is(err, want) || op.Op != "read" && op.Op != "write" {
			t.Errorf("got %v, want a read or write error for %v", err, want)
		}
	}
}
