package digestmd5

import (
	"bytes"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestProofsOfRFC2831(t *testing.T) {
	client, server := proofs("chris", "secret", directives{
		"realm": "elwood.innosoft.com", "nonce": "OA6MG9tEQGm2hh", "cnonce": "OA6MHXh6VqTrRk", "digest-uri": "imap/elwood.innosoft.com",
	})
	if client != "d388dad90d4bbd760a152321f2143af7" || server != "ea40f60335c427b5527b84dbabcdfffd" {
		t.Errorf("got %s and %s", client, server)
	}
}

// respond takes an exchange as far as the client's response.
func respond(t rapid.TB, client *Client, server *Server) []byte {
	challenge, user, err := server.Step(nil)
	if err != nil || user != "" {
		t.Fatalf("the first step gave %q, %v", user, err)
	}
	response, done, err := client.Step(challenge)
	if err != nil || done {
		t.Fatalf("the challenge gave %v, %v", done, err)
	}
	return response
}

func TestOnlyTheRightPasswordPasses(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune(`abé語 ,="\:`)), 1, 4, -1)
	rapid.Check(t, func(t *rapid.T) {
		name, password := text.Draw(t, "name"), text.Draw(t, "password")
		guess := rapid.OneOf(rapid.Just(password), text).Draw(t, "guess")
		client, server := NewClient(name, guess), NewServer(map[string]string{name: password})
		proof, user, err := server.Step(respond(t, client, server))
		if guess != password {
			if err == nil || user != "" {
				t.Fatalf("a wrong password gave %q, %v", user, err)
			}
			return
		}
		if _, done, clientErr := client.Step(proof); user != name || !done {
			t.Fatalf("the server says %q, %v, and the client %v", user, err, clientErr)
		}
	})
}

func TestServerRefuses(t *testing.T) {
	passwords := map[string]string{"bob": "secret"}
	replace := func(old, fresh string) func([]byte) []byte {
		return func(b []byte) []byte { return bytes.Replace(b, []byte(old), []byte(fresh), 1) }
	}
	for name, change := range map[string]func([]byte) []byte{
		"another exchange's response": func([]byte) []byte { return respond(t, NewClient("bob", "secret"), NewServer(passwords)) },
		"a security layer":            replace("qop=auth", "qop=auth-int"),
		"a later count":               replace("00000001", "00000002"),
		"two users":                   replace("charset=utf-8", `USERNAME="super"`),
		"an unsigned authzid":         replace("charset=utf-8", `authzid="super"`),
		"an open quote":               replace("qop=auth", `qop="auth`),
		"a long token":                replace(",", strings.Repeat(",", maxTokenBytes)),
		"nothing":                     func([]byte) []byte { return nil },
	} {
		server := NewServer(passwords)
		response := respond(t, NewClient("bob", "secret"), server)
		if _, user, err := server.Step(change(response)); err == nil || user != "" {
			t.Errorf("%s: got %q, %v", name, user, err)
		}
		if _, user, err := server.Step(response); err == nil || user != "" {
			t.Errorf("%s: a second attempt got %q, %v", name, user, err)
		}
	}

	server := NewServer(passwords)
	if _, user, err := server.Step(respond(t, NewClient("nobody", ""), server)); err == nil {
		t.Errorf("an unknown user with no password became %q", user)
	}
}

func TestClientRefusesAServerWithoutThePassword(t *testing.T) {
	for _, proof := range []string{"", "rspauth=00", "other=1"} {
		client := NewClient("bob", "secret")
		respond(t, client, NewServer(nil))
		if _, done, err := client.Step([]byte(proof)); done || err == nil {
			t.Errorf("%q: got %v, %v", proof, done, err)
		}
	}
}
