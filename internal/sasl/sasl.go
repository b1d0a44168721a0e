// Package sasl authenticates clients as a JAAS file says: with DIGEST-MD5
// against the passwords in it, or with Kerberos against the keytab it names.
package sasl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"strings"

	"github.com/coordd/coordd/internal/sasl/digestmd5"
	"github.com/coordd/coordd/internal/sasl/principal"
)

// Options holds ZooKeeper's settings for SASL. Each comment starts with the key.
type Options struct {
	// java.security.auth.login.config: the JAAS file.
	File string
	// sasl.serverconfig: the section to use. The default is "Server".
	Section string
	// SASLAuthenticationProvider.superPassword: replaces the password of the
	// user "super", if the file has that user.
	SuperPassword string
	// kerberos.removeHostFromPrincipal and kerberos.removeRealmFromPrincipal.
	RemoveHost, RemoveRealm bool
	// security.auth_to_local: the rules that shorten a principal.
	Rules string
}

// A Server offers one mechanism. It is safe for concurrent use.
type Server struct {
	passwords map[string]string
	kerberos  *kerberos // if set, passwords is not
}

// An Exchange is the authentication of one connection.
type Exchange interface {
	// Step takes the client's token and returns the one to send back, where
	// nil must go out as a null buffer and empty as an empty one. With the last
	// reply comes the client's id in the sasl scheme. After that, or after an
	// error, the Exchange is of no further use. No error holds a credential.
	Step(token []byte) (reply []byte, id string, err error)
}

// Begin starts an exchange with the client at the given address.
func (s *Server) Begin(client netip.Addr) Exchange {
	if s.kerberos != nil {
		return s.kerberos.begin(client)
	}
	return digestmd5.NewServer(s.passwords)
}

// WithPasswords returns a Server that offers DIGEST-MD5 to the given users.
func WithPasswords(passwords map[string]string) *Server {
	return &Server{passwords: maps.Clone(passwords)}
}

// Load reads the JAAS file, and any keytab that it names.
func Load(o Options) (*Server, error) {
	rules, err := principal.ParseRules(o.Rules)
	if err != nil {
		return nil, fmt.Errorf("security.auth_to_local: %w", err)
	}
	s, err := load(o, principal.Mapping{RemoveHost: o.RemoveHost, RemoveRealm: o.RemoveRealm, Rules: rules})
	if err != nil {
		return nil, fmt.Errorf("JAAS file %q: %w", o.File, err)
	}
	return s, nil
}

// ErrNoSection reports a JAAS file with nothing for a server. ZooKeeper then runs without SASL.
var ErrNoSection = errors.New("there is no section")

// property finds what Java would replace with a system property.
var property = regexp.MustCompile(`\$\{.*\}`)

func load(o Options, mapping principal.Mapping) (*Server, error) {
	sections, err := readJAAS(o.File)
	if err != nil {
		return nil, err
	}
	section := cmp.Or(o.Section, "Server")
	modules, found := sections[section]
	if !found {
		return nil, fmt.Errorf("%w %q", ErrNoSection, section)
	}

	passwords := map[string]string{}
	for _, m := range modules {
		for name, value := range m.options {
			if property.MatchString(value) {
				return nil, fmt.Errorf("option %q refers to a Java property with ${...}; write the value itself", name)
			}
			if user, ok := strings.CutPrefix(name, "user_"); ok {
				passwords[user] = value
			}
		}
	}
	// ZooKeeper offers only Kerberos if the section has both.
	for _, m := range modules {
		if strings.HasSuffix(m.class, ".Krb5LoginModule") {
			k, err := newKerberos(m.options, mapping)
			return &Server{kerberos: k}, err
		}
	}
	if len(passwords) == 0 {
		return nil, fmt.Errorf(`section %q has neither a user_NAME="password" option nor a Krb5LoginModule`, section)
	}
	if _, listed := passwords["super"]; listed && o.SuperPassword != "" {
		passwords["super"] = o.SuperPassword
	}
	return &Server{passwords: passwords}, nil
}
