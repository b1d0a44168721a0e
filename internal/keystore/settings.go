package keystore

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
)

// A Prefix says which of ZooKeeper's two families of keys is meant.
type Prefix string

// The families.
const (
	Clients Prefix = "ssl."        // for secureClientPort and client.portUnification
	Peers   Prefix = "ssl.quorum." // for sslQuorum
)

// A KeyError blames one setting. It never holds a password.
type KeyError struct {
	Key string
	Err error
}

func (e *KeyError) Error() string { return fmt.Sprintf("%s: %v", e.Key, e.Err) }
func (e *KeyError) Unwrap() error { return e.Err }

// settings is all that stays the same until a restart.
type settings struct {
	keyStore, trustStore store
	reload               bool

	clientAuth             tls.ClientAuthType
	minVersion, maxVersion uint16
	cipherSuites           []uint16 // for TLS 1.2; nil is Go's choice

	verifyServerHost, verifyClientHost, reverseLookup bool
}

// A parser reads the keys of one family, and keeps the first error.
type parser struct {
	prefix Prefix
	lookup func(key string) string
	err    error
}

func parse(prefix Prefix, lookup func(key string) string) (settings, error) {
	p := &parser{prefix: prefix, lookup: lookup}
	p.refuseWhatIsLacking()
	s := settings{clientAuth: p.clientAuth(), keyStore: p.store("keyStore"), trustStore: p.store("trustStore")}
	if s.keyStore.location == "" {
		p.fail(p.key("keyStore.location"), "not set; name the file with this member's key and certificate")
	}
	if s.trustStore.location == "" && s.clientAuth != tls.NoClientCert {
		// ZooKeeper would admit the holder of any certificate from a public authority.
		p.fail(p.key("trustStore.location"), "not set; name the file with the authorities whose certificates are accepted")
	}
	s.minVersion, s.maxVersion, s.cipherSuites = p.algorithms()

	s.verifyServerHost = p.boolean(p.key("hostnameVerification"), true)
	s.verifyClientHost = p.boolean(p.key("clientHostnameVerification"), prefix == Peers) && s.verifyServerHost
	s.reverseLookup = p.boolean(p.key("allowReverseDnsLookup"), prefix == Peers)
	s.reload = p.boolean(map[Prefix]string{Clients: "client.certReload", Peers: "sslQuorumReloadCertFiles"}[prefix], true)
	return s, p.err
}

func (p *parser) key(suffix string) string { return string(p.prefix) + suffix }

func (p *parser) get(suffix string) string { return p.lookup(p.key(suffix)) }

func (p *parser) fail(key, format string, args ...any) {
	if p.err == nil {
		p.err = &KeyError{key, fmt.Errorf(format, args...)}
	}
}

func (p *parser) boolean(key string, unset bool) bool {
	switch value := p.lookup(key); strings.ToLower(value) {
	case "true":
		return true
	case "false":
		return false
	case "":
	default:
		p.fail(key, "%q is not a boolean; write true or false", value)
	}
	return unset
}

func (p *parser) list(suffix string) []string {
	return strings.Fields(strings.ReplaceAll(p.get(suffix), ",", " "))
}

func (p *parser) refuseWhatIsLacking() {
	for _, key := range []string{p.key("crl"), p.key("ocsp")} {
		if p.boolean(key, false) {
			p.fail(key, "refused, because coordd does not check for revoked certificates; remove the key or set it to false")
		}
	}
	if p.get("context.supplier.class") != "" {
		p.fail(p.key("context.supplier.class"), "refused, because coordd runs no Java classes; name a key store instead")
	}
	if provider := p.get("authProvider"); provider != "" && provider != "x509" {
		p.fail(p.key("authProvider"), "refused, because a certificate gives only an x509 identity; remove the key")
	}
}

func (p *parser) clientAuth() tls.ClientAuthType {
	value := p.get("clientAuth")
	mode, known := map[string]tls.ClientAuthType{
		"":     tls.RequireAndVerifyClientCert,
		"need": tls.RequireAndVerifyClientCert,
		"want": tls.VerifyClientCertIfGiven,
		"none": tls.NoClientCert,
	}[strings.ToLower(value)]
	switch {
	case !known:
		p.fail(p.key("clientAuth"), "%q is not one of need, want and none", value)
	case p.prefix == Peers && mode != tls.RequireAndVerifyClientCert:
		p.fail(p.key("clientAuth"), "refused, because anyone could then pose as a member; remove the key or set it to need")
	}
	return mode
}

func (p *parser) store(name string) store {
	// The type is only checked. A store's first bytes tell its format, and
	// must: keytool writes PKCS12 into a file named .jks, and Java reads that.
	if kind := p.get(name + ".type"); !slices.Contains([]string{"", "JKS", "PKCS12", "PEM"}, strings.ToUpper(kind)) {
		p.fail(p.key(name+".type"), "%q is not one of JKS, PKCS12 and PEM; convert the store with `keytool -importkeystore`", kind)
	}
	return store{
		key:          p.key(name),
		location:     p.get(name + ".location"),
		password:     p.get(name + ".password"),
		passwordPath: p.get(name + ".passwordPath"),
	}
}
