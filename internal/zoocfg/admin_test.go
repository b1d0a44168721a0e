package zoocfg_test

import (
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"testing"

	"github.com/coordd/coordd/internal/keystore/certtest"
	"github.com/coordd/coordd/server"
)

func TestAdminServerSpeaksHTTPSWithTheMembersStores(t *testing.T) {
	authority := certtest.SelfSigned(t, "authority")
	stores := "ssl.quorum.keyStore.location=" + authority.Issue("member", "127.0.0.1").KeyStoreFile() +
		"\nssl.quorum.trustStore.location=" + authority.TrustStoreFile()
	clients := map[string]*tls.Config{
		"plain": nil, "anonymous": authority.ClientConfig(nil), "known": authority.ClientConfig(authority.Issue("prometheus")),
		"stranger": authority.ClientConfig(certtest.SelfSigned(t, "stranger")),
	}
	for keys, served := range map[string]map[string]bool{
		"admin.forceHttps=false":                            {"plain": true},
		"admin.forceHttps=true":                             {"anonymous": true, "known": true, "stranger": true},
		"admin.portUnification=true":                        {"plain": true, "anonymous": true, "known": true, "stranger": true},
		"admin.forceHttps=true\nadmin.portUnification=true": {"anonymous": true, "known": true, "stranger": true},
		"admin.forceHttps=true\nadmin.needClientAuth=true":  {"known": true},
	} {
		t.Run(keys, func(t *testing.T) {
			result, err := resolve(t, lone+"admin.serverPort=0\n"+stores+"\n"+keys, nil)
			if err != nil {
				t.Fatal(err)
			}
			result.Config.Address = "127.0.0.1:0"
			result.SetLogger(slog.New(slog.DiscardHandler))
			s, err := server.Start(result.Config)
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			silent, err := net.Dial("tcp", s.AdminAddr().String()) // It must hold nobody up.
			if err != nil {
				t.Fatal(err)
			}
			defer silent.Close()
			for name, config := range clients {
				web := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
				response, err := web.Get(map[bool]string{true: "http://", false: "https://"}[config == nil] + s.AdminAddr().String() + "/healthz")
				if err == nil {
					_ = response.Body.Close()
				}
				if (err == nil && response.StatusCode == http.StatusOK) != served[name] {
					t.Errorf("the %s client got %v, %v", name, response, err)
				}
			}
		})
	}
}
