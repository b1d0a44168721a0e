package zoocfg

import (
	"cmp"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/coordd/coordd/server"
)

// A serverLine is a parsed server.N setting.
type serverLine struct {
	server.Member
	source   setting
	peerPort string
	// The part after the semicolon. Both may be empty.
	clientHost, clientPort string
}

const hostSyntax = `(\[[^]]*\]|[^:;]+)`

var (
	serverSyntax = regexp.MustCompile(`(?i)^` + hostSyntax + `:(\d+)(?::(\d+))?(?::(participant|observer))?` +
		`\s*(?:;\s*(?:(?:` + hostSyntax + `:)?(\d+))?)?$`)
	hostName = regexp.MustCompile(`^[\w.-]+$`)
)

func isServerKey(key string) bool { return strings.HasPrefix(key, serverPrefix) }

func parseServerLine(s setting) (serverLine, error) {
	id, ok := parseID(strings.TrimPrefix(s.key, serverPrefix))
	if !ok {
		return serverLine{}, s.errorf("the member id is not a number; write it like server.1")
	}
	if strings.Contains(s.value, "|") {
		return serverLine{}, s.errorf("refused, because coordd reaches a member at only one address; keep one")
	}
	m := serverSyntax.FindStringSubmatch(s.value)
	if m == nil {
		return serverLine{}, s.errorf(
			"%q is not host:port[:port][:observer][;[host:]clientPort]; write it like zk1:2888:3888 or [::1]:2888:3888", s.value)
	}
	host, peerPort, electionPort, role := unbracket(m[1]), m[2], m[3], m[4]
	clientHost, clientPort := unbracket(m[5]), m[6]
	switch {
	case !isHost(host) || m[5] != "" && !isHost(clientHost):
		return serverLine{}, s.errorf("%q has a malformed host; give a name or an IP address", s.value)
	case !isPort(peerPort) || samePort(peerPort, "0") || electionPort != "" && !isPort(electionPort) ||
		clientPort != "" && !isPort(clientPort):
		return serverLine{}, s.errorf("%q has a port out of range; give one from 1 to 65535", s.value)
	}
	member := server.Member{ID: id, Address: net.JoinHostPort(host, peerPort), Observer: strings.EqualFold(role, "observer")}
	if !samePort(electionPort, peerPort) { // ZooKeeper's parser, which Curator uses, refuses equal ports.
		member.ElectionPort, _ = strconv.Atoi(electionPort) // Zero if there is none.
	}
	if clientPort != "" {
		member.ClientAddress = net.JoinHostPort(cmp.Or(clientHost, everyInterface), clientPort)
	}
	return serverLine{Member: member, source: s, peerPort: peerPort, clientHost: clientHost, clientPort: clientPort}, nil
}

func parseID(text string) (int64, bool) {
	id, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return id, err == nil && id >= 0
}

func isHost(host string) bool { return isIP(host) || hostName.MatchString(host) }

func isIP(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

func isPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}

func samePort(a, b string) bool { return strings.TrimLeft(a, "0") == strings.TrimLeft(b, "0") }

func unbracket(host string) string {
	if len(host) > 1 && host[0] == '[' && host[len(host)-1] == ']' {
		return host[1 : len(host)-1]
	}
	return host
}
