package keystore

import (
	"crypto/tls"
	"slices"
	"strings"
)

// algorithms reads the protocols and cipher suites. Both are lists of what is
// allowed, so it is safe to pass over an entry that Go lacks or deems weak.
func (p *parser) algorithms() (minVersion, maxVersion uint16, suites []uint16) {
	tls12, tls13 := p.protocols()
	if names := p.list("ciphersuites"); len(names) > 0 {
		var named13, unnamed13 []string
		for _, suite := range tls.CipherSuites() {
			named := slices.Contains(names, suite.Name)
			switch is13 := slices.Contains(suite.SupportedVersions, tls.VersionTLS13); {
			case is13 && named:
				named13 = append(named13, suite.Name)
			case is13:
				unnamed13 = append(unnamed13, suite.Name)
			case named:
				suites = append(suites, suite.ID)
			}
		}
		tls12, tls13 = tls12 && len(suites) > 0, tls13 && len(named13) > 0
		switch {
		case tls13 && len(unnamed13) > 0:
			p.fail(p.key("ciphersuites"), "refused, because coordd offers all of TLS 1.3's suites or none; add %s, or remove %s",
				strings.Join(unnamed13, ","), strings.Join(named13, ","))
		case !tls12 && !tls13:
			p.fail(p.key("ciphersuites"), "names no suite that coordd has for the enabled protocols; remove the key, "+
				"or add one such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 for TLSv1.2")
		}
	}
	minVersion, maxVersion = tls.VersionTLS12, tls.VersionTLS13
	if !tls12 {
		minVersion = tls.VersionTLS13
	}
	if !tls13 {
		maxVersion = tls.VersionTLS12
	}
	return minVersion, maxVersion, suites
}

func (p *parser) protocols() (tls12, tls13 bool) {
	suffix := "enabledProtocols"
	if len(p.list(suffix)) == 0 {
		suffix = "protocol"
	}
	names := p.list(suffix)
	if len(names) == 0 {
		return true, true
	}
	for _, name := range names {
		switch name {
		case "TLS":
			tls12, tls13 = true, true
		case "TLSv1.2":
			tls12 = true
		case "TLSv1.3":
			tls13 = true
		case "TLSv1.1", "TLSv1", "SSLv3", "SSLv2Hello":
		default:
			p.fail(p.key(suffix), "%q is not a protocol; write TLSv1.2 or TLSv1.3", name)
		}
	}
	if !tls12 && !tls13 {
		p.fail(p.key(suffix), "refused, because coordd speaks nothing older than TLSv1.2")
	}
	return tls12, tls13
}
