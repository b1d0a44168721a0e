package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/client"
)

const (
	defaultServer         = "127.0.0.1:2181"
	defaultConnectTimeout = 10 * time.Second
	// connectionFlag annotates the flags that help lists apart.
	connectionFlag = "connection"
)

// A connection is the flags, and the variables behind them, that say how to
// reach one ensemble.
type connection struct {
	p    Process
	cmd  *cobra.Command
	side string // what the names of its flags begin with
	// patient keeps trying servers that refuse, even without --connect-timeout.
	patient bool
	// typed is a password that was asked for, kept for the next session.
	typed string
}

// addConnection gives a command --server and all that goes with it.
func addConnection(cmd *cobra.Command, p Process) *connection {
	c := &connection{p: p, cmd: cmd}
	c.flag("server", "the ensemble's `addresses`, as host:port,...[/chroot] (default "+defaultServer+")")
	c.addFlags()
	return c
}

// addSide is addConnection for a command with two ensembles, which it names
// itself and opens with openAt. The side "to" has --to-user, $COORDD_TO_USER
// and so on, and nothing that is meant for another side reaches it.
func addSide(cmd *cobra.Command, p Process, side string) *connection {
	c := &connection{p: p, cmd: cmd, side: side + "-"}
	c.addFlags()
	return c
}

func (c *connection) addFlags() {
	c.flag("user", "`name` to authenticate as; the password is in $"+c.variable("password")+" or a file, or is asked for")
	c.flag("password-file", "`file` that holds the password")
	c.toggle("sasl", "prove the password by SASL DIGEST-MD5, instead of sending it in the digest scheme")
	c.toggle("tls", "connect over TLS, which the other --"+c.side+"tls flags imply")
	c.flag("tls-ca", "PEM `file` of the authorities to trust (default the system's)")
	c.flag("tls-cert", "PEM `file` with a certificate to present")
	c.flag("tls-key", "PEM `file` with its key (default the same file)")
	c.flag("tls-server-name", "`name` that servers' certificates must have (default their host)")
	c.flag("connect-timeout", "`time` for which to keep trying the servers, even if all refuse")
	c.flag("session-timeout", fmt.Sprintf("`time` by which the session outlives a lost connection (default %v)", client.DefaultSessionTimeout))
	c.flag("max-request-bytes", fmt.Sprintf("the servers' jute.maxbuffer, in `bytes` (default %d)", client.DefaultMaxRequestBytes))
}

func (c *connection) flag(name, usage string) {
	c.cmd.Flags().String(c.side+name, "", usage)
	c.annotate(name)
}

func (c *connection) toggle(name, usage string) {
	c.cmd.Flags().Bool(c.side+name, false, usage)
	c.annotate(name)
}

func (c *connection) annotate(name string) {
	c.cmd.Flags().Lookup(c.side + name).Annotations = map[string][]string{connectionFlag: nil}
}

func (c *connection) variable(name string) string {
	return "COORDD_" + strings.ToUpper(strings.ReplaceAll(c.side+name, "-", "_"))
}

// setting returns a flag's value, or else its variable's.
func (c *connection) setting(name string) given {
	if flag := c.cmd.Flags().Lookup(c.side + name); flag != nil && flag.Changed {
		return given{text: flag.Value.String(), origin: "--" + flag.Name}
	}
	return given{text: c.p.Getenv(c.variable(name)), origin: c.variable(name)}
}

// open starts a session with the ensemble that --server names.
func (c *connection) open(ctx context.Context, extra ...client.Option) (*client.Client, error) {
	server := c.setting("server")
	if server.text == "" && c.cmd.Flags().Changed("server") {
		// An unset shell variable must not send a command to another ensemble.
		return nil, usagef("--server is empty; give it a value or leave it out")
	}
	session, err := c.openAt(ctx, cmp.Or(server.text, defaultServer), extra...)
	if server.text == "" && errors.Is(err, client.ErrUnreachable) {
		err = fmt.Errorf("%w\nName the ensemble with --server or $COORDD_SERVER, or start one with `coordd serve`", err)
	}
	return session, err
}

// openAt starts a session with the given servers.
func (c *connection) openAt(ctx context.Context, servers string, extra ...client.Option) (*client.Client, error) {
	patience, err := c.duration("connect-timeout", defaultConnectTimeout)
	if err != nil {
		return nil, err
	}
	options, err := c.options(ctx)
	if err != nil {
		return nil, err
	}
	failFast := !c.patient && c.setting("connect-timeout").text == ""
	if failFast {
		options = append(options, client.WithFailFast())
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		session, err := client.Connect(limited, servers, append(options, extra...)...)
		switch {
		case err == nil:
			return session, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, client.ErrBadArguments):
			return nil, UsageError{errors.Unwrap(err)}
		case limited.Err() != nil:
			reason := strings.TrimSuffix(errors.Unwrap(err).Error(), ": "+limited.Err().Error())
			return nil, reworded{fmt.Sprintf("after %v, %s", patience, reason), client.ErrUnreachable}
		case failFast || !errors.Is(err, client.ErrUnreachable): // Connect itself tries only for a session timeout.
			return nil, err
		}
	}
}

// reworded is an error with a message of its own.
type reworded struct {
	message string
	cause   error
}

func (r reworded) Error() string { return r.message }
func (r reworded) Unwrap() error { return r.cause }

// options returns what the flags mean to client.Connect or client.Run. It may
// ask for a password.
func (c *connection) options(ctx context.Context) ([]client.Option, error) {
	timeout, err := c.duration("session-timeout", client.DefaultSessionTimeout)
	if err != nil {
		return nil, err
	}
	limit, err := c.maxRequestBytes()
	if err != nil {
		return nil, err
	}
	options := []client.Option{client.WithSessionTimeout(timeout), client.WithMaxRequestBytes(limit)}
	if config, err := c.tlsConfig(); err != nil {
		return nil, err
	} else if config != nil {
		options = append(options, client.WithTLS(config))
	}
	credentials, err := c.credentials(ctx)
	return append(options, credentials...), err
}

func (c *connection) duration(name string, unset time.Duration) (time.Duration, error) {
	value := c.setting(name)
	if value.text == "" {
		return unset, nil
	}
	d, err := time.ParseDuration(value.text)
	if err != nil || d <= 0 {
		return 0, usagef("%s: %q is not a positive time with a unit, such as 500ms or 10s", value.origin, value.text)
	}
	return d, nil
}

func (c *connection) boolean(name string, unset bool) (bool, error) {
	value := c.setting(name)
	on, err := strconv.ParseBool(cmp.Or(value.text, strconv.FormatBool(unset)))
	if err != nil {
		return false, usagef("%s: %q is neither true nor false", value.origin, value.text)
	}
	return on, nil
}

func (c *connection) maxRequestBytes() (int, error) {
	value := c.setting("max-request-bytes")
	if value.text == "" {
		return client.DefaultMaxRequestBytes, nil
	}
	limit, err := strconv.ParseInt(value.text, 0, 32)
	if err != nil || limit <= 0 {
		return 0, usagef("%s: %q is not a positive number of bytes", value.origin, value.text)
	}
	return int(limit), nil
}
