package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"

	"github.com/coordd/coordd/internal/admin"
	"github.com/coordd/coordd/internal/keystore"
	"github.com/coordd/coordd/znode"
)

// Admin describes ZooKeeper's AdminServer, which answers monitoring commands,
// /metrics and health checks over HTTP, to anyone who can reach it.
// The zero value is off.
type Admin struct {
	// Address is the host:port to listen on.
	Address string
	// Optional lets the member start without it, if Address is taken.
	Optional bool
	// Path is where the commands are. The default is "/commands".
	Path string
	// Hosts are the names by which it is reached, other than localhost, the
	// machine's own name and those in Address and Members.
	Hosts []string
	// Profiling serves Go's profiles of the whole process under /debug/pprof/.
	Profiling bool
	// TLS, if set, makes it speak HTTPS.
	TLS *tls.Config
	// PortUnification then accepts plain HTTP too.
	PortUnification bool
}

// AdminAddr returns the address of the AdminServer, or nil.
func (s *Server) AdminAddr() net.Addr {
	if s.adminListener == nil {
		return nil
	}
	return s.adminListener.Addr()
}

func (s *Server) listenForAdmin() (err error) {
	if s.cfg.Admin.Address == "" {
		return nil
	}
	s.adminListener, err = new(net.ListenConfig).Listen(context.Background(), "tcp", s.cfg.Admin.Address)
	if err != nil && s.cfg.Admin.Optional {
		s.log.Warn("running without the admin server; give it a port with admin.serverPort, or set admin.enableServer=false", "error", err)
	} else if err != nil {
		return fmt.Errorf("listen for the admin server: %w", err)
	}
	return nil
}

func (s *Server) serveAdmin() {
	machine, _ := os.Hostname() // Empty will do.
	options := admin.HTTPOptions{Path: cmp.Or(s.cfg.Admin.Path, "/commands"), Hosts: append(slices.Clip(s.cfg.Admin.Hosts), machine)}
	options.Profiling = s.cfg.Admin.Profiling
	for _, m := range append(slices.Clip(s.cfg.Members), Member{Address: s.cfg.Admin.Address}) {
		host, _, _ := net.SplitHostPort(m.Address)
		options.Hosts = append(options.Hosts, host)
	}
	// It sees what a client that has proved nothing would, if there can be one.
	if len(s.cfg.RequiredSchemes) == 0 && !s.cfg.SecureOnly {
		options.Asker = &znode.Caller{}
	}
	options.Console = s.console(options.Asker)
	web := admin.NewHTTPServer(monitor{s}, options)
	web.ErrorLog = slog.NewLogLogger(s.log.Handler(), slog.LevelWarn)
	listener, origin := s.adminListener, "http://"+s.AdminAddr().String()
	if config := s.cfg.Admin.TLS; config != nil {
		listener, origin = keystore.NewListener(listener, config, s.cfg.Admin.PortUnification), "https://"+s.AdminAddr().String()
	}
	s.log.Info("admin server", "url", origin+options.Path, "console", origin+"/console/")
	s.tasks.Go(func() { _ = web.Serve(listener) }) // It ends only when closed.
	<-s.ctx.Done()
	_ = web.Close()
}
