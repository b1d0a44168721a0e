package server

import (
	"context"
	"errors"
	"log/slog"

	"github.com/coordd/coordd/internal/backup"
	"github.com/coordd/coordd/internal/operator"
	"github.com/coordd/coordd/internal/state"
)

// serveBackup sends the whole state, whatever its ACLs, to the superuser or a
// client that has the secret. It always returns an error, which ends the connection.
func (c *conn) serveBackup() error {
	if err := c.sendBackup(); err != nil {
		c.server.warnOfClient(c.socket, "a backup was refused or cut short", slog.Any("error", err))
		return err
	}
	c.server.log.Info("sent a backup", "client", c.socket.RemoteAddr().String(), "user", c.operatorName())
	return errAnswered
}

func (c *conn) sendBackup() error {
	stream, err := operator.Accept(c.socket, gate{c})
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
