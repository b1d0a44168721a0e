package server

import (
	"crypto/subtle"
	"slices"
	"strings"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// maxIdentityBytes bounds a connection's identities, which go into the log
// with its writes. It is room for several hundred.
const maxIdentityBytes = 16 << 10

// An identity is who a connection is at one point in its requests. It never
// changes: authenticating makes a new one.
type identity struct {
	znode.Caller
	// superuser is apart from Caller.Super, which SkipACL sets too.
	superuser bool
	bytes     int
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
	if who.bytes += len(digest.ID); who.bytes > maxIdentityBytes {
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
