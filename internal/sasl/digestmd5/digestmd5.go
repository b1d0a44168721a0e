// Package digestmd5 is both ends of SASL DIGEST-MD5 (RFC 2831) as ZooKeeper
// uses it: with a fixed realm and service, and no security layer.
//
//	client: an empty token
//	server: a challenge with a nonce
//	client: a response that proves the password
//	server: a proof that it knows the password too
package digestmd5

import (
	"crypto/md5"
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

const (
	realm      = "zk-sasl-md5"
	digestURI  = "zookeeper/" + realm
	firstCount = "00000001"
	// maxTokenBytes is RFC 2831's limit on a response.
	maxTokenBytes = 4096
)

var errOver = errors.New("DIGEST-MD5: the exchange is over")

// directives is a parsed token. The names are in lower case.
type directives map[string]string

var (
	directive = regexp.MustCompile(`(?s)^([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s",]+))\s*(?:,|$)`)
	quoter    = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	escaped   = regexp.MustCompile(`(?s)\\(.)`)
)

func quote(text string) string { return `"` + quoter.Replace(text) + `"` }

func parse(token []byte) (directives, error) {
	if len(token) > maxTokenBytes {
		return nil, fmt.Errorf("DIGEST-MD5: a token of %d bytes is over the limit of %d", len(token), maxTokenBytes)
	}
	const separators = ", \t\r\n"
	d := directives{}
	for rest := strings.TrimLeft(string(token), separators); rest != ""; {
		match := directive.FindStringSubmatch(rest)
		if match == nil {
			return nil, errors.New("DIGEST-MD5: a token is not a list of name=value")
		}
		name := strings.ToLower(match[1])
		if _, repeated := d[name]; repeated {
			return nil, fmt.Errorf("DIGEST-MD5: a token has %q twice", name)
		}
		d[name] = escaped.ReplaceAllString(match[2], "$1") + match[3]
		rest = strings.TrimLeft(rest[len(match[0]):], separators)
	}
	return d, nil
}

// proofs returns what the client and the server each send to show that they
// know the password, given the directives of the client's response.
func proofs(user, password string, d directives) (client, server string) {
	secret := md5.Sum([]byte(narrow(user) + ":" + narrow(d["realm"]) + ":" + narrow(password)))
	session := string(secret[:]) + ":" + d["nonce"] + ":" + d["cnonce"]
	if authzid, ok := d["authzid"]; ok {
		session += ":" + authzid
	}
	proof := func(method string) string {
		return hash(hash(session), d["nonce"], firstCount, d["cnonce"], "auth", hash(method, d["digest-uri"]))
	}
	return proof("AUTHENTICATE"), proof("")
}

func hash(parts ...string) string {
	return fmt.Sprintf("%x", md5.Sum([]byte(strings.Join(parts, ":"))))
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// narrow returns text in ISO 8859-1 if all of it fits, which is how it is hashed.
func narrow(text string) string {
	var latin1 []byte
	for _, c := range text {
		if c > unicode.MaxLatin1 {
			return text
		}
		latin1 = append(latin1, byte(c))
	}
	return string(latin1)
}
