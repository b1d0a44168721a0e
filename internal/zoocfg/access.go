package zoocfg

import (
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/coordd/coordd/server"
)

// access resolves who may do what.
func (r *resolver) access() {
	r.Config.ClusterSecret = r.clusterSecret()
	r.Config.SuperDigest = r.superDigest()
	r.Config.SkipACL = r.skipACL()
	r.Config.FourLetterWords = r.fourLetterWords()
}

func (r *resolver) clusterSecret() string {
	path := r.path(keySecretFile)
	if path == "" {
		return r.secret
	}
	secret, err := readText(path)
	if err == nil {
		secret, err = parseSecret(secret)
	}
	if err != nil {
		r.fail(r.values[keySecretFile].errorf("%w", err))
	}
	return secret
}

func parseSecret(text string) (string, error) {
	const fix = "make one with `(umask 077; head -c 32 /dev/urandom | base64 > cluster.secret)`"
	switch secret := strings.TrimSpace(text); {
	case len(secret) < server.MinSecretLength:
		return "", fmt.Errorf("the secret is shorter than %d characters; %s", server.MinSecretLength, fix)
	case strings.ContainsRune(secret, unicode.ReplacementChar):
		// Decoding has thrown away some of its bits.
		return "", errors.New("the secret is not UTF-8 text; " + fix)
	default:
		return secret, nil
	}
}

func (r *resolver) superDigest() string {
	s, ok := r.get("DigestAuthenticationProvider.superDigest")
	if !ok {
		return ""
	}
	_, encoded, _ := strings.Cut(s.value, ":")
	if hash, err := base64.StdEncoding.DecodeString(encoded); err != nil || len(hash) != sha1.Size {
		r.fail(s.errorf("not user:hash; make the hash with `printf user:password | openssl sha1 -binary | base64`"))
	}
	return s.value
}

// skipACL follows ZooKeeper, where even "true" leaves the checks on.
func (r *resolver) skipACL() bool {
	s := r.values["skipACL"]
	switch s.value {
	case "yes":
		r.warn(s.errorf("ACLs are not checked for this member's clients"))
		return true
	case "", "no", "false":
	default:
		r.warn(s.errorf("%q leaves ACL checks on, as in ZooKeeper; write yes or no", s.value))
	}
	return false
}

func (r *resolver) fourLetterWords() []string {
	s, ok := r.values["4lw.commands.whitelist"]
	if !ok {
		return nil
	}
	words := []string{} // not nil, which would allow the default words
	for word := range strings.SplitSeq(s.value, ",") {
		switch word = strings.TrimSpace(word); {
		case len(word) == 4 || word == "*":
			words = append(words, word)
		case word != "":
			r.warn(s.errorf("%q is not a four-letter word; separate the words with commas", word))
		}
	}
	return words
}
