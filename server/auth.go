package server

import (
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"strings"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// A connection's identities go into the log with each of its writes, and into
// each ACL that names the scheme "auth", so they are bounded.
const (
	maxIdentities = 64
	maxUserBytes  = 256
)

// An identity is who a connection is at one point in its requests. It never
// changes: authenticating makes a new one.
type identity struct {
	znode.Caller
	// superuser is apart from Caller.Super, which SkipACL sets too.
	superuser bool
}

// stranger returns the identity of a client that has proved nothing.
func (s *Server) stranger(ip netip.Addr) *identity {
	return &identity{Caller: znode.Caller{
		Addr: ip, Super: s.cfg.SkipACL,
		MayNameSASL: s.cfg.SASL != nil || slices.Contains(s.cfg.ACLSchemes, znode.SchemeSASL),
		MayNameX509: s.cfg.TLS != nil || slices.Contains(s.cfg.ACLSchemes, znode.SchemeX509),
	}}
}

func (c *conn) become(who *identity) {
	c.identity.Store(who)
	required := c.server.cfg.RequiredSchemes
	c.admitted = len(required) == 0 || slices.ContainsFunc(required, who.has)
}

func (who *identity) has(scheme string) bool {
	return scheme == znode.SchemeIP || slices.ContainsFunc(who.Identities, func(id znode.Identity) bool { return id.Scheme == scheme })
}

// addIdentity reports false if the connection has too many.
func (c *conn) addIdentity(id znode.Identity) bool {
	who, cfg := *c.identity.Load(), &c.server.cfg
	if slices.Contains(who.Identities, id) {
		return true
	}
	if len(who.Identities) == maxIdentities {
		return false
	}
	who.Identities = append(slices.Clip(who.Identities), id)
	if slices.Contains(cfg.SuperUsers, id) ||
		id.Scheme == znode.SchemeDigest && subtle.ConstantTimeCompare([]byte(id.ID), []byte(cfg.SuperDigest)) == 1 {
		who.Super, who.superuser = true, true
	}
	c.become(&who)
	return true
}

// authenticate reports whether an auth request was accepted.
func (c *conn) authenticate(frame []byte) bool {
	var request wire.Request
	if request.Decode(frame) != nil {
		return false
	}
	switch request.Scheme {
	case znode.SchemeDigest:
		digest := znode.Digest(string(request.Data))
		return strings.IndexByte(digest.ID, ':') <= maxUserBytes && c.addIdentity(digest)
	case znode.SchemeIP, znode.SchemeX509: // These come with the connection or not at all.
		return c.identity.Load().has(request.Scheme)
	default:
		return false
	}
}

// stepSASL returns the answer to a token. A server without SASL has none.
func (c *conn) stepSASL(frame []byte) (token []byte, refusal wire.Code) {
	cfg := &c.server.cfg
	if cfg.SASL == nil {
		return nil, wire.OK
	}
	if c.sasl == nil {
		c.sasl = cfg.SASL.Begin(c.identity.Load().Addr)
	}
	var request wire.Request
	var id string
	err := request.Decode(frame)
	if err == nil {
		token, id, err = c.sasl.Step(request.Data)
	}
	if err != nil || id != "" {
		c.sasl = nil
	}
	if err == nil && id != "" && !c.addIdentity(znode.Identity{Scheme: znode.SchemeSASL, ID: id}) {
		err = errors.New("the connection has too many identities")
	}
	if err == nil {
		return token, wire.OK
	}
	c.server.stats.authFailures.Add(1)
	c.server.warnOfClient(c.socket, "a client failed SASL authentication", slog.Any("error", err))
	switch {
	case slices.Contains(cfg.RequiredSchemes, znode.SchemeSASL):
		return nil, wire.AuthRequired
	case cfg.AllowFailedSASL:
		return nil, wire.OK
	default:
		return nil, wire.AuthFailed
	}
}

// describe lists the identities for whoAmI, without the hashes.
func (who *identity) describe() []znode.Identity {
	described := []znode.Identity{{Scheme: znode.SchemeIP, ID: who.Addr.String()}}
	if who.superuser {
		described = append(described, znode.Identity{Scheme: "super"})
	}
	for _, id := range who.Identities {
		described = append(described, withoutHash(id))
	}
	return described
}

func withoutHash(id znode.Identity) znode.Identity {
	if id.Scheme == znode.SchemeDigest {
		id.ID, _, _ = strings.Cut(id.ID, ":")
	}
	return id
}
