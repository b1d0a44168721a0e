package zoocfg

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"

	"github.com/coordd/coordd/server"
)

// A command that only talks to running members may be on another machine, or
// run by another user. So these need no id, data directory, key store or other
// file that only a member has, and each reads only what it returns.

// Addresses returns the client address of the member that the settings
// describe, or those of all members if they do not say which. With secure it
// prefers the TLS port. Without, it returns none for a member that has only that.
func (s *Settings) Addresses(secure bool) (addresses []string, err error) {
	r := s.visitor()
	lines, elsewhere := r.serverLines(), false
	switch self, err := r.findSelf(lines); {
	case err == nil, len(lines) == 0:
		lines = []serverLine{self}
	case r.idOrigin != "":
		r.fail(err)
	default:
		elsewhere = true
	}
	for _, line := range lines {
		address := r.listenAddress(line, secure)
		if len(r.errs) > 0 {
			return nil, errors.Join(r.errs...)
		}
		if host, port, _ := net.SplitHostPort(address); elsewhere && net.ParseIP(host).IsUnspecified() {
			host, _, _ = net.SplitHostPort(line.Address)
			address = net.JoinHostPort(host, port)
		}
		if address != "" && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}

// OperatorSecret returns the cluster secret, or else the one in the data directory.
func (s *Settings) OperatorSecret() (string, error) {
	r := s.visitor()
	if r.Config.ClusterSecret = r.clusterSecret(); len(r.errs) > 0 {
		return "", errors.Join(r.errs...)
	}
	return server.OperatorSecret(r.Config)
}

func (s *Settings) visitor() *resolver {
	r := &resolver{Settings: *s}
	r.values = maps.Clone(s.values)
	r.mergeDynamicFile()
	r.screen()
	r.Config.DataDir = cmp.Or(r.path(keyDataDir), server.DefaultDataDir)
	return r
}

func (r *resolver) listenAddress(line serverLine, secure bool) string {
	if port, ok := r.integer(keySecurePort, 0, math.MaxUint16); ok && secure {
		return net.JoinHostPort(r.host("secureClientPortAddress", r.defaultHost()), strconv.FormatInt(port, 10))
	}
	return r.clientAddress(line)
}
