package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/znode"
)

// A report is a table of facts, then the warnings, then any closing lines.
type report struct{ rows, warnings, lines strings.Builder }

func (r *report) rowf(name, format string, args ...any) {
	fmt.Fprintf(&r.rows, "%-16s %s\n", name, fmt.Sprintf(format, args...))
}

func (r *report) warnf(format string, args ...any) {
	fmt.Fprintf(&r.warnings, "Warning: "+format+"\n", args...)
}

func (r *report) linef(format string, args ...any) { fmt.Fprintf(&r.lines, format+"\n", args...) }

func (r *report) flush(w io.Writer) error {
	_, err := io.WriteString(w, escapeLines(r.rows.String()+r.warnings.String()+r.lines.String()))
	*r = report{}
	return err
}

// A census is what a state holds.
type census struct {
	zxid               znode.Zxid
	nodes, sessions    int
	kinds              map[znode.Kind]int
	dataBytes, largest int
	shortestTimeout    time.Duration
	schemes            map[string]bool
}

func takeCensus(machine *state.Machine) census {
	c := census{zxid: machine.Zxid(), kinds: map[znode.Kind]int{}, schemes: map[string]bool{}}
	policies := map[*znode.Policy]bool{}
	for r := range machine.Tree.Freeze().Records() {
		c.nodes, c.dataBytes, c.largest = c.nodes+1, c.dataBytes+len(r.Data), max(c.largest, len(r.Data))
		c.kinds[r.Kind]++
		policies[r.Policy] = true
	}
	for policy := range policies {
		for _, entry := range policy.Entries() {
			c.schemes[entry.Scheme] = true
		}
	}
	for _, s := range machine.Sessions.Sessions() {
		if c.sessions++; c.sessions == 1 || s.Timeout < c.shortestTimeout {
			c.shortestTimeout = s.Timeout
		}
	}
	return c
}

func (c census) report(out *report) {
	out.rowf("zxid", "%v", c.zxid)
	out.rowf("znodes", "%d (%d ephemeral, %d container, %d TTL)", c.nodes, c.kinds[znode.Ephemeral], c.kinds[znode.Container], c.kinds[znode.TTL])
	out.rowf("data", "%d bytes, at most %d in one node", c.dataBytes, c.largest)
	out.rowf("ACL schemes", "%s", strings.Trim(fmt.Sprintf("%q", slices.Sorted(maps.Keys(c.schemes))), "[]"))
	if c.sessions == 0 {
		out.rowf("sessions", "0")
	} else {
		out.rowf("sessions", "%d, the shortest timeout %v", c.sessions, c.shortestTimeout)
	}
}

// warn says where the state does not suit the settings.
func (c census) warn(out *report, cfg server.Config) {
	if c.largest > cfg.MaxRequestBytes {
		out.warnf("a node of %d bytes can be read but not written back; raise jute.maxbuffer from %d", c.largest, cfg.MaxRequestBytes)
	}
	if c.kinds[znode.TTL] > 0 && cfg.DisableTTL {
		out.warnf("there are TTL nodes, but no more can be made; set extendedTypesEnabled=true")
	}
	usable := map[string]bool{
		znode.SchemeWorld: true, znode.SchemeDigest: true, znode.SchemeIP: true,
		znode.SchemeSASL: cfg.SASL != nil, znode.SchemeX509: cfg.TLS != nil,
	}
	for _, scheme := range slices.Sorted(maps.Keys(c.schemes)) {
		if !usable[scheme] {
			out.warnf("ACL entries with the scheme %q are kept, but with these settings no client can authenticate by it", scheme)
		}
	}
}
