package server

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/coordd/coordd/internal/consensus"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

const (
	// dismissPatience is how long a member that leaves waits for its clients' writes.
	dismissPatience = time.Second
	// leavingTime is how long it then refuses sessions. By its end, one that has
	// been removed refuses them for want of a leader, and one that has not should serve.
	leavingTime = dismissPatience + 2*handshakePatience
)

var errLeaving = errors.New("the member is stopping, or is being removed")

func (s *Server) leaving() bool { return now() < session.Instant(s.leavingUntil.Load()) }

func (s *Server) leaveEnsemble() {
	<-s.opened
	s.log.Info("this member is being removed; sending its clients to the others")
	s.dismissClients()
}

// dismissClients closes every connection, if it can once all that was read from
// it has been answered.
func (s *Server) dismissClients() {
	began, told := now(), map[*conn]bool{}
	s.leavingUntil.Store(int64(began.Add(leavingTime)))
	for waiting := true; waiting; {
		patient := now() < began.Add(dismissPatience) && s.node.Role() != consensus.Unavailable
		waiting = false
		for c := range s.replica.allConns() {
			if !patient || !c.established.Load() {
				c.close(errLeaving)
				continue
			}
			if waiting = true; !told[c] {
				// This sends its reader to seeOff. It fails only if the connection has.
				told[c], _ = true, c.socket.SetReadDeadline(time.Now())
			}
		}
		if waiting {
			time.Sleep(tick / 10)
		}
	}
}

// seeOff is given what ended the reading of requests. If that was dismissClients,
// it waits for the answers to those that were read. It then tells a client that
// has asked for it that the rest were not, and so may be sent to another member.
func (c *conn) seeOff(cause error) error {
	if !errors.Is(cause, os.ErrDeadlineExceeded) || !c.server.leaving() {
		return cause
	}
	if err := c.awaitAnswers(); err != nil {
		return err
	}
	r := c.server.replica
	r.mu.RLock()
	wanted := c.wantsFarewell
	if wanted {
		c.out.addFrame((&wire.Event{Zxid: r.machine.Zxid(), Type: znode.Deleted, Path: wire.FeaturesPath}).Append(nil))
		c.out.seal()
	}
	r.mu.RUnlock()
	if c.out.wake(); wanted && c.socket.SetReadDeadline(time.Now().Add(lingerTimeout)) == nil {
		// Closing with requests unread would reset the connection, and could lose the farewell.
		_, _ = io.Copy(io.Discard, c.socket)
	}
	return errLeaving
}
