package zoocfg

import (
	"math"
	"net"
	"strconv"
	"strings"

	"github.com/coordd/coordd/internal/keystore"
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
	r.adminTLS()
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

// adminTLS uses the members' stores, as ZooKeeper does.
func (r *resolver) adminTLS() {
	const keyClientAuth = "admin.needClientAuth"
	force, unified := r.boolean("admin.forceHttps", false), r.boolean("admin.portUnification", false)
	needCertificate := r.boolean(keyClientAuth, false)
	if needCertificate && !force {
		r.warn(r.values[keyClientAuth].errorf("keeps nobody out without admin.forceHttps=true, since plain HTTP is served"))
	}
	if !force && !unified {
		return
	}
	if stores := r.loadStores(keystore.Peers); stores != nil {
		r.Config.Admin.TLS, r.Config.Admin.PortUnification = stores.WebServer(needCertificate), !force
	}
}
