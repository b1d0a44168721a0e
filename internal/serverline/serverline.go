// Package serverline reads and writes ZooKeeper's description of a member, as
// it stands in zoo.cfg, in /zookeeper/config and in a reconfig request:
//
//	server.1=host:peerPort[:electionPort][:participant|:observer][;[clientHost:]clientPort]
package serverline

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// Prefix is how each line's key starts.
const Prefix = "server."

// EveryInterface takes in IPv6 as well, in Go as in Java.
const EveryInterface = "0.0.0.0"

// A Member has the fields of a server.Member, and converts to one.
type Member struct {
	ID            int64
	Address       string
	Observer      bool
	ElectionPort  int
	ClientAddress string
}

// String returns the line in the form that ZooKeeper's own parser needs.
func (m Member) String() string {
	role := "participant"
	if m.Observer {
		role = "observer"
	}
	return strings.TrimSuffix(fmt.Sprintf("%s%d=%s:%d:%s;%s", Prefix, m.ID, m.Address, m.ElectionPort, role, m.ClientAddress), ";")
}

// A Line is a Member, and the parts of its addresses as they were written. The
// client's may be empty.
type Line struct {
	Member
	PeerPort, ClientHost, ClientPort string
}

const hostSyntax = `(\[[^]]*\]|[^:;]+)`

var (
	valueSyntax = regexp.MustCompile(`(?i)^` + hostSyntax + `:(\d+)(?::(\d+))?(?::(participant|observer))?` +
		`\s*(?:;\s*(?:(?:` + hostSyntax + `:)?(\d+))?)?$`)
	hostName = regexp.MustCompile(`^[\w.-]+$`)
)

// Parse reads the two sides of a line's "=".
func Parse(key, value string) (Line, error) {
	id, ok := ParseID(strings.TrimPrefix(key, Prefix))
	if !ok {
		return Line{}, errors.New("the member id is not a number; write it like server.1")
	}
	if strings.Contains(value, "|") {
		return Line{}, errors.New("refused, because coordd reaches a member at only one address; keep one")
	}
	m := valueSyntax.FindStringSubmatch(value)
	if m == nil {
		return Line{}, fmt.Errorf(
			"%q is not host:port[:port][:observer][;[host:]clientPort]; write it like zk1:2888:3888 or [::1]:2888:3888", value)
	}
	host, peerPort, electionPort, role := Unbracket(m[1]), m[2], m[3], m[4]
	clientHost, clientPort := Unbracket(m[5]), m[6]
	switch {
	case !IsHost(host) || m[5] != "" && !IsHost(clientHost):
		return Line{}, fmt.Errorf("%q has a malformed host; give a name or an IP address", value)
	case !IsPort(peerPort) || SamePort(peerPort, "0") || electionPort != "" && !IsPort(electionPort) ||
		clientPort != "" && !IsPort(clientPort):
		return Line{}, fmt.Errorf("%q has a port out of range; give one from 1 to 65535", value)
	}
	member := Member{ID: id, Address: net.JoinHostPort(host, peerPort), Observer: strings.EqualFold(role, "observer")}
	if !SamePort(electionPort, peerPort) { // ZooKeeper's parser, which Curator uses, refuses equal ports.
		member.ElectionPort, _ = strconv.Atoi(electionPort) // Zero if there is none.
	}
	if clientPort != "" {
		member.ClientAddress = net.JoinHostPort(cmp.Or(clientHost, EveryInterface), clientPort)
	}
	return Line{member, peerPort, clientHost, clientPort}, nil
}

// ParseList reads lines that are separated by commas or newlines, and passes
// over a version. It returns those that it could read along with any error.
func ParseList(text string) (members []Member, err error) {
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		key, value, _ := strings.Cut(entry, "=")
		if key = strings.TrimSpace(key); key == "version" {
			continue
		}
		line, lineErr := Parse(key, strings.TrimSpace(value))
		if err = cmp.Or(err, lineErr); lineErr == nil {
			members = append(members, line.Member)
		}
	}
	return members, err
}

// ParseID reads a member's id.
func ParseID(text string) (int64, bool) {
	id, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return id, err == nil && id >= 0
}

// IsHost reports whether host is a name or an IP address.
func IsHost(host string) bool { return IsIP(host) || hostName.MatchString(host) }

// IsIP reports whether host is an IP address.
func IsIP(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// IsPort reports whether port is a number up to 65535.
func IsPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}

// SamePort overlooks leading zeros.
func SamePort(a, b string) bool { return strings.TrimLeft(a, "0") == strings.TrimLeft(b, "0") }

// Unbracket removes the brackets around an IPv6 address.
func Unbracket(host string) string {
	if len(host) > 1 && host[0] == '[' && host[len(host)-1] == ']' {
		return host[1 : len(host)-1]
	}
	return host
}
