package client_test

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/keystore/certtest"
	"github.com/coordd/coordd/internal/sasl"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/server/servertest"
)

func TestConnectStrings(t *testing.T) {
	for connectString, want := range map[string]string{
		"a":                   "a:2181",
		" a:1 , b:2,/x/y\r\n": "a:1 b:2",
		"::1,[::2],[::3]:4/":  "[::1]:2181 [::2]:2181 [::3]:4",
		"":                    "",
		"/x":                  "",
		"a:":                  "",
		"a:65536":             "",
		"a:1 b:2":             "",
		"a:1/x/":              "",
		"zk://a:1":            "",
	} {
		var dialled []string
		_, err := client.Connect(t.Context(), connectString, client.WithFailFast(), client.WithDialer(func(_ context.Context, address string) (net.Conn, error) {
			dialled = append(dialled, address)
			return nil, errors.New("turned away")
		}))
		slices.Sort(dialled)
		if got := strings.Join(dialled, " "); got != want {
			t.Errorf("%q: dialled %q, want %q", connectString, got, want)
		}
		if want == "" && !errors.Is(err, client.ErrBadArguments) ||
			want != "" && (!errors.Is(err, client.ErrUnreachable) || !strings.Contains(err.Error(), dialled[0]+": turned away")) {
			t.Errorf("%q: %v", connectString, err)
		}
	}
}

// answerDNS plays a name server over a pipe. While known is false, no name exists.
func answerDNS(pipe net.Conn, known bool) {
	defer pipe.Close()
	const lengthBytes = 2
	frame := make([]byte, 512)
	n, _ := pipe.Read(frame)
	var m dnsmessage.Message
	if n < lengthBytes || m.Unpack(frame[lengthBytes:n]) != nil {
		return
	}
	m.Response, m.Authoritative, m.Additionals = true, true, nil
	if question := m.Questions[0]; !known {
		m.RCode = dnsmessage.RCodeNameError
	} else if question.Type == dnsmessage.TypeA {
		m.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: 3600},
			Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
		}}
	}
	answer, _ := m.Pack()
	_, _ = pipe.Write(append([]byte{0, byte(len(answer))}, answer...))
}

func TestNamesAreResolvedAtEveryDial(t *testing.T) {
	e := servertest.New(t, servertest.Options{})
	var queries atomic.Int64
	defer func(real *net.Resolver) { net.DefaultResolver = real }(net.DefaultResolver)
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go answerDNS(far, queries.Add(1) > 4)
		return near, nil
	}}
	c, err := client.Connect(t.Context(), strings.Replace(e.Addr(0), "127.0.0.1", "coordd.test.", 1))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	before := queries.Load()
	if !e.DropConnection(c.SessionID()) {
		t.Fatal("the session had no connection")
	}
	if err := c.Sync(t.Context()); err != nil || queries.Load() == before {
		t.Errorf("reconnected with %v, after %d more queries", err, queries.Load()-before)
	}
}

func TestTLSAndSASLOnEveryConnection(t *testing.T) {
	authority := certtest.SelfSigned(t, "authority")
	pem := authority.Issue("member", "127.0.0.1").KeyStore()
	member, err := tls.X509KeyPair(pem, pem)
	if err != nil {
		t.Fatal(err)
	}
	e := servertest.New(t, servertest.Options{Configure: func(_ int, cfg *server.Config) {
		cfg.TLS, cfg.PortUnification = &tls.Config{Certificates: []tls.Certificate{member}}, true
		cfg.SASL, cfg.RequiredSchemes = sasl.WithPasswords(map[string]string{"ann": "secret"}), []string{"sasl"}
	}})
	secure := client.WithTLS(authority.ClientConfig(nil))
	c, err := client.Connect(t.Context(), e.Addr(0), secure, client.WithSASL("ann", "secret"))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	e.DropConnection(c.SessionID())
	if who, err := c.WhoAmI(t.Context()); !slices.Contains(who, client.Identity{Scheme: "sasl", ID: "ann"}) {
		t.Errorf("she is %v, %v", who, err)
	}

	for name, test := range map[string]struct {
		option client.Option
		want   error
	}{
		"no credentials":    {secure, client.ErrAuthFailed},
		"wrong password":    {client.WithSASL("ann", "guess"), client.ErrAuthFailed},
		"another authority": {client.WithTLS(certtest.SelfSigned(t, "other").ClientConfig(nil)), client.ErrUnreachable},
	} {
		if _, err := client.Connect(t.Context(), e.Addr(0), client.WithFailFast(), test.option); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}
