package cli

import (
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/znode"
)

// The permissions and their letters, in zkCli's order.
const permissionLetters = "cdrwa"

var permissions = [...]znode.Perms{znode.PermCreate, znode.PermDelete, znode.PermRead, znode.PermWrite, znode.PermAdmin}

func formatACL(acl []client.ACL) []string {
	entries := make([]string, len(acl))
	for i, entry := range acl {
		entries[i] = entry.Scheme + ":" + entry.ID + ":"
		for bit, permission := range permissions {
			if entry.Perms&permission != 0 {
				entries[i] += permissionLetters[bit : bit+1]
			}
		}
	}
	return entries
}

// entryEnd finds the commas that separate entries, and not those within an
// x509 name.
var entryEnd = regexp.MustCompile(`(:[cdrwa]+),\s*(\w+:)`)

// parseACL reads arguments that each hold an entry, or several as zkCli takes them.
func parseACL(args []string) ([]client.ACL, error) {
	var acl []client.ACL
	for _, arg := range args {
		for text := range strings.SplitSeq(entryEnd.ReplaceAllString(arg, "$1\x00$2"), "\x00") {
			entry, err := parseEntry(text)
			if err == nil {
				err = checkHash(entry.Identity)
			}
			if err != nil {
				return nil, fmt.Errorf("ACL entry %d: %w", len(acl)+1, err)
			}
			acl = append(acl, entry)
		}
	}
	return acl, nil
}

// parseEntry leaves the text out of its errors, since a mistaken entry may hold
// a password.
func parseEntry(text string) (entry client.ACL, err error) {
	first, last := strings.IndexByte(text, ':'), strings.LastIndexByte(text, ':')
	if first < 1 || first == last {
		return entry, errors.New("write it as SCHEME:ID:PERMISSIONS, such as world:anyone:r")
	}
	entry.Scheme, entry.ID = text[:first], text[first+1:last]
	for _, letter := range text[last+1:] {
		bit := strings.IndexRune(permissionLetters, letter)
		if bit < 0 {
			return entry, errors.New("the permissions, after the last colon, are any of the letters " + permissionLetters)
		}
		entry.Perms |= permissions[bit]
	}
	return entry, nil
}

// checkHash catches a password in the place of its hash. A server would store
// that for all to read, and nobody could match it.
func checkHash(identity client.Identity) error {
	_, hash, _ := strings.Cut(identity.ID, ":")
	if sum, err := base64.StdEncoding.DecodeString(hash); identity.Scheme == znode.SchemeDigest && (err != nil || len(sum) < sha1.Size) {
		return errors.New("a digest entry takes the hash of USER:PASSWORD, not the password; for yourself, write auth::cdrwa")
	}
	return nil
}
