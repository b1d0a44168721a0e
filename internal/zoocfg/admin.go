package zoocfg

import (
	"math"
	"net"
	"strconv"
	"strings"
)

// adminServer is on by default only with a file, as in ZooKeeper. Its default
// port is a popular one, so that is taken only if it is free.
func (r *resolver) adminServer() {
	const defaultPort = 8080
	port, portGiven := r.integer("admin.serverPort", 0, math.MaxUint16)
	if !portGiven {
		port = defaultPort
	}
	_, hostGiven := r.get("admin.serverAddress")
	if !r.boolean("admin.enableServer", r.file != "" || portGiven || hostGiven) {
		return
	}
	if r.boolean("admin.forceHttps", false) {
		r.fail(r.values["admin.forceHttps"].errorf(
			"refused, because the admin server has no TLS; remove the key to serve plain HTTP, or set admin.enableServer=false"))
	}
	admin := &r.Config.Admin
	admin.Address = net.JoinHostPort(r.host("admin.serverAddress", loopback), strconv.FormatInt(port, 10))
	admin.Optional, admin.Profiling = !portGiven, r.boolean("admin.enablePprof", false)
	if s, ok := r.get("admin.commandURL"); ok {
		admin.Path = "/" + strings.Trim(s.value, "/")
	}
	if s, ok := r.get("admin.allowedHosts"); ok {
		admin.Hosts = splitList(s.value)
	}
}
