package zoocfg

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"strconv"

	"github.com/coordd/coordd/internal/serverline"
	"github.com/coordd/coordd/server"
)

const everyInterface, loopback = serverline.EveryInterface, "127.0.0.1"

// clientAddress combines clientPortAddress and clientPort with the client
// part of this member's server line. Within files, the two must agree.
func (r *resolver) clientAddress(self serverLine) string {
	host, port := r.clientHost(self), r.clientPort(self)
	if port == "" && r.values[keySecurePort].value != "" {
		r.Config.SecureOnly = true
		return ""
	}
	if r.file == "" && self.ClientPort == "" {
		// Nothing here was written for ZooKeeper, so the safe default holds.
		defaultHost, defaultPort, _ := net.SplitHostPort(server.DefaultAddress)
		return net.JoinHostPort(cmp.Or(host, defaultHost), cmp.Or(port, defaultPort))
	}
	if self.ClientPort == "" && r.values[keyClientPort].value == "" {
		r.fail(fmt.Errorf("%q: clientPort is not set; add a line such as clientPort=2181, or give --listen", r.file))
	}
	return net.JoinHostPort(cmp.Or(host, everyInterface), port)
}

func (r *resolver) clientPort(self serverLine) string {
	n, ok := r.integer(keyClientPort, 0, math.MaxUint16)
	s, port := r.values[keyClientPort], strconv.FormatInt(n, 10)
	switch {
	case !ok:
		return self.ClientPort
	case self.ClientPort == "" || s.rank > self.source.rank:
		return port
	case s.rank == self.source.rank && !serverline.SamePort(port, self.ClientPort):
		r.fail(s.errorf("%s differs from port %s in %q; keep only one of them", port, self.ClientPort, self.source.key))
	}
	return self.ClientPort
}

func (r *resolver) clientHost(self serverLine) string {
	s, ok := r.get(keyClientHost)
	host := serverline.Unbracket(s.value)
	switch {
	case !ok:
		return self.ClientHost
	case !serverline.IsHost(host):
		r.fail(s.errorf("%q is not a host; give a name or an IP address, and put the port in clientPort", s.value))
	case self.ClientHost == "" || s.rank > self.source.rank:
		return host
	case s.rank < self.source.rank || net.ParseIP(host).IsUnspecified():
		return self.ClientHost
	case serverline.IsIP(host) && serverline.IsIP(self.ClientHost) && !net.ParseIP(host).Equal(net.ParseIP(self.ClientHost)):
		// Names are not compared, since they may not resolve yet.
		r.fail(s.errorf("%q differs from %q in %q; keep only one of them", host, self.ClientHost, self.source.key))
	}
	return host
}
