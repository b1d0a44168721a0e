package sasl

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// These tests write their own tickets. test/security has a real KDC and real clients.
const (
	service = "zookeeper/zk1"
	realm   = "OWN.TEST"
	cipher  = etypeID.AES128_CTS_HMAC_SHA1_96
)

func newKeytab(t *testing.T, name, password string) *keytab.Keytab {
	keys := keytab.New()
	must(t, keys.AddEntry(name, realm, password, time.Now(), 1, cipher))
	return keys
}

func writeKeytab(t *testing.T, keys *keytab.Keytab) string {
	data, err := keys.Marshal()
	must(t, err)
	return write(t, string(data))
}

func kerberosServer(t *testing.T, keytabPath string) *Server {
	jaas := fmt.Sprintf("Server { com.sun.security.auth.module.Krb5LoginModule required keyTab=%q principal=%q; };", keytabPath, service)
	s, err := Load(Options{File: write(t, jaas), RemoveHost: true, RemoveRealm: true})
	must(t, err)
	return s
}

// An attempt is what a client presents. Its zero fields are those of an honest one.
type attempt struct {
	keys      *keytab.Keytab // of the service that the ticket is for
	principal string
	age       time.Duration // of the ticket, which lasts an hour
	before    func(*types.Authenticator)
	after     func(*messages.APReq)
}

func (a attempt) token(t *testing.T) ([]byte, types.EncryptionKey) {
	client, clientRealm := types.ParseSPNString(a.principal)
	target := types.PrincipalName{NameType: nametype.KRB_NT_PRINCIPAL, NameString: a.keys.Entries[0].Principal.Components}
	issued := time.Now().UTC().Add(-a.age)
	ticket, key, err := messages.NewTicket(client, clientRealm, target, realm, types.NewKrbFlags(), a.keys, cipher, 1,
		issued, issued, issued.Add(time.Hour), issued.Add(time.Hour))
	must(t, err)
	authenticator, err := types.NewAuthenticator(clientRealm, client)
	must(t, err)
	if a.before != nil {
		a.before(&authenticator)
	}
	request, err := messages.NewAPReq(ticket, key, authenticator)
	must(t, err)
	if a.after != nil {
		a.after(&request)
	}
	body, err := request.Marshal()
	must(t, err)
	mechanism, err := asn1.Marshal(gssapi.OIDKRB5.OID())
	must(t, err)
	return asn1tools.AddASNAppTag(slices.Concat(mechanism, []byte(requestTokenID), body), 0), key
}

// choose returns the client's last token, rotated as Windows does it.
func choose(t *testing.T, key types.EncryptionKey, layer byte) []byte {
	choice, err := gssapi.NewInitiatorWrapToken(append([]byte{layer, 0, 0, 0}, "super"...), key)
	must(t, err)
	choice.RRC = choice.EC
	token, err := choice.Marshal()
	must(t, err)
	return slices.Concat(token[:gssapi.HdrLen], choice.CheckSum, choice.Payload)
}

func (a attempt) run(t *testing.T, s *Server) (string, error) {
	token, key := a.token(t)
	exchange := s.Begin(loopback)
	reply, id, err := exchange.Step(token)
	if err != nil || id != "" {
		return id, err
	}
	var offer gssapi.WrapToken
	must(t, offer.Unmarshal(reply, true))
	_, err = offer.Verify(key, keyusage.GSSAPI_ACCEPTOR_SEAL)
	must(t, err)
	reply, id, err = exchange.Step(choose(t, key, noSecurityLayer))
	if reply != nil {
		t.Errorf("the last reply is %q, and Java waits for a null one", reply)
	}
	return id, err
}

func TestTickets(t *testing.T) {
	own, neighbour := newKeytab(t, service, "one"), newKeytab(t, "HTTP/zk1", "two")
	shared := *own
	shared.Entries = slices.Concat(own.Entries, neighbour.Entries)
	s := kerberosServer(t, writeKeytab(t, &shared))
	const alice = "alice/host@" + realm
	for name, test := range map[string]struct {
		attempt
		id, err string
	}{
		"own realm":       {attempt{keys: own, principal: alice}, "alice", ""},
		"another realm":   {attempt{keys: own, principal: "alice@OTHER"}, "alice@OTHER", ""},
		"a claimed realm": {attempt{keys: own, principal: "alice@OTHER", before: func(a *types.Authenticator) { a.CRealm = realm }}, "alice@OTHER", ""},
		"a claimed name":  {attempt{keys: own, principal: alice, before: func(a *types.Authenticator) { a.CName.NameString = []string{"super"} }}, "", "BADMATCH"},
		"a wrong clock":   {attempt{keys: own, principal: alice, before: func(a *types.Authenticator) { a.CTime = a.CTime.Add(time.Hour) }}, "", "SKEW"},
		"expired":         {attempt{keys: own, principal: alice, age: 2 * time.Hour}, "", "EXPIRED"},
		"another key":     {attempt{keys: newKeytab(t, service, "three"), principal: alice}, "", "not valid here"},
		"another service": {attempt{keys: neighbour, principal: alice}, "", "not valid here"},
		"three parts":     {attempt{keys: own, principal: "a/b/c@" + realm}, "", "not of the form"},
		"a short ticket":  {attempt{keys: own, principal: alice, after: func(r *messages.APReq) { r.Ticket.EncPart.Cipher = []byte{1} }}, "", "malformed"},
	} {
		id, err := test.run(t, s)
		if id != test.id || (err == nil) != (test.err == "") || err != nil && !strings.Contains(err.Error(), test.err) {
			t.Errorf("%s: got %q, %v", name, id, err)
		}
	}
}

func TestTicketAloneIsNotEnough(t *testing.T) {
	keys := newKeytab(t, service, "one")
	s, honest := kerberosServer(t, writeKeytab(t, keys)), attempt{keys: keys, principal: "alice@" + realm}
	_, otherKey := honest.token(t)
	for name, last := range map[string]func(types.EncryptionKey) []byte{
		"nothing":          func(types.EncryptionKey) []byte { return nil },
		"another key":      func(types.EncryptionKey) []byte { return choose(t, otherKey, noSecurityLayer) },
		"a security layer": func(key types.EncryptionKey) []byte { return choose(t, key, 4) },
	} {
		token, key := honest.token(t)
		exchange := s.Begin(loopback)
		_, _, err := exchange.Step(token)
		must(t, err)
		if _, id, err := exchange.Step(last(key)); err == nil || id != "" {
			t.Errorf("%s: got %q, %v", name, id, err)
		}
		if _, id, err := exchange.Step(choose(t, key, noSecurityLayer)); err == nil || id != "" {
			t.Errorf("%s: a second attempt got %q, %v", name, id, err)
		}
		if _, _, err := s.Begin(loopback).Step(token); err == nil || !strings.Contains(err.Error(), "used before") {
			t.Errorf("%s: the same ticket and authenticator again gave %v", name, err)
		}
	}
}

func TestNewKeytabNeedsNoRestart(t *testing.T) {
	path, fresh := writeKeytab(t, newKeytab(t, service, "old")), newKeytab(t, service, "fresh")
	s := kerberosServer(t, path)
	must(t, os.Rename(writeKeytab(t, fresh), path))
	if id, err := (attempt{keys: fresh, principal: "alice@" + realm}).run(t, s); id != "alice" {
		t.Errorf("got %q, %v", id, err)
	}
}

func TestReplayCacheForgetsOnlyWhatTheClockRefuses(t *testing.T) {
	var cache replayCache
	start := time.Now()
	for minute := range byte(60) {
		now := start.Add(time.Duration(minute) * time.Minute)
		if !cache.add([32]byte{minute}, now) || minute >= 10 && cache.add([32]byte{minute - 10}, now) {
			t.Fatalf("wrong at minute %d", minute)
		}
	}
	if n := len(cache.recent) + len(cache.older); n > 22 {
		t.Errorf("it holds %d minutes of authenticators", n)
	}
}
