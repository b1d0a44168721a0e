package digestmd5

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
)

// Server is the server's side of one exchange.
type Server struct {
	passwords map[string]string
	nonce     string // empty until the challenge is sent
	over      bool
}

// NewServer starts an exchange with any of the users whose passwords are given.
func NewServer(passwords map[string]string) *Server { return &Server{passwords: passwords} }

// Step takes the client's token and returns the one to send back. With the
// last comes the user who has authenticated. A nonce is good for one attempt.
func (s *Server) Step(token []byte) (reply []byte, user string, err error) {
	switch {
	case s.over:
		return nil, "", errOver
	case s.nonce == "" && len(token) > 0:
		return nil, "", errors.New("DIGEST-MD5: the first token is not empty; the client may be using Kerberos")
	case s.nonce == "":
		s.nonce = rand.Text()
		return fmt.Appendf(nil, "realm=%s,nonce=%s,charset=utf-8,algorithm=md5-sess", quote(realm), quote(s.nonce)), "", nil
	}

	s.over = true
	d, err := parse(token)
	if err != nil {
		return nil, "", err
	}
	if d["nonce"] != s.nonce || d["nc"] != firstCount || d["cnonce"] == "" || cmp.Or(d["qop"], "auth") != "auth" {
		return nil, "", errors.New("DIGEST-MD5: the response does not fit the challenge")
	}
	if cmp.Or(d["realm"], realm) != realm || !strings.EqualFold(d["digest-uri"], digestURI) {
		return nil, "", fmt.Errorf("DIGEST-MD5: the response is for %q in realm %q, not for %s", d["digest-uri"], d["realm"], digestURI)
	}
	// As in ZooKeeper, an authzid is hashed but gives no other identity.
	user = d["username"]
	password, known := s.passwords[user]
	clientProof, serverProof := proofs(user, password, d)
	if !equal(d["response"], clientProof) || !known || user == "" {
		return nil, "", fmt.Errorf("DIGEST-MD5: unknown user or wrong password for %.64q", user)
	}
	return []byte("rspauth=" + serverProof), user, nil
}
