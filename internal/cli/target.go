package cli

import (
	"cmp"
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/internal/operator"
	"github.com/coordd/coordd/server"
)

// A target is the flags by which an operator's command finds a running member:
// those that the member serves with, or its address and the secret.
type target struct {
	p    Process
	cmd  *cobra.Command
	link *connection
}

func addTarget(cmd *cobra.Command, p Process) target {
	addOptions(cmd)
	// It opens no session, so it takes only some of a client's flags.
	link := addConnection(&cobra.Command{}, p)
	for _, name := range []string{"server", "tls", "tls-ca", "tls-cert", "tls-key", "tls-server-name"} {
		cmd.Flags().AddFlag(link.cmd.Flag(name))
	}
	cmd.Flag("server").Usage = "`host:port,...` of members to try in turn (default the one that the settings describe)"
	return target{p, cmd, link}
}

// find leaves out the secret, and returns the settings that lead to it.
func (t target) find() (found operator.Target, cfg server.Config, err error) {
	settings, err := loadSettings(t.cmd, t.p)
	if err != nil {
		return found, cfg, err
	}
	cfg = settings.Config
	if found.TLS, err = t.link.tlsConfig(); err != nil {
		return found, cfg, err
	}
	switch servers := t.link.setting("server"); {
	case servers.text != "" || t.cmd.Flags().Changed("server"):
		found.Addresses = splitMembers(servers.text)
		if len(found.Addresses) == 0 || strings.Contains(servers.text, "/") {
			err = usagef("%s: %q is not host:port,... without a path; this command is for the whole ensemble", servers.origin, servers.text)
		}
		for i, address := range found.Addresses {
			if _, _, err := net.SplitHostPort(address); err != nil {
				found.Addresses[i] = net.JoinHostPort(strings.Trim(address, "[]"), "2181")
			}
		}
	case found.TLS != nil:
		found.Addresses = []string{cmp.Or(cfg.SecureAddress, cfg.Address)}
	case cfg.SecureOnly:
		err = usagef("this member has only a TLS port; give --tls-ca, and --tls-cert if it wants a certificate")
	default:
		found.Addresses = []string{cfg.Address}
	}
	return found, cfg, err
}

func (t target) withSecret() (operator.Target, error) {
	found, cfg, err := t.find()
	if err == nil {
		found.Secret, err = operatorSecret(cfg)
	}
	return found, err
}

func operatorSecret(cfg server.Config) (string, error) {
	secret, err := server.OperatorSecret(cfg)
	if err != nil {
		return "", fmt.Errorf("%w; give the server's --config or --data-dir, or --cluster-secret-file", err)
	}
	return secret, nil
}
