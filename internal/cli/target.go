package cli

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/internal/operator"
	"github.com/coordd/coordd/internal/zoocfg"
)

const aboutAuthority = `needs the superuser or the cluster secret.
A server that has no secret keeps a local.secret in its data directory. On a
member's machine, give the settings that it serves with. Elsewhere, give --server,
and --cluster-secret-file or the superuser's --user or --tls-cert.`

// A target is the flags by which an operator's command finds a running member:
// those that the member serves with, or its address and what authorises the command.
type target struct {
	p    Process
	cmd  *cobra.Command
	link *connection
}

func addTarget(cmd *cobra.Command, p Process) target {
	addOptions(cmd)
	// It opens no session, so it takes only some of a client's flags.
	link := addConnection(&cobra.Command{}, p)
	for _, name := range []string{"server", "user", "password-file", "sasl", "tls", "tls-ca", "tls-cert", "tls-key", "tls-server-name"} {
		cmd.Flags().AddFlag(link.cmd.Flag(name))
	}
	cmd.Flag("server").Usage = "`host:port,...` of members to try in turn (default the one that the settings describe)"
	cmd.Flag("user").Usage = "the superuser's `name`, instead of the secret; the password is in $COORDD_PASSWORD or a file, or is asked for"
	return target{p, cmd, link}
}

func (t target) settings() (*zoocfg.Settings, error) {
	from, err := sourcesOf(t.cmd, t.p)
	if err != nil {
		return nil, err
	}
	return from.merge()
}

// find leaves out what authorises the command.
func (t target) find() (found operator.Target, err error) {
	if found.TLS, err = t.link.tlsConfig(); err != nil {
		return found, err
	}
	if servers := t.link.setting("server"); servers.text != "" || t.cmd.Flags().Changed("server") {
		found.Addresses, err = parseServers(servers)
		return found, err
	}
	settings, err := t.settings()
	if err != nil {
		return found, err
	}
	if found.Addresses, err = settings.Addresses(found.TLS != nil); err == nil && found.Addresses == nil {
		err = usagef("this member has only a TLS port; give --tls-ca, and --tls-cert if it wants a certificate")
	}
	return found, err
}

func parseServers(servers given) ([]string, error) {
	addresses := splitMembers(servers.text)
	if len(addresses) == 0 || strings.Contains(servers.text, "/") {
		return nil, usagef("%s: %q is not host:port,... without a path; this command is for the whole ensemble", servers.origin, servers.text)
	}
	for i, address := range addresses {
		if _, _, err := net.SplitHostPort(address); err != nil {
			addresses[i] = net.JoinHostPort(strings.Trim(address, "[]"), "2181")
		}
	}
	return addresses, nil
}

func (t target) authorised(ctx context.Context) (operator.Target, error) {
	found, err := t.find()
	if err == nil {
		err = t.authorise(ctx, &found)
	}
	return found, err
}

// authorise prefers the secret to $COORDD_USER and to a certificate, which may
// well be an ordinary client's, but not to --user.
func (t target) authorise(ctx context.Context, found *operator.Target) error {
	if !t.cmd.Flags().Changed("user") {
		settings, err := t.settings()
		if err != nil {
			return err
		}
		if found.Secret, err = settings.OperatorSecret(); err == nil {
			return nil
		}
		if t.link.setting("user").text == "" && (found.TLS == nil || found.TLS.Certificates == nil) {
			return fmt.Errorf("%w; give the server's --config or --data-dir, or --cluster-secret-file, or the superuser as --user", err)
		}
	}
	user, password, sasl, err := t.link.login(ctx)
	found.Secret, found.Superuser = "", &operator.Login{User: user, Password: password, SASL: sasl}
	return err
}
