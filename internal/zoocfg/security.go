package zoocfg

import (
	"cmp"
	"errors"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/coordd/coordd/internal/keystore"
	"github.com/coordd/coordd/internal/sasl"
	"github.com/coordd/coordd/internal/serverline"
	"github.com/coordd/coordd/znode"
)

const keyJAAS = "java.security.auth.login.config"

// encryption resolves TLS, for clients and between members.
func (r *resolver) encryption() {
	if port, ok := r.integer(keySecurePort, 0, math.MaxUint16); ok {
		r.Config.SecureAddress = net.JoinHostPort(r.host("secureClientPortAddress", r.defaultHost()), strconv.FormatInt(port, 10))
	} else if s, ok := r.get("secureClientPortAddress"); ok {
		r.fail(s.errorf("secureClientPort is not set; add it or remove this key"))
	}
	r.Config.PortUnification = r.boolean("client.portUnification", false)
	if r.Config.SecureAddress != "" || r.Config.PortUnification {
		if stores := r.loadStores(keystore.Clients); stores != nil {
			r.Config.TLS = stores.Server()
		}
	}
	switch s := r.values["sslQuorum"]; {
	case !r.boolean(s.key, false):
	case len(r.Config.Members) > 0:
		if stores := r.loadStores(keystore.Peers); stores != nil {
			r.Config.PeerTLS = stores
		}
	case !s.inFile(): // A file may be a template that ensembles use too.
		r.fail(s.errorf("refused, because a lone server has no links to secure; for its clients, set secureClientPort"))
	}
}

// defaultHost is ZooKeeper's only for a file, which may have been written for it.
func (r *resolver) defaultHost() string {
	if r.file == "" {
		return loopback
	}
	return everyInterface
}

func (r *resolver) host(key, unset string) string {
	s, ok := r.get(key)
	if ok && !serverline.IsHost(serverline.Unbracket(s.value)) {
		r.fail(s.errorf("%q is not a host; give a name or an IP address, without a port", s.value))
	}
	return cmp.Or(serverline.Unbracket(s.value), unset)
}

func (r *resolver) loadStores(prefix keystore.Prefix) *keystore.Stores {
	stores, err := keystore.Load(prefix, func(key string) string { return r.values[key].value })
	if bad, ok := errors.AsType[*keystore.KeyError](err); ok && r.values[bad.Key].key != "" {
		err = r.values[bad.Key].errorf("%w", bad.Err)
	}
	if err != nil {
		r.fail(err)
		return nil
	}
	r.stores = append(r.stores, stores)
	return stores
}

// authentication resolves how clients say who they are. It follows encryption.
func (r *resolver) authentication() {
	r.loadSASL()
	r.Config.AllowFailedSASL = r.boolean("allowSaslFailedClients", false)
	r.Audit = r.boolean("audit.enable", false)
	for _, s := range sorted(r.values) {
		switch family, _, _ := strings.Cut(s.key, "."); {
		case s.value == "":
		case family == "superUser":
			r.Config.SuperUsers = append(r.Config.SuperUsers, znode.Identity{Scheme: znode.SchemeSASL, ID: s.value})
		case s.key == "X509AuthenticationProvider.superUser":
			r.Config.SuperUsers = append(r.Config.SuperUsers, znode.Identity{Scheme: znode.SchemeX509, ID: s.value})
		case family == "authProvider":
			r.addProvider(s)
		}
	}
	if len(r.errs) == 0 { // Or else a scheme may be missing only because its files are wrong.
		r.requiredSchemes()
	}
}

func (r *resolver) loadSASL() {
	options := sasl.Options{
		File: r.path(keyJAAS), Section: r.values["sasl.serverconfig"].value,
		SuperPassword: r.values["SASLAuthenticationProvider.superPassword"].value,
		RemoveHost:    r.boolean("kerberos.removeHostFromPrincipal", false),
		RemoveRealm:   r.boolean("kerberos.removeRealmFromPrincipal", false),
		Rules:         r.values["security.auth_to_local"].value,
	}
	if options.File == "" {
		return
	}
	switch mechanism, err := sasl.Load(options); {
	case errors.Is(err, sasl.ErrNoSection) && options.Section == "":
		r.warn(r.values[keyJAAS].errorf("SASL is off: %w", err))
	case err != nil:
		r.fail(r.values[keyJAAS].errorf("%w", err))
	default:
		r.Config.SASL = mechanism
	}
}

func (r *resolver) addProvider(s setting) {
	switch strings.TrimPrefix(s.value, "org.apache.zookeeper.server.auth.") {
	case "DigestAuthenticationProvider", "IPAuthenticationProvider":
	case "X509AuthenticationProvider":
		r.Config.ACLSchemes = append(r.Config.ACLSchemes, znode.SchemeX509)
	case "SASLAuthenticationProvider":
		r.Config.ACLSchemes = append(r.Config.ACLSchemes, znode.SchemeSASL)
		if r.values[keyJAAS].value == "" {
			r.warn(s.errorf("no client can use SASL until %s, which ZooKeeper takes as a Java property, is set here too", keyJAAS))
		}
	default:
		r.fail(s.errorf("refused, because coordd runs no Java classes, and has only ZooKeeper's sasl, x509, digest and ip schemes"))
	}
}

func (r *resolver) requiredSchemes() {
	const keyRequireSASL, keyEnforce, keySchemes = "sessionRequireClientSASLAuth", "enforce.auth.enabled", "enforce.auth.schemes"
	source, schemes := r.values[keySchemes], splitList(r.values[keySchemes].value)
	switch enforce := r.boolean(keyEnforce, false); {
	case r.boolean(keyRequireSASL, false):
		source, schemes = r.values[keyRequireSASL], []string{znode.SchemeSASL}
	case enforce && len(schemes) == 0:
		r.fail(r.values[keyEnforce].errorf("%s is not set; name the schemes, such as sasl,x509", keySchemes))
	case !enforce:
		if len(schemes) > 0 && r.values[keyEnforce].value == "" {
			r.warn(source.errorf("has no effect without %s=true", keyEnforce))
		}
		return
	}
	for _, scheme := range schemes {
		switch {
		case scheme == znode.SchemeSASL && r.Config.SASL == nil:
			r.fail(source.errorf("no client could use %q; set %s to a JAAS file with a Server section", scheme, keyJAAS))
		case scheme == znode.SchemeX509 && r.Config.TLS == nil:
			r.fail(source.errorf("no client could use %q; set secureClientPort", scheme))
		case !slices.Contains([]string{znode.SchemeSASL, znode.SchemeX509, znode.SchemeDigest, znode.SchemeIP}, scheme):
			r.fail(source.errorf("%q is not one of sasl, x509, digest and ip", scheme))
		}
	}
	r.Config.RequiredSchemes = schemes
}
