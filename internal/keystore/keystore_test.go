package keystore_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/keystore"
	"github.com/coordd/coordd/internal/keystore/certtest"
)

func TestSettingsAreRefusedByName(t *testing.T) {
	root := certtest.SelfSigned(t, "root")
	for _, prefix := range []keystore.Prefix{keystore.Clients, keystore.Peers} {
		lines := []string{
			"crl=true", "ocsp=TRUE", "context.supplier.class=a.B", "authProvider=custom", "clientAuth=yes",
			"keyStore.type=BCFKS", "trustStore.type=JCEKS", "keyStore.location=", "trustStore.location=",
			"keyStore.location=/missing", "trustStore.passwordPath=/missing", "hostnameVerification=no",
			"protocol=TLSv1.1", "enabledProtocols=TLSv1,TLSv1.1", "enabledProtocols=TLSv1.2,tls13",
			"ciphersuites=TLS_RSA_WITH_RC4_128_SHA", "ciphersuites=TLS_AES_256_GCM_SHA384",
		}
		if prefix == keystore.Peers {
			lines = append(lines, "clientAuth=want", "clientAuth=none")
		}
		for _, line := range lines {
			_, err := tryLoad(prefix, root, root, line)
			key, _, _ := strings.Cut(line, "=")
			if blame, ok := errors.AsType[*keystore.KeyError](err); !ok || blame.Key != string(prefix)+key {
				t.Errorf("%s%s: got %v", prefix, line, err)
			}
		}
	}
}

func TestClientAuth(t *testing.T) {
	root := certtest.SelfSigned(t, "root", loopback)
	alice, stranger := root.Issue("alice"), certtest.SelfSigned(t, "alice")
	for _, test := range []struct {
		lines         string
		client        *certtest.Identity
		identity, err string
	}{
		{"", alice, "CN=alice", ""},
		{"", nil, "", "didn't provide a certificate"},
		{"clientAuth=want", alice, "CN=alice", ""},
		{"clientAuth=WANT", nil, "", ""},
		{"clientAuth=want", stranger, "", "unknown authority"},
		{"clientAuth=none trustStore.location=", stranger, "", ""},
		{"clientHostnameVerification=true", alice, "", "IP SANs"},
		{"clientHostnameVerification=true", root.Issue("bob", loopback), "CN=bob", ""},
		{"clientHostnameVerification=true clientAuth=want", nil, "", ""},
	} {
		t.Run(test.lines, func(t *testing.T) {
			got := handshake(t, load(t, keystore.Clients, root, root, strings.Fields(test.lines)...).Server(), root.ClientConfig(test.client))
			expect(t, got.err, test.err)
			if got.identity != test.identity {
				t.Errorf("identity %q, want %q", got.identity, test.identity)
			}
		})
	}
}

func TestProtocolsAndSuites(t *testing.T) {
	root := certtest.SelfSigned(t, "root", loopback)
	const (
		aes256 = "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"
		all13  = "TLS_AES_128_GCM_SHA256,TLS_AES_256_GCM_SHA384,TLS_CHACHA20_POLY1305_SHA256"
	)
	for _, test := range []struct {
		line           string
		versions, only string
	}{
		{"", "TLS 1.2;TLS 1.3;", ""},
		{"protocol=TLSv1.2", "TLS 1.2;", ""},
		{"protocol=TLSv1.3", "TLS 1.3;", ""},
		{"enabledProtocols=TLSv1.1, TLSv1.2, TLSv1.3", "TLS 1.2;TLS 1.3;", ""},
		{"ciphersuites=TLS_DHE_RSA_WITH_AES_256_GCM_SHA384," + aes256, "TLS 1.2;", aes256},
		{"ciphersuites=" + all13, "TLS 1.3;", ""},
	} {
		server, versions := load(t, keystore.Clients, root, root, test.line).Server(), ""
		for _, version := range []uint16{tls.VersionTLS11, tls.VersionTLS12, tls.VersionTLS13} {
			client := root.ClientConfig(root)
			client.MinVersion, client.MaxVersion = version, version
			if got := handshake(t, server, client); got.err == nil {
				versions += tls.VersionName(version) + ";"
				if suite := tls.CipherSuiteName(got.state.CipherSuite); test.only != "" && suite != test.only {
					t.Errorf("%s: used %s", test.line, suite)
				}
			}
		}
		if versions != test.versions {
			t.Errorf("%s: spoke %q, want %q", test.line, versions, test.versions)
		}
	}
}

func TestMembersCheckEachOther(t *testing.T) {
	root := certtest.SelfSigned(t, "root")
	good, elsewhere := root.Issue("good", loopback), root.Issue("elsewhere", "zk9.test")
	stranger := certtest.SelfSigned(t, "stranger", loopback)
	const noLookup = "allowReverseDnsLookup=false"
	for name, test := range map[string]struct {
		dialer, acceptor *certtest.Identity
		host, line, err  string
	}{
		"by address":            {good, good, loopback, noLookup, ""},
		"by name":               {good, elsewhere, "zk9.test", noLookup, ""},
		"by common name":        {root.Issue(loopback), root.Issue("zk1.test"), "zk1.test", noLookup, ""},
		"common name overruled": {good, root.Issue("zk1.test", "zk9.test"), "zk1.test", noLookup, "not zk1.test"},
		"acceptor elsewhere":    {good, elsewhere, loopback, noLookup, "IP SANs"},
		"dialer elsewhere":      {elsewhere, good, loopback, noLookup, "IP SANs"},
		"dialer unchecked":      {elsewhere, good, loopback, "clientHostnameVerification=false", ""},
		"both unchecked":        {elsewhere, elsewhere, loopback, "hostnameVerification=false", ""},
		"strange acceptor":      {good, stranger, loopback, "hostnameVerification=false", "unknown authority"},
		"strange dialer":        {stranger, good, loopback, "hostnameVerification=false", "unknown authority"},
		// The hosts file answers these.
		"by reverse lookup":   {root.Issue("a", "localhost"), root.Issue("b", "localhost"), loopback, "", ""},
		"no reverse lookup":   {good, root.Issue("b", "localhost"), loopback, noLookup, "IP SANs"},
		"another name's host": {good, elsewhere, loopback, "", "IP SANs"},
	} {
		t.Run(name, func(t *testing.T) {
			dialer, acceptor := load(t, keystore.Peers, test.dialer, root, test.line), load(t, keystore.Peers, test.acceptor, root, test.line)
			expect(t, handshake(t, acceptor.Server(), dialer.Client(test.host+":2888")).err, test.err)
		})
	}
}

func TestOnePortTakesTLSAndPlaintext(t *testing.T) {
	root := certtest.SelfSigned(t, "root", loopback)
	config := load(t, keystore.Clients, root, root).Server()
	for _, test := range []struct {
		secure, allowPlaintext bool
		identity               string
		err                    error
	}{
		{true, true, "CN=root", nil},
		{false, true, "", nil},
		{false, false, "", keystore.ErrPlaintext},
	} {
		client, socket := socketPair(t)
		if test.secure {
			client = tls.Client(client, root.ClientConfig(root))
		}
		go func() { _, _ = io.WriteString(client, "ruok") }()
		conn, identity, err := keystore.Accept(t.Context(), socket, config, test.allowPlaintext)
		if !errors.Is(err, test.err) || identity != test.identity {
			t.Fatalf("%+v: got %q, %v", test, identity, err)
		}
		if err == nil {
			if word, err := io.ReadAll(io.LimitReader(conn, 4)); string(word) != "ruok" {
				t.Errorf("%+v: read %q, %v", test, word, err)
			}
		}
	}
}

func TestAcceptGivesUpOnASilentClient(t *testing.T) {
	client, socket := socketPair(t)
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, _, err := keystore.Accept(ctx, socket, &tls.Config{}, true); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if _, err := client.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the client read: %v", err)
	}
}
