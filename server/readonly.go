package server

import (
	"bytes"
	"errors"

	"github.com/coordd/coordd/internal/consensus"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
)

// A read-only session owns nothing and is in no table. Its password only tells
// it from a real one, which a member without a quorum cannot vouch for.
var readOnlyPassword = []byte("coordd read-only")

var (
	errQuorumBack = errors.New("the member is no longer read-only")
	errSilent     = errors.New("the read-only session timed out")
)

// readOnly reports whether the member serves read-only sessions now. One that
// has never caught up may have only part of its tree, or none.
func (s *Server) readOnly() bool {
	select {
	case <-s.Ready():
		return s.cfg.ReadOnlyMode && s.node.Role() == consensus.Unavailable && s.node.Unconfirmed() > handshakePatience
	default:
		return false
	}
}

func (c *conn) openReadOnly(request *wire.ConnectRequest) error {
	if request.Session != 0 && (!bytes.Equal(request.Password, readOnlyPassword) || c.server.HasSession(request.Session)) ||
		request.LastZxidSeen > c.server.replica.zxid() {
		return errNoLeader
	}
	reply := wire.Handshake{Session: request.Session, Password: readOnlyPassword, HasReadOnly: true, ReadOnly: true}
	if reply.Session == 0 {
		reply.Session = session.ID(randomID())
	}
	c.readOnly = true
	c.noteActivity()
	c.server.replica.add(c)
	c.establish(&reply)
	return nil
}

func (c *conn) tendReadOnly(memberIsReadOnly bool, now session.Instant) {
	if !memberIsReadOnly {
		c.close(errQuorumBack)
	} else if now > session.Instant(c.lastActive.Load()).Add(c.timeout) {
		c.close(errSilent)
	}
}
