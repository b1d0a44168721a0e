package keystore

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"net"
	"net/netip"
	"slices"
	"time"
)

const lookupTimeout = 2 * time.Second

var subjectAltName = asn1.ObjectIdentifier{2, 5, 29, 17}

// verifyHost checks that the certificate was issued for the host in address.
func (s *Stores) verifyHost(ctx context.Context, certificate *x509.Certificate, address string) error {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	certificate = withCommonName(certificate)
	mismatch := certificate.VerifyHostname(host)
	ip, err := netip.ParseAddr(host)
	if mismatch == nil || err != nil || !s.settings.reverseLookup {
		return mismatch
	}

	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	// A failed lookup gives no names, and the mismatch says more than it would.
	names, _ := net.DefaultResolver.LookupAddr(ctx, host)
	for _, name := range names {
		if certificate.VerifyHostname(name) != nil {
			continue
		}
		// Whoever has an address can give it any name, so the name must lead back.
		ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		if slices.ContainsFunc(ips, func(found netip.Addr) bool { return found.Unmap() == ip }) {
			return nil
		}
	}
	return mismatch
}

// withCommonName lets the common name stand in for missing alternative names.
// Go has dropped that rule, but ZooKeeper's manual makes such certificates.
func withCommonName(certificate *x509.Certificate) *x509.Certificate {
	if slices.ContainsFunc(certificate.Extensions, func(e pkix.Extension) bool { return e.Id.Equal(subjectAltName) }) {
		return certificate
	}
	named, name := *certificate, certificate.Subject.CommonName
	if ip := net.ParseIP(name); ip != nil {
		named.IPAddresses = []net.IP{ip}
	} else {
		named.DNSNames = []string{name}
	}
	return &named
}
