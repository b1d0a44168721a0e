package znode

import (
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"net/netip"
	"slices"
	"strings"

	"github.com/coordd/coordd/internal/keystore/x509name"
	"github.com/coordd/coordd/internal/sasl/principal"
)

// Perms is a set of permissions.
type Perms int32

// The permissions that an ACL can grant. Create and delete apply to a node's
// children.
const (
	PermRead Perms = 1 << iota
	PermWrite
	PermCreate
	PermDelete
	PermAdmin
	PermAll = PermRead | PermWrite | PermCreate | PermDelete | PermAdmin
)

// The schemes of identities.
const (
	SchemeWorld  = "world"  // has the one ID "anyone"
	SchemeAuth   = "auth"   // in a new ACL, stands for the caller's identities
	SchemeDigest = "digest" // has IDs made by Digest
	SchemeIP     = "ip"     // has IDs that are addresses or CIDR prefixes
	SchemeSASL   = "sasl"   // has IDs that are user names or Kerberos principals
	SchemeX509   = "x509"   // has IDs that are the subjects of certificates
)

// saslSuper has what any entry of its scheme grants, as in ZooKeeper.
var saslSuper = Identity{SchemeSASL, "super"}

// MaxACLEntries is the length of the longest ACL.
const MaxACLEntries = 1024

// An Identity is someone to whom an ACL can grant permissions.
type Identity struct{ Scheme, ID string }

// Anyone is the identity that every caller has.
var Anyone = Identity{SchemeWorld, "anyone"}

// Digest returns the identity that the credential "user:password" proves.
func Digest(credential string) Identity {
	user, _, _ := strings.Cut(credential, ":")
	sum := sha1.Sum([]byte(credential))
	return Identity{SchemeDigest, user + ":" + base64.StdEncoding.EncodeToString(sum[:])}
}

// An ACL is one entry of a node's access control list.
type ACL struct {
	Perms Perms
	Identity
}

// OpenACL returns the list that lets anyone do anything.
func OpenACL() []ACL { return []ACL{{PermAll, Anyone}} }

// A Caller is whoever makes a request.
type Caller struct {
	Addr netip.Addr
	// Identities are those that the caller has authenticated as.
	Identities []Identity
	// Super passes every check.
	Super bool
	// MayNameSASL and MayNameX509 admit those schemes in a new ACL. Where
	// nobody can authenticate with one, naming it would lock the node.
	MayNameSASL, MayNameX509 bool
}

// A Policy is an access control list, prepared so that a check stays cheap
// however long it is. It never changes, and nodes with equal lists share one.
type Policy struct {
	key        string
	entries    []ACL
	anyone     Perms
	byIdentity map[Identity]Perms
	networks   []networkGrant
}

type networkGrant struct {
	prefix netip.Prefix
	perms  Perms
}

// NewPolicy prepares a copy of a list.
func NewPolicy(entries []ACL) *Policy {
	p := &Policy{key: string(appendPolicyKey(nil, entries)), entries: slices.Clone(entries)}
	for _, e := range entries {
		switch {
		case e.Identity == Anyone:
			p.anyone |= e.Perms
		case e.Scheme == SchemeIP:
			p.networks = append(p.networks, networkGrant{parseNetwork(e.ID), e.Perms})
		default:
			if p.byIdentity == nil {
				p.byIdentity = map[Identity]Perms{}
			}
			if p.byIdentity[e.Identity] |= e.Perms; e.Scheme == SchemeSASL {
				p.byIdentity[saslSuper] |= e.Perms
			}
		}
	}
	return p
}

func appendPolicyKey(key []byte, entries []ACL) []byte {
	for _, e := range entries {
		key = binary.AppendVarint(key, int64(e.Perms))
		key = append(binary.AppendUvarint(key, uint64(len(e.Scheme))), e.Scheme...)
		key = append(binary.AppendUvarint(key, uint64(len(e.ID))), e.ID...)
	}
	return key
}

// Bytes returns about how much memory the Policy takes.
func (p *Policy) Bytes() int { return policyBytes(p.key, p.entries) }

func policyBytes[K string | []byte](key K, entries []ACL) int {
	const entryBytes = 128
	return len(key) + entryBytes*len(entries)
}

// Entries returns the list, which the caller must not change.
func (p *Policy) Entries() []ACL { return p.entries }

// Allows reports whether the caller has any of perms.
func (p *Policy) Allows(caller *Caller, perms Perms) bool {
	if p.anyone&perms != 0 || caller.Super {
		return true
	}
	for _, identity := range caller.Identities {
		if p.byIdentity[identity]&perms != 0 {
			return true
		}
	}
	for _, network := range p.networks {
		if network.perms&perms != 0 && network.prefix.Contains(caller.Addr) {
			return true
		}
	}
	return false
}

// EntriesFor returns the list as the caller may see it: only those who could
// change it see the hashes in digest identities.
func (p *Policy) EntriesFor(caller *Caller) []ACL {
	if p.Allows(caller, PermAdmin) {
		return p.entries
	}
	masked := slices.Clone(p.entries)
	for i, e := range masked {
		if user, _, ok := strings.Cut(e.ID, ":"); ok && e.Scheme == SchemeDigest {
			masked[i].ID = user + ":x"
		}
	}
	return masked
}

// parseNetwork returns an invalid prefix, which contains nothing, on error.
func parseNetwork(id string) netip.Prefix {
	if addr, err := netip.ParseAddr(id); err == nil && addr.Zone() == "" {
		return netip.PrefixFrom(addr, addr.BitLen())
	}
	prefix, _ := netip.ParsePrefix(id)
	return prefix
}

// resolveACL appends to dst the list to store when the caller asks for
// requested: without repeats, and with "auth" entries spelt out.
func resolveACL(dst, requested []ACL, caller *Caller) ([]ACL, error) {
	if len(requested) == 0 || len(requested) > MaxACLEntries {
		return nil, ErrInvalidACL
	}
	seen := make(map[ACL]bool)
	for _, e := range requested {
		if len(requested) > 1 {
			if seen[e] {
				continue
			}
			seen[e] = true
		}
		switch {
		case e.Scheme == SchemeAuth && len(caller.Identities) > 0:
			for _, identity := range caller.Identities {
				dst = append(dst, ACL{e.Perms, identity})
			}
		case validIdentity(e.Identity, caller):
			dst = append(dst, e)
		default:
			return nil, ErrInvalidACL
		}
		if len(dst) > MaxACLEntries {
			return nil, ErrInvalidACL
		}
	}
	return dst, nil
}

func validIdentity(identity Identity, caller *Caller) bool {
	switch identity.Scheme {
	case SchemeDigest:
		// ZooKeeper counts the parts with Java's split, which drops trailing empty ones.
		return strings.Count(strings.TrimRight(identity.ID, ":"), ":") == 1
	case SchemeIP:
		return parseNetwork(identity.ID).IsValid()
	case SchemeSASL:
		return caller.MayNameSASL && principal.Valid(identity.ID)
	case SchemeX509:
		return caller.MayNameX509 && x509name.Valid(identity.ID)
	default:
		return identity == Anyone
	}
}

// policyTable lets nodes with equal lists share one Policy.
type policyTable struct {
	byKey map[string]*sharedPolicy
	bytes int64
}

type sharedPolicy struct {
	*Policy
	nodes int
}

// retain counts one more user of p's list and returns the Policy to use for it.
func (t *policyTable) retain(p *Policy) *Policy {
	shared := t.byKey[p.key]
	if shared == nil {
		shared = &sharedPolicy{Policy: p}
		t.byKey[p.key] = shared
		t.bytes += int64(p.Bytes())
	}
	shared.nodes++
	return shared.Policy
}

func (t *policyTable) release(p *Policy) {
	shared := t.byKey[p.key]
	if shared.nodes--; shared.nodes == 0 {
		delete(t.byKey, p.key)
		t.bytes -= int64(p.Bytes())
	}
}
