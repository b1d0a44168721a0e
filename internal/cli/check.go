package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/coordd/coordd/internal/admin"
	"github.com/coordd/coordd/internal/zoocfg"
)

// printSettings is the output of `serve --check`. Of a credential it says
// only whether there is one.
func printSettings(w io.Writer, settings zoocfg.Result) error {
	var out strings.Builder
	row := func(name string, value any) { fmt.Fprintf(&out, "%-20s %v\n", name, value) }

	cfg := settings.Config
	row("client address", cmp.Or(cfg.Address, "none")+choose(cfg.PortUnification, " (with or without TLS)", ""))
	row("secure address", cmp.Or(cfg.SecureAddress, "none"))
	row("data directory", strconv.Quote(cfg.DataDir))
	row("log directory", strconv.Quote(cfg.LogDir))
	if len(cfg.Members) == 0 {
		row("ensemble", "none (a lone server)")
	}
	for _, m := range cfg.Members {
		about := m.Address + " " + choose(m.Observer, "observer", "voter")
		if m.ID == cfg.ID {
			about += " (this member, listening on " + cmp.Or(cfg.PeerAddress, m.Address) + ")"
		}
		row(fmt.Sprint("member ", m.ID), about)
	}
	noSecret := choose(len(cfg.Members) == 0, "none", "none (every member must be on loopback)")
	if cfg.PeerTLS != nil {
		noSecret = "none"
		row("members' links", "TLS with certificates")
	}
	row("cluster secret", choose(cfg.ClusterSecret != "", "set", noSecret))
	row("session timeouts", fmt.Sprint(cfg.MinSessionTimeout, " to ", cfg.MaxSessionTimeout))
	row("request limit", fmt.Sprint(cfg.MaxRequestBytes, " bytes"))
	row("connections per IP", choose(cfg.MaxConnectionsPerIP == 0, "unlimited", strconv.Itoa(cfg.MaxConnectionsPerIP)))
	row("connections", cfg.MaxConnections)
	row("sessions", cfg.MaxSessions)
	row("watches", cfg.MaxWatches)
	row("tree limit", fmt.Sprint(cfg.MaxTreeBytes, " bytes"))
	row("backlog limit", fmt.Sprint(cfg.MaxBacklogBytes, " bytes"))
	row("watch history", fmt.Sprint(cfg.WatchHistoryBytes, " bytes"))
	row("ACL checks", choose(cfg.SkipACL, "off", "on"))
	row("superuser", choose(cfg.SuperDigest != "" || len(cfg.SuperUsers) > 0, "set", "none"))
	row("SASL", choose(cfg.SASL != nil, "on", "off"))
	row("required schemes", cmp.Or(strings.Join(cfg.RequiredSchemes, " or "), "none"))
	row("audit log", choose(settings.Audit, "on", "off"))
	row("reconfig", choose(cfg.Reconfig, "on", "off"))
	row("read-only mode", choose(cfg.ReadOnlyMode, "on", "off"))
	row("quotas", choose(cfg.EnforceQuota, "enforced", "only counted"))
	row("TTL nodes", choose(cfg.DisableTTL, "off", "on"))
	row("four-letter words", allowedWords(cfg.FourLetterWords))
	row("admin server", cmp.Or(cfg.Admin.Address, "off")+choose(cfg.Admin.Optional, " (if that port is free)", "")+
		choose(cfg.Admin.TLS != nil, choose(cfg.Admin.PortUnification, ", HTTP and HTTPS", ", HTTPS only"), ""))
	row("container sweep", cfg.ContainerSweep)
	row("snapshot after", fmt.Sprint(cfg.SnapshotBytes>>10, " KiB"))
	if len(settings.Ignored) > 0 {
		row("ignored keys", strings.Trim(fmt.Sprintf("%q", settings.Ignored), "[]"))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func allowedWords(whitelist []string) string {
	if whitelist == nil {
		whitelist = admin.PublicWords()
	}
	if slices.Contains(whitelist, "*") {
		return "all"
	}
	words := append([]string{"srvr"}, whitelist...)
	slices.Sort(words)
	return strings.Join(slices.Compact(words), " ")
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
