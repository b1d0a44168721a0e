package client

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coordd/coordd/znode"
)

// The settings of a Client that is given no options.
const (
	DefaultSessionTimeout  = 10 * time.Second
	DefaultMaxRequestBytes = 1<<20 - 1
	defaultPort            = "2181"
)

// An Option changes a Client's settings.
type Option func(*settings)

type settings struct {
	servers []string
	chroot  string // empty for none

	sessionTimeout  time.Duration
	maxRequestBytes int
	credentials     []credential
	sasl            *saslUser
	failFast        bool
	acl             []ACL
	tls             *tls.Config
	dial            func(ctx context.Context, address string) (net.Conn, error)
	log             *slog.Logger
}

type credential struct {
	scheme string
	secret []byte
}

type saslUser struct{ name, password string }

// WithSessionTimeout asks for a session that outlives its last sign of life by
// this long. Servers clamp it to their own range: see Client.SessionTimeout.
func WithSessionTimeout(timeout time.Duration) Option {
	return func(s *settings) { s.sessionTimeout = timeout }
}

// WithDigest authenticates every connection in the digest scheme. The password
// crosses the network as it is, unless WithTLS is given too.
func WithDigest(user, password string) Option {
	return func(s *settings) {
		s.credentials = append(s.credentials, credential{znode.SchemeDigest, []byte(user + ":" + password)})
	}
}

// WithSASL authenticates every connection in the sasl scheme, by DIGEST-MD5. The
// password does not cross the network, and the server must prove that it knows it.
func WithSASL(user, password string) Option {
	return func(s *settings) { s.sasl = &saslUser{user, password} }
}

// WithFailFast makes Connect give up as soon as every server has turned it away,
// as a command for people should. It has no effect on reconnecting.
func WithFailFast() Option {
	return func(s *settings) { s.failFast = true }
}

// WithDefaultACL sets the ACL of nodes that are created without one, those of
// the recipes included. Otherwise anyone may do anything to them.
func WithDefaultACL(acl ...ACL) Option {
	return func(s *settings) { s.acl = slices.Clone(acl) }
}

// WithTLS connects over TLS. Unless config has a ServerName, each server's
// certificate must match its name in the connect string.
func WithTLS(config *tls.Config) Option {
	return func(s *settings) { s.tls = config }
}

// WithDialer replaces TCP. The address is a host:port as it stands in the
// connect string, not resolved.
func WithDialer(dial func(ctx context.Context, address string) (net.Conn, error)) Option {
	return func(s *settings) { s.dial = dial }
}

// WithLogger logs connections and their loss. By default nothing is logged.
func WithLogger(log *slog.Logger) Option {
	return func(s *settings) { s.log = log }
}

// WithMaxRequestBytes tells the client of the servers' jute.maxbuffer. It
// refuses a larger request with ErrTooLarge, where a server would just hang up.
func WithMaxRequestBytes(limit int) Option {
	return func(s *settings) { s.maxRequestBytes = limit }
}

func newSettings(connectString string, options []Option) (settings, error) {
	s := settings{
		sessionTimeout: DefaultSessionTimeout, maxRequestBytes: DefaultMaxRequestBytes,
		acl: znode.OpenACL(), dial: dialTCP, log: slog.New(slog.DiscardHandler),
	}
	for _, option := range options {
		option(&s)
	}
	if s.sessionTimeout < time.Millisecond || s.sessionTimeout.Milliseconds() > math.MaxInt32 {
		return s, fmt.Errorf("%w: a session timeout of %v is not between 1ms and 24 days", ErrBadArguments, s.sessionTimeout)
	}
	return s, s.parse(strings.TrimSpace(connectString))
}

// parse reads "host:port,host:port/chroot".
func (s *settings) parse(connectString string) error {
	hosts, chroot, _ := strings.Cut(connectString, "/")
	if chroot != "" {
		if s.chroot = "/" + chroot; !znode.ValidPath(s.chroot) {
			return fmt.Errorf("%w: in %q, the chroot %q is not a valid path", ErrBadArguments, connectString, s.chroot)
		}
	}
	for server := range strings.SplitSeq(hosts, ",") {
		if server = strings.TrimSpace(server); server == "" {
			continue
		}
		address, ok := withPort(server)
		if !ok {
			return fmt.Errorf("%w: in %q, the server %q is not a host or host:port", ErrBadArguments, connectString, server)
		}
		s.servers = append(s.servers, address)
	}
	if len(s.servers) == 0 {
		return fmt.Errorf("%w: %q names no server", ErrBadArguments, connectString)
	}
	return nil
}

func withPort(server string) (address string, ok bool) {
	if ip, err := netip.ParseAddr(strings.Trim(server, "[]")); err == nil {
		return net.JoinHostPort(ip.String(), defaultPort), true
	}
	if !strings.Contains(server, ":") {
		server += ":" + defaultPort
	}
	host, port, err := net.SplitHostPort(server)
	number, _ := strconv.Atoi(port)
	return server, err == nil && host != "" && !strings.Contains(host, " ") && 0 < number && number <= math.MaxUint16
}

// serverPath puts a path under the chroot.
func (s *settings) serverPath(path string) string {
	if path == "/" && s.chroot != "" {
		return s.chroot
	}
	return s.chroot + path
}

// clientPath is the reverse, for a path that is known to be under the chroot.
func (s *settings) clientPath(path string) string {
	if path == s.chroot {
		return "/"
	}
	return strings.TrimPrefix(path, s.chroot)
}
