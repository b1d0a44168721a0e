package digestmd5

import (
	"crypto/rand"
	"errors"
	"fmt"
)

// Client is the client's side of one exchange, which starts with an empty token.
type Client struct {
	user, password string
	serverProof    string // empty until the challenge is answered
}

// NewClient starts an exchange. Each connection needs its own.
func NewClient(user, password string) *Client { return &Client{user: user, password: password} }

// Step takes the server's token, and returns either the next one to send or
// done, which means that each end has proved the password to the other.
func (c *Client) Step(token []byte) (next []byte, done bool, err error) {
	if len(token) == 0 {
		return nil, false, errors.New("DIGEST-MD5: the server does not offer SASL")
	}
	d, err := parse(token)
	switch {
	case err != nil:
		return nil, false, err
	case c.serverProof != "" && equal(d["rspauth"], c.serverProof):
		return nil, true, nil
	case c.serverProof != "":
		return nil, false, errors.New("DIGEST-MD5: the server does not know the password")
	case d["nonce"] == "":
		return nil, false, errors.New("DIGEST-MD5: the server's challenge has no nonce")
	}

	d = directives{"realm": d["realm"], "nonce": d["nonce"], "cnonce": rand.Text(), "digest-uri": digestURI}
	var proof string
	proof, c.serverProof = proofs(c.user, c.password, d)
	return fmt.Appendf(nil, "charset=utf-8,username=%s,realm=%s,nonce=%s,nc=%s,cnonce=%s,digest-uri=%s,response=%s,qop=auth",
		quote(c.user), quote(d["realm"]), quote(d["nonce"]), firstCount, quote(d["cnonce"]), quote(digestURI), proof), false, nil
}
