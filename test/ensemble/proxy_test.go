package ensemble_test

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/coordd/coordd/test/ensemble"
)

// A fault test proves nothing if its proxies let everything through.
func TestProxyFailsAsToldAndRecovers(t *testing.T) {
	check := func(what string, got, want error) {
		t.Helper()
		if !errors.Is(got, want) {
			t.Fatalf("%s: got %v, want %v", what, got, want)
		}
	}
	send := func(c net.Conn) {
		t.Helper()
		_, err := c.Write([]byte{1})
		check("write", err, nil)
	}
	receive := func(c net.Conn, wait time.Duration) error {
		check("set a deadline", c.SetReadDeadline(time.Now().Add(wait)), nil)
		_, err := c.Read(make([]byte, 1))
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check("listen", err, nil)
	defer listener.Close()
	proxy := ensemble.NewProxy(t, listener.Addr().String())

	accept := proxy.Refuse()
	_, err = net.Dial("tcp", proxy.Addr)
	check("dial while refused", err, syscall.ECONNREFUSED)
	accept()
	near, err := net.Dial("tcp", proxy.Addr)
	check("dial", err, nil)
	defer near.Close()
	far, err := listener.Accept()
	check("accept", err, nil)
	defer far.Close()

	release, releaseOther := proxy.Hold(ensemble.Outward), proxy.Hold(ensemble.Outward)
	send(near)
	send(far)
	check("the direction that is not held", receive(near, ensemble.Patience), nil)
	releaseOther()
	check("the direction that is still held", receive(far, 50*time.Millisecond), os.ErrDeadlineExceeded)
	release()
	check("after the release", receive(far, ensemble.Patience), nil)

	const delay = 30 * time.Millisecond
	restore, began := proxy.Slow(delay), time.Now()
	send(near)
	check("a slow link", receive(far, ensemble.Patience), nil)
	if took := time.Since(began); took < delay {
		t.Errorf("a byte took %v on a link that is %v slower", took, delay)
	}
	restore()

	proxy.Drop()
	check("after a drop", receive(near, ensemble.Patience), io.EOF)
}
