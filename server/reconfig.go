package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/coordd/coordd/internal/consensus"
	"github.com/coordd/coordd/internal/serverline"
	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// reconfigPatience bounds the wait for a new member to catch up. It joins all
// the same if it takes longer.
const reconfigPatience = 10 * time.Minute

// reconfigure answers a reconfig, in the connection's reader, so that later
// requests wait for it. An error means that the outcome is unknown.
func (c *conn) reconfigure(frame []byte) error {
	var request wire.Request
	refusal := request.Decode(frame)
	if err := c.catchUp(); err != nil {
		return err
	}
	s := c.server
	var change memberChange
	if refusal == nil {
		var err error
		if change, refusal, err = c.carryOut(&request.Reconfig); err != nil {
			s.auditReconfig(c, &request.Reconfig, "unknown")
			return err
		}
	}
	switch {
	case refusal == nil && change.needed:
		s.auditReconfig(c, &request.Reconfig, "success")
		if err := c.publish(change); err != nil {
			return err
		}
	case refusal != nil:
		s.auditReconfig(c, &request.Reconfig, "failure")
		// The protocol has room only for a code.
		s.warnOfClient(c.socket, "refused a reconfig", slog.Any("reason", refusal))
	}

	s.replica.mu.RLock()
	defer s.replica.mu.RUnlock()
	machine := s.replica.machine
	reply := wire.Reply{Xid: request.Xid, Zxid: machine.Zxid(), Result: wire.Result{Opcode: wire.OpReconfig, Code: wire.CodeOf(refusal)}}
	if n := machine.Tree.Lookup(znode.ConfigPath); n != nil {
		reply.Data, reply.Stat = n.Data(), n.Stat()
	}
	c.out.addReply(&reply)
	c.out.wake()
	return nil
}

// carryOut makes the change that r asks for. After a refusal nothing has
// changed, and after an error that is unknown.
func (c *conn) carryOut(r *wire.Reconfig) (change memberChange, refusal, err error) {
	for {
		listed := c.server.listing()
		if change, refusal = c.server.planChange(r, listed, c.identity.Load()); refusal != nil || !change.needed {
			return change, refusal, nil
		}
		request := change.request()
		request.MayBeAbsent = true
		// What a whole list changes depends on the one that it replaces.
		if r.FromVersion != wire.AnyConfigVersion || r.NewMembers != "" {
			request.Version = int64(listed.version)
		}
		switch err = c.server.requestChange(request); {
		case !errors.Is(err, consensus.ErrChangeRefused):
			return change, nil, err
		case !errors.Is(err, consensus.ErrOutdated):
			return change, fmt.Errorf("%w: %w", wire.ErrNoQuorum, err), nil
		case r.FromVersion != wire.AnyConfigVersion:
			return change, znode.ErrBadVersion, nil
		}
		// The change that came first must be listed before this one is planned again.
		if err := c.publish(memberChange{}); err != nil {
			return change, nil, err
		}
	}
}

// configure proposes a Configure command and reports whether it took effect.
func (c *conn) configure(command *state.Command) (bool, error) {
	command.Conn = c.id
	c.server.node.ProposeNow(command.Append(nil))
	select {
	case verdict := <-c.verdict:
		return verdict == state.Accepted, nil
	case <-c.ctx.Done():
		return false, context.Cause(c.ctx)
	}
}

// catchUp is a sync, by way of a void command. It also follows all earlier replies.
func (c *conn) catchUp() error {
	_, err := c.configure(listing{version: wire.NoZxid}.replacement(nil))
	return err
}

// publish returns once the listing shows a change that has been made.
func (c *conn) publish(change memberChange) error {
	err := c.catchUp()
	for done := false; !done && err == nil; {
		current := c.server.listing()
		// Another member may have listed the newcomer first, without its details.
		detailed := slices.DeleteFunc(slices.Clone(current.members), func(m serverline.Member) bool {
			return m.ID == change.ID && m.ElectionPort == 0 && m.ClientAddress == ""
		})
		members := c.server.members(append(detailed, change.Member))
		if done = slices.Equal(current.members, members); !done {
			done, err = c.configure(current.replacement(members))
		}
	}
	return err
}

// A memberChange adds, alters or removes one member.
type memberChange struct {
	serverline.Member
	needed, remove bool
}

func (c memberChange) request() consensus.Change {
	return consensus.Change{Member: consensus.Member{Number: c.ID, Address: c.Address, Observer: c.Observer}, Remove: c.remove}
}

func (s *Server) planChange(r *wire.Reconfig, listed listing, who *identity) (change memberChange, err error) {
	s.replica.mu.RLock()
	_, err = s.replica.machine.Tree.Access(znode.ConfigPath, &who.Caller, znode.PermRead|znode.PermWrite)
	_, denied := s.replica.machine.Tree.Access(znode.ConfigPath, &who.Caller, znode.PermWrite)
	s.replica.mu.RUnlock()
	members, versioned := s.members(listed.members), r.FromVersion != wire.AnyConfigVersion
	switch {
	case members == nil:
		return change, fmt.Errorf("%w: a lone server has no members", wire.ErrUnimplemented)
	case err != nil:
		return change, err
	case versioned && (r.FromVersion != listed.version || !s.node.IsCurrent(int64(listed.version))):
		return change, znode.ErrBadVersion
	}
	wanted, err := wantedMembers(r, members)
	if err != nil {
		return change, fmt.Errorf("%w: %w", znode.ErrBadArguments, err)
	}
	if denied != nil { // ZooKeeper checks this last.
		return change, denied
	}
	var changes []memberChange
	for _, old := range members {
		m, stays := wanted[old.ID]
		switch delete(wanted, old.ID); {
		case !stays:
			changes = append(changes, memberChange{old, true, true})
		case versioned && m.Address != old.Address: // A new address alone would not end the version at once.
			return change, fmt.Errorf("%w: a request with a version cannot move member %d; remove it, and add it again", znode.ErrBadArguments, m.ID)
		case m.Address != old.Address || m.Observer != old.Observer:
			changes = append(changes, memberChange{m, true, false})
		case m.ClientAddress != "" && old.ClientAddress != "" && m.ClientAddress != old.ClientAddress:
			return change, fmt.Errorf("%w: the client address of member %d is set in its own configuration", znode.ErrBadArguments, m.ID)
		}
	}
	for _, m := range wanted {
		changes = append(changes, memberChange{m, true, false})
	}
	if len(changes) > 1 {
		return change, fmt.Errorf("%w: the request changes %d members; send one for each", znode.ErrBadArguments, len(changes))
	}
	return append(changes, memberChange{})[0], nil
}

func wantedMembers(r *wire.Reconfig, current []serverline.Member) (map[int64]serverline.Member, error) {
	joining := r.Joining
	if r.NewMembers != "" {
		joining, current = r.NewMembers, nil
	}
	wanted := map[int64]serverline.Member{}
	for _, m := range current {
		wanted[m.ID] = m
	}
	for text := range strings.FieldsFuncSeq(r.Leaving, func(r rune) bool { return r == ',' }) {
		id, ok := serverline.ParseID(text)
		if !ok {
			return nil, fmt.Errorf("%.40q is not a member id", text)
		}
		delete(wanted, id)
	}
	joiners, err := serverline.ParseList(joining)
	for _, m := range joiners {
		wanted[m.ID] = m
	}
	return wanted, err
}

func (s *Server) changeMember(change memberChange) error { return s.requestChange(change.request()) }

// requestChange goes on although the client may leave, so as not to stop halfway.
func (s *Server) requestChange(change consensus.Change) error {
	ctx, cancel := context.WithTimeout(s.ctx, reconfigPatience)
	defer cancel()
	return s.node.ChangeMember(ctx, change)
}

func (s *Server) auditReconfig(c *conn, r *wire.Reconfig, result string) {
	if s.cfg.Audit != nil {
		caller := &c.identity.Load().Caller
		s.cfg.Audit.Info("audit", "session", c.session.String(), "user", usersForLog(caller), "ip", caller.Addr.String(),
			"operation", "reconfig", "joining", r.Joining, "leaving", r.Leaving, "members", r.NewMembers, "result", result)
	}
}
