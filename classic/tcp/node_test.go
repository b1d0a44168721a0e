package tcp_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/central"
	"github.com/coordd/coordd/classic/multicast"
	"github.com/coordd/coordd/classic/ricart"
	"github.com/coordd/coordd/classic/tcp"
)

func TestMessagesArriveOnceAndInOrderThroughBrokenConnections(t *testing.T) {
	const messages = 2000
	type message = multicast.Message[[]byte]
	g, ctx := newGroup(t, 2, 5000), patience(t)
	payload := func(i int) []byte { return []byte{byte(i >> 8), byte(i), 0xff} }

	delivered := make(chan []byte, 2*messages)
	config := g.config(1)
	closing(tcp.Start(config, multicast.New[[]byte](config.Place()), func(e classic.Event[message]) {
		if e.Kind == classic.Received {
			delivered <- e.Message.Payload
		}
	}))(t)
	config = g.config(0)
	peer := multicast.New[[]byte](config.Place())
	sender := closing(tcp.Start(config, peer, nil))(t)
	for i := range messages {
		wantNoError(t, sender.Do(ctx, func(out *classic.Output[message]) { peer.Multicast(payload(i), out) }))
	}
	for i := range messages {
		select {
		case got := <-delivered:
			if string(got) != string(payload(i)) {
				t.Fatalf("message %d is %v", i, got)
			}
		case <-ctx.Done():
			t.Fatalf("message %d never came", i)
		}
	}
	if g.cuts() == 0 {
		t.Error("no connection broke")
	}
}

func TestBadConfigurations(t *testing.T) {
	local := []string{"127.0.0.1:1", "[::1]:1", "localhost:2"}
	for text, config := range map[string]tcp.Config{
		"not an index":       {Peers: local, Self: 3},
		"of the 0":           {},
		"is not host:port":   {Peers: []string{"127.0.0.1"}},
		"the same address":   {Peers: append(local[:3:3], local[1])},
		"off loopback":       {Peers: append(local[:3:3], "peer.invalid:1")},
		"set TLS":            {Peers: []string{":1"}},
		"set its ClientAuth": {Peers: local, TLS: &tls.Config{}},
		"AllowRestarts":      {Peers: []string{"127.0.0.1:0"}, AllowRestarts: true},
	} {
		_, err := tcp.NewLock(config, ricart.New)
		wantError(t, err, text)
	}
}

// runningPeer starts peer 1 of a pair, and keeps it from reaching peer 0, so
// that only peer 0 can be refused.
func runningPeer[M classic.Message](t *testing.T, machine classic.Machine[M]) (config tcp.Config) {
	g := newGroup(t, 2, 0)
	closing(tcp.Start(g.config(1), machine, nil))(t)
	config = g.config(0)
	g.ports[0].lead("")
	return config
}

func wantStop[M classic.Message](t *testing.T, config tcp.Config, machine classic.Machine[M], text string) {
	t.Helper()
	wantError(t, closing(tcp.Start(config, machine, nil))(t).Do(patience(t), func(*classic.Output[M]) {}), text)
}

func TestMismatchedPeersAreToldWhy(t *testing.T) {
	place := classic.Place{Size: 2}
	wantStop(t, runningPeer(t, central.New(place)), ricart.New(place), "MessageType:central.Message")

	config := runningPeer(t, central.New(place))
	config.Peers, config.Self = []string{config.Peers[1], config.Peers[0]}, 1
	wantStop(t, config, central.New(place), "that address is peer 1's")

	wantStop(t, runningPeer(t, central.New(place)), multicast.New[struct{ hidden int }](place), "encode a message")
}

// A riddle can be encoded, but not decoded.
type riddle struct{ Asked bool }

func (riddle) GobEncode() ([]byte, error) { return []byte{1}, nil }
func (*riddle) GobDecode([]byte) error    { return errors.New("no answer") }

func TestAMessageThatCannotBeDecodedStopsItsReceiver(t *testing.T) {
	g, ctx := newGroup(t, 2, 0), patience(t)
	receiver := closing(tcp.Start(g.config(0), multicast.New[*riddle](classic.Place{Size: 2}), nil))(t)
	peer := multicast.New[*riddle](classic.Place{Self: 1, Size: 2})
	wantNoError(t, closing(tcp.Start(g.config(1), peer, nil))(t).Do(ctx, func(out *classic.Output[multicast.Message[*riddle]]) {
		peer.Multicast(&riddle{true}, out)
	}))
	select {
	case <-receiver.Done():
	case <-ctx.Done():
	}
	wantError(t, receiver.Err(), "decode a message from peer 1: no answer")
}

func TestStrangersDoNoHarm(t *testing.T) {
	g := newGroup(t, 2, 0)
	all := locks(g, ricart.New)
	for _, text := range []string{"GET / HTTP/1.1\r\n\r\n", "\xfc\x7f\xff\xff\xff", strings.Repeat("\x01", 10000)} {
		conn := closing(net.Dial("tcp", g.addresses[0]))(t)
		_, _ = io.WriteString(conn, text) // It may be hung up on at any point.
	}
	wantNoError(t, all[1].Lock(patience(t)), all[1].Unlock())
}

// mutualTLS returns a configuration that trusts only its own new certificate.
func mutualTLS(t *testing.T) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	wantNoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))(t)
	pool := x509.NewCertPool()
	pool.AddCert(must(x509.ParseCertificate(der))(t))
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		RootCAs:      pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
	}
}

func TestTLSAdmitsOnlyTheGroup(t *testing.T) {
	g, ours, theirs := newGroup(t, 2, 0), mutualTLS(t), mutualTLS(t)
	theirs.RootCAs = ours.RootCAs
	join := func(id classic.ID, security *tls.Config) *tcp.Lock[central.Message] {
		config := g.config(id)
		config.TLS = security
		return closing(tcp.NewLock(config, central.New))(t)
	}
	join(0, ours)
	for _, security := range []*tls.Config{theirs, nil} {
		stranger := join(1, security)
		wantNoLock(t, stranger)
		wantNoError(t, stranger.Close())
	}
	wantNoError(t, join(1, ours).Lock(patience(t)))
}
