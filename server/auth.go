package server

import (
	"crypto/subtle"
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

// authenticate reports whether an auth request was accepted.
func (c *conn) authenticate(frame []byte) bool {
	var request wire.Request
	if request.Decode(frame) != nil {
		return false
	}
	if request.Scheme != znode.SchemeDigest {
		return request.Scheme == znode.SchemeIP // Every connection has that one already.
	}
	who, digest := *c.identity.Load(), znode.Digest(string(request.Data))
	if slices.Contains(who.Identities, digest) {
		return true
	}
	if len(who.Identities) == maxIdentities || strings.IndexByte(digest.ID, ':') > maxUserBytes {
		return false
	}
	who.Identities = append(slices.Clip(who.Identities), digest)
	if subtle.ConstantTimeCompare([]byte(digest.ID), []byte(c.server.cfg.SuperDigest)) == 1 {
		who.Super, who.superuser = true, true
	}
	c.identity.Store(&who)
	return true
}

// describe lists the identities for whoAmI, without the hashes.
func (who *identity) describe() []znode.Identity {
	described := []znode.Identity{{Scheme: znode.SchemeIP, ID: who.Addr.String()}}
	if who.superuser {
		described = append(described, znode.Identity{Scheme: "super"})
	}
	for _, id := range who.Identities {
		user, _, _ := strings.Cut(id.ID, ":")
		described = append(described, znode.Identity{Scheme: id.Scheme, ID: user})
	}
	return described
}
