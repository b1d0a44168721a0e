package server_test

import (
	"crypto/tls"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/keystore"
	"github.com/coordd/coordd/internal/keystore/certtest"
	"github.com/coordd/coordd/internal/sasl"
	"github.com/coordd/coordd/internal/sasl/digestmd5"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/znode"
)

func stores(t *testing.T, prefix keystore.Prefix, authority *certtest.Identity) *keystore.Stores {
	keys := map[string]string{
		string(prefix) + "keyStore.location":   authority.Issue("member", "127.0.0.1").KeyStoreFile(),
		string(prefix) + "trustStore.location": authority.TrustStoreFile(),
	}
	loaded, err := keystore.Load(prefix, func(key string) string { return keys[key] })
	must(t, err)
	return loaded
}

func openTLS(t *testing.T, address string, config *tls.Config) (client, error) {
	socket, err := tls.Dial("tcp", address, config)
	if err != nil {
		return client{}, err
	}
	t.Cleanup(func() { _ = socket.Close() })
	conn, err := wiretest.Over(socket, newSession)
	return client{conn, t}, err
}

func grant(scheme, id string) znode.ACL {
	return znode.ACL{Perms: znode.PermAll, Identity: znode.Identity{Scheme: scheme, ID: id}}
}

func TestCertificatesAreIdentitiesOnEitherPort(t *testing.T) {
	authority := certtest.SelfSigned(t, "authority")
	s, err := server.Start(server.Config{
		Address: "127.0.0.1:0", SecureAddress: "127.0.0.1:0", PortUnification: true, DataDir: t.TempDir(),
		TLS: stores(t, keystore.Clients, authority).Server(), Logger: slog.New(slog.DiscardHandler),
		SuperUsers: []znode.Identity{{Scheme: znode.SchemeX509, ID: "CN=root"}},
	})
	must(t, err)
	defer func() { must(t, s.Close()) }()
	<-s.Ready()
	as := func(name string, address net.Addr) client {
		c, err := openTLS(t, address.String(), authority.ClientConfig(authority.Issue(name)))
		must(t, err)
		return c
	}
	ann := as("ann:1", s.SecureAddr())
	ann.do(create("/hers", wire.ModePersistent, grant(znode.SchemeAuth, "")))
	ann.do(create("/his", wire.ModePersistent, grant(znode.SchemeX509, "CN=bob")))
	ann.want(wire.InvalidACL, create("/x", wire.ModePersistent, grant(znode.SchemeX509, "bob")))
	ann.want(wire.InvalidACL, create("/x", wire.ModePersistent, grant(znode.SchemeSASL, "bob")))
	if who := ann.do(op(wire.OpWhoAmI, "")).Identities; !slices.Contains(who, znode.Identity{Scheme: "x509", ID: "CN=ann:1"}) {
		t.Errorf("she is %v", who)
	}
	plain, err := wiretest.Open(s.Addr().String(), long)
	must(t, err)
	for _, visit := range []struct {
		c         client
		hers, his wire.Code
	}{
		{as("ann:1", s.Addr()), wire.OK, wire.NoAuth}, {as("bob", s.SecureAddr()), wire.NoAuth, wire.OK},
		{as("root", s.SecureAddr()), wire.OK, wire.OK}, {client{plain, t}, wire.NoAuth, wire.NoAuth},
	} {
		visit.c.want(visit.hers, op(wire.OpGetData, "/hers"))
		visit.c.want(visit.his, set("/his", nil))
	}
	byCertificate := auth("")
	byCertificate.Scheme = znode.SchemeX509
	ann.do(byCertificate)
	client{plain, t}.want(wire.AuthFailed, byCertificate)

	if _, err := wiretest.Open(s.SecureAddr().String(), long); !closedByPeer(err) {
		t.Errorf("plaintext on the secure port got %v", err)
	}
	for _, own := range []*certtest.Identity{nil, certtest.SelfSigned(t, "root")} {
		if _, err := openTLS(t, s.SecureAddr().String(), authority.ClientConfig(own)); err == nil {
			t.Error("a client without a trusted certificate got a session")
		}
	}
}

func TestMembersWithCertificatesKeepOthersOut(t *testing.T) {
	t.Parallel()
	authority := certtest.SelfSigned(t, "authority")
	peers := stores(t, keystore.Peers, authority)
	e := start(t, 3, func(cfg *server.Config) { cfg.PeerTLS = peers })
	e.open(0, long).do(create("/n", wire.ModePersistent))
	peers = stores(t, keystore.Peers, certtest.SelfSigned(t, "another"))
	must(t, e.Restart(2))
	e.open(1, long).do(set("/n", nil))
	if _, err := wiretest.Open(e.Addr(2), long); !closedByPeer(err) {
		t.Errorf("the member with another authority's certificate gave %v", err)
	}
}

// logIn returns the code that ended the exchange.
func (c client) logIn(user, password string) wire.Code {
	c.t.Helper()
	exchange := digestmd5.NewClient(user, password)
	for token := []byte{}; ; {
		reply := c.try(wire.Request{Op: wire.Op{Opcode: wire.OpSASL, Data: token}})
		if reply.Code != wire.OK || reply.Data == nil {
			return reply.Code
		}
		next, done, err := exchange.Step(reply.Data)
		if must(c.t, err); done {
			return wire.OK
		}
		token = next
	}
}

func withSASL(cfg *server.Config) {
	cfg.SASL = sasl.WithPasswords(map[string]string{"ann": "pw", "bob": "pw", "root": "pw", "super": "pw"})
	cfg.SuperUsers = []znode.Identity{{Scheme: znode.SchemeSASL, ID: "root"}}
}

func TestSASLUsersAndSuperusers(t *testing.T) {
	e := start(t, 1, withSASL)
	ann := e.open(0, long)
	ann.logIn("ann", "pw")
	ann.do(create("/sasl", wire.ModePersistent, grant(znode.SchemeAuth, "")))
	ann.do(create("/digest", wire.ModePersistent, grant(znode.SchemeDigest, "ann:x")))
	for user, want := range map[string][2]wire.Code{
		"ann": {wire.OK, wire.NoAuth}, "bob": {wire.NoAuth, wire.NoAuth}, "super": {wire.OK, wire.NoAuth}, "root": {wire.OK, wire.OK},
	} {
		c := e.open(0, long)
		c.logIn(user, "pw")
		c.want(want[0], set("/sasl", nil))
		c.want(want[1], op(wire.OpGetData, "/digest"))
	}
}

func TestFailedSASL(t *testing.T) {
	for want, configure := range map[wire.Code]func(*server.Config){
		wire.AuthFailed:   func(*server.Config) {},
		wire.OK:           func(cfg *server.Config) { cfg.AllowFailedSASL = true },
		wire.AuthRequired: func(cfg *server.Config) { cfg.AllowFailedSASL, cfg.RequiredSchemes = true, []string{"sasl"} },
	} {
		c := start(t, 1, withSASL, configure).open(0, long)
		if got := c.logIn("root", "guess"); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
		if want != wire.OK {
			c.wantClosed()
		} else if who := c.do(op(wire.OpWhoAmI, "")).Identities; len(who) != 1 {
			t.Errorf("the client is %v", who)
		}
	}
}

func TestRequiredAuthenticationComesBeforeEveryOtherRequest(t *testing.T) {
	e := start(t, 1, withSASL, func(cfg *server.Config) { cfg.RequiredSchemes = []string{"sasl"} })
	for opcode := wire.OpCloseSession; opcode <= wire.OpResumeWatches; opcode++ {
		if opcode == wire.OpAuth || opcode == wire.OpSASL || !isKnown(opcode) {
			continue
		}
		c := e.open(0, long)
		c.do(auth("ann:pw"))
		c.want(wire.AuthRequired, as(opcode, create("/n", wire.ModePersistent)))
		c.wantClosed()
	}
	c := e.open(0, long)
	c.logIn("ann", "pw")
	c.do(create("/n", wire.ModePersistent))
	e.resume(0, c).want(wire.AuthRequired, ping)
}

// isKnown reports whether a request with the opcode has a body, or is one of
// those that have none.
func isKnown(opcode wire.Opcode) bool {
	return len(contents(op(opcode, ""))) > len(contents(ping)) ||
		slices.Contains([]wire.Opcode{wire.OpPing, wire.OpCloseSession, wire.OpWhoAmI}, opcode)
}

func TestAuditLogHasEveryWriteOnceAndNoCredential(t *testing.T) {
	var log transcript
	e := start(t, 3, func(cfg *server.Config) {
		if cfg.ID == 2 {
			cfg.Audit = log.logger()
		}
	})
	c := e.open(0, long)
	c.do(auth("ann:hunter2"))
	c.do(auth("hunter2"))
	c.do(create("/a-", wire.ModeEphemeralSequential, grant(znode.SchemeAuth, "ann:hunter2"), grant(znode.SchemeDigest, znode.Digest("bob:1").ID)))
	c.want(wire.BadArguments, set("/x\nresult=success", []byte("hunter2")))
	c.do(multi(wire.OpMulti, create("/b", wire.ModePersistent), op(wire.OpCheck, "/b"), op(wire.OpDelete, "/b")))
	c.do(multi(wire.OpMulti, create("/c", wire.ModePersistent), op(wire.OpDelete, "/d")))
	c.do(ping)
	c.do(op(wire.OpCloseSession, ""))
	log.await(t, "Expire")
	must(t, e.Restart(2))
	e.open(2, long).do(set("/", nil))
	log.await(t, "setData znode=/ ")

	who := " session=" + c.Handshake.Session.String() + " user=digest:ann;digest: ip=127.0.0.1 operation="
	want := []string{
		who + "create znode=/a-0000000000 znode_type=ephemeral_sequential acl=auth::cdrwa,digest:bob:cdrwa result=success",
		who + `setData znode="/x\nresult=success" result=failure code=-8`,
		who + "create znode=/b znode_type=persistent acl=world:anyone:cdrwa result=success",
		who + "delete znode=/b result=success",
		who + "multiOperation znode=/d result=failure code=-101",
		who + "ephemeralZNodeDeletionOnSessionCloseOrExpire znode=/a-0000000000 result=success",
		` user="" ip=127.0.0.1 operation=setData znode=/ result=success`,
	}
	if got := strings.Split(strings.TrimSpace(log.String()), "\n"); !slices.EqualFunc(got, want, strings.HasSuffix) {
		t.Errorf("got\n%s\nwant\n%s", log.String(), strings.Join(want, "\n"))
	}
}
