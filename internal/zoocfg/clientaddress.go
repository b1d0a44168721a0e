package zoocfg

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"strconv"

	"github.com/coordd/coordd/server"
)

// everyInterface takes in IPv6 as well, in Go as in Java.
const everyInterface = "0.0.0.0"

const loopback = "127.0.0.1"

// clientAddress combines clientPortAddress and clientPort with the client
// part of this member's server line. Within files, the two must agree.
func (r *resolver) clientAddress(self serverLine) string {
	host, port := r.clientHost(self), r.clientPort(self)
	if port == "" && r.values[keySecurePort].value != "" {
		r.Config.SecureOnly = true
		return ""
	}
	if r.file == "" && self.clientPort == "" {
		// Nothing here was written for ZooKeeper, so the safe default holds.
		defaultHost, defaultPort, _ := net.SplitHostPort(server.DefaultAddress)
		return net.JoinHostPort(cmp.Or(host, defaultHost), cmp.Or(port, defaultPort))
	}
	if self.clientPort == "" && r.values[keyClientPort].value == "" {
		r.fail(fmt.Errorf("%q: clientPort is not set; add a line such as clientPort=2181, or give --listen", r.file))
	}
	return net.JoinHostPort(cmp.Or(host, everyInterface), port)
}

func (r *resolver) clientPort(self serverLine) string {
	n, ok := r.integer(keyClientPort, 0, math.MaxUint16)
	s, port := r.values[keyClientPort], strconv.FormatInt(n, 10)
	switch {
	case !ok:
		return self.clientPort
	case self.clientPort == "" || s.rank > self.source.rank:
		return port
	case s.rank == self.source.rank && !samePort(port, self.clientPort):
		r.fail(s.errorf("%s differs from port %s in %q; keep only one of them", port, self.clientPort, self.source.key))
	}
	return self.clientPort
}

func (r *resolver) clientHost(self serverLine) string {
	s, ok := r.get(keyClientHost)
	host := unbracket(s.value)
	switch {
	case !ok:
		return self.clientHost
	case !isHost(host):
		r.fail(s.errorf("%q is not a host; give a name or an IP address, and put the port in clientPort", s.value))
	case self.clientHost == "" || s.rank > self.source.rank:
		return host
	case s.rank < self.source.rank || net.ParseIP(host).IsUnspecified():
		return self.clientHost
	case isIP(host) && isIP(self.clientHost) && !net.ParseIP(host).Equal(net.ParseIP(self.clientHost)):
		// Names are not compared, since they may not resolve yet.
		r.fail(s.errorf("%q differs from %q in %q; keep only one of them", host, self.clientHost, self.source.key))
	}
	return host
}
