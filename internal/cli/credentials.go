package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/coordd/coordd/client"
)

func (c *connection) credentials(ctx context.Context) ([]client.Option, error) {
	switch user, password, sasl, err := c.login(ctx); {
	case err != nil || user == "":
		return nil, err
	case sasl:
		return []client.Option{client.WithSASL(user, password)}, nil
	default:
		return []client.Option{client.WithDigest(user, password)}, nil
	}
}

// login returns no name if none was given. It may ask for the password.
func (c *connection) login(ctx context.Context) (name, password string, sasl bool, err error) {
	user := c.setting("user")
	sasl, err = c.boolean("sasl", false)
	switch file := c.setting("password-file"); {
	case err != nil:
	case user.text == "" && sasl:
		err = usagef("%s needs --%suser", c.setting("sasl").origin, c.side)
	case user.text == "" && file.text != "":
		err = usagef("%s needs --%suser", file.origin, c.side)
	case strings.Contains(user.text, ":"):
		err = usagef("%s takes only the name; put the password in $%s or --%spassword-file, where other users cannot see it",
			user.origin, c.variable("password"), c.side)
	case user.text != "":
		password, err = c.password(ctx, user.text)
	}
	return user.text, password, sasl, err
}

func (c *connection) password(ctx context.Context, user string) (password string, err error) {
	if file := c.setting("password-file"); file.text != "" {
		text, err := readText(file)
		if password = strings.TrimRight(string(text), "\r\n"); err == nil && password == "" {
			err = fmt.Errorf("%s: %q is empty", file.origin, file.text)
		}
		return password, err
	}
	if password = cmp.Or(c.setting("password").text, c.typed); password != "" {
		return password, nil
	}
	if !isTerminal(c.p.Stdin) || !isTerminal(c.p.Stderr) {
		return "", usagef("the password of %q is needed, in $%s or --%spassword-file", user, c.variable("password"), c.side)
	}
	c.typed, err = askPassword(ctx, c.p, user)
	return c.typed, err
}

func askPassword(ctx context.Context, p Process, user string) (string, error) {
	terminal := int(p.Stdin.(*os.File).Fd())
	before, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	defer term.Restore(terminal, before) //nolint:errcheck // It matters only after an interrupt, and nothing else can be done.
	fmt.Fprintf(p.Stderr, "Password of %s: ", escape(user))
	defer fmt.Fprintln(p.Stderr)
	password, err := interruptibly(ctx, func() ([]byte, error) { return term.ReadPassword(terminal) })
	return string(password), err
}

// interruptibly abandons a read that ctx cannot otherwise end.
func interruptibly[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// asText reads UTF-8, or whatever a byte order mark announces.
func asText(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

func readText(name given) ([]byte, error) {
	file, err := os.Open(name.text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name.origin, err)
	}
	defer file.Close()
	return io.ReadAll(asText(file))
}

// tlsConfig returns nil for a connection without TLS.
func (c *connection) tlsConfig() (*tls.Config, error) {
	ca, cert, key := c.setting("tls-ca"), c.setting("tls-cert"), c.setting("tls-key")
	config := &tls.Config{ServerName: c.setting("tls-server-name").text}
	implied := ca.text+cert.text+key.text+config.ServerName != ""
	if on, err := c.boolean("tls", implied); err != nil || !on {
		return nil, err
	}
	if ca.text != "" {
		text, err := readText(ca)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s: %q holds no PEM certificate", ca.origin, ca.text)
		}
	}
	if cert.text == "" {
		if key.text != "" {
			return nil, usagef("%s needs --%stls-cert", key.origin, c.side)
		}
		return config, nil
	}
	if key.text == "" {
		key = cert
	}
	pair, err := readKeyPair(cert, key)
	config.Certificates = []tls.Certificate{pair}
	return config, err
}

func readKeyPair(cert, key given) (pair tls.Certificate, err error) {
	certText, err := readText(cert)
	if err != nil {
		return pair, err
	}
	keyText, err := readText(key)
	if err != nil {
		return pair, err
	}
	if pair, err = tls.X509KeyPair(certText, keyText); err != nil {
		err = fmt.Errorf("%s: %w", cert.origin, err)
	}
	return pair, err
}
