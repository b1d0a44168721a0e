package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/coordd/coordd/internal/backup"
	"github.com/coordd/coordd/internal/state"
)

// OperatorSecret returns what authorises an operator to the member that runs
// with cfg: its cluster secret, or else the one in its data directory.
func OperatorSecret(cfg Config) (string, error) {
	if cfg.ClusterSecret != "" {
		return cfg.ClusterSecret, nil
	}
	secret, err := os.ReadFile(filepath.Join(cfg.withDefaults().DataDir, "local.secret"))
	if err == nil && len(secret) < MinSecretLength {
		err = errors.New("local.secret is too short to be a secret")
	}
	return strings.TrimSpace(string(secret)), err
}

// A backupKey is derived once, since that is slow and anyone can ask.
type backupKey struct {
	once   sync.Once
	config *tls.Config
	err    error
}

func (k *backupKey) get(cfg Config) (*tls.Config, error) {
	k.once.Do(func() {
		var secret string
		if secret, k.err = OperatorSecret(cfg); k.err == nil {
			k.config, k.err = backup.TLS(secret)
		}
	})
	return k.config, k.err
}

// serveBackup sends the whole state, whatever its ACLs, to a client that has the
// operator's secret. It always returns an error, which ends the connection.
func (c *conn) serveBackup() error {
	if err := c.sendBackup(); err != nil {
		c.server.warnOfClient(c.socket, "a backup was refused or cut short", slog.Any("error", err))
		return err
	}
	c.server.log.Info("sent a backup", "client", c.socket.RemoteAddr().String())
	return errAnswered
}

func (c *conn) sendBackup() error {
	config, err := c.server.backupKey.get(c.server.cfg)
	if err != nil {
		return fmt.Errorf("read the secret: %w", err)
	}
	stream, err := backup.Accept(c.socket, config)
	if err != nil {
		return err
	}
	if err := c.awaitLog(); err != nil {
		return err
	}
	r := c.server.replica
	r.mu.Lock()
	write := backup.Capture(r.machine)
	r.mu.Unlock()
	return errors.Join(write(stream), stream.Close())
}

// awaitLog returns once this member has applied every write acknowledged so far.
// It sends through the log a handshake for no session, which changes nothing.
func (c *conn) awaitLog() error {
	c.timeout = 3 * handshakePatience
	c.server.replica.add(c)
	defer c.server.replica.remove(c)
	c.server.node.ProposeNow((&state.Command{Kind: state.Resume, Conn: c.id}).Append(nil))
	select {
	case <-c.verdict:
		return nil
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}
