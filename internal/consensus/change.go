package consensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/coordd/coordd/internal/jute"
)

// ErrChangeRefused reports a change of membership that was not begun.
var ErrChangeRefused = errors.New("membership not changed")

// A MemberStatus is one server of the stored membership.
type MemberStatus struct {
	Member
	// Voting is false for an observer, and for a voter that is still catching up.
	Voting bool
}

// Members returns the newest membership that this member knows of, by number.
func (n *Node) Members() []MemberStatus {
	var members []MemberStatus
	for _, s := range n.seats() {
		number := numberOf(s.id)
		members = append(members, MemberStatus{Member{number, n.addressOf(number), s.observer}, s.voting})
	}
	// A wiped member has two seats for a moment, and the later is the true one.
	slices.Reverse(members)
	slices.SortStableFunc(members, func(a, b MemberStatus) int { return cmp.Compare(a.Number, b.Number) })
	return slices.CompactFunc(members, func(a, b MemberStatus) bool { return a.Number == b.Number })
}

// A Change says what one member is to be. The leader takes a step towards that
// each time it is asked, so asking again, or asking the next leader, is safe.
type Change struct {
	Member
	Remove bool
	// MayBeAbsent lets an observer that is not running have a seat, which it
	// takes when it starts.
	MayBeAbsent bool
	// Version, unless zero, must be current at the moment that the leader logs
	// the change. See Lister.
	Version int64

	// resumed is set once an attempt may have changed something.
	resumed bool
}

// A change is a Change on its way to the leader.
type change Change

func (ch *change) code(c *jute.Codec) {
	jute.Long(c, &ch.Number)
	jute.String(c, &ch.Address)
	jute.Bool(c, &ch.Observer)
	jute.Bool(c, &ch.Remove)
	jute.Bool(c, &ch.MayBeAbsent)
	jute.Long(c, &ch.Version)
	jute.Bool(c, &ch.resumed)
}

// ChangeMember takes in a server, changes the role or address of a member, or
// takes one out. If ctx ends first, the change may still go ahead.
//
// A new member must be running, empty, and configured with this ensemble's
// members beside itself. ChangeMember returns once it has caught up, and only
// then does a voter get its vote. A lone server that was configured with no
// address first adds itself.
//
// A member is removed whether it runs or not, unless too few of the voters that
// remain are in touch with the leader.
func (n *Node) ChangeMember(ctx context.Context, ch Change) error {
	switch _, _, err := net.SplitHostPort(ch.Address); {
	case ch.Remove && ch.Version == 0 && len(n.seats().numbered(ch.Number)) == 0:
		return fmt.Errorf("%w: there is no member %d", ErrChangeRefused, ch.Number)
	case !ch.Remove && (err != nil || ch.Number < 0):
		return fmt.Errorf("%w: a member needs a number of 0 or more and a host:port, not %d and %q", ErrChangeRefused, ch.Number, ch.Address)
	}
	return n.requestChange(ctx, change(ch))
}

// progress answers a change. The zero value means that it is complete.
type progress struct {
	// hindrance says why it is not, and refused that it never will be.
	hindrance string
	refused   bool
	// outdated is set if the refusal is for the Version.
	outdated bool
	// begun is set if the attempt may have changed something.
	begun bool
}

func (p *progress) code(c *jute.Codec) {
	jute.String(c, &p.hindrance)
	jute.Bool(c, &p.refused)
	jute.Bool(c, &p.outdated)
	jute.Bool(c, &p.begun)
}

func refusal(format string, args ...any) progress {
	return progress{hindrance: fmt.Sprintf(format, args...), refused: true}
}

// unless is progress that is complete unless there was an error.
func unless(err error) progress {
	if err != nil {
		return progress{hindrance: err.Error(), begun: true}
	}
	return progress{}
}

func (n *Node) requestChange(ctx context.Context, ch change) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()
	for waiting := "there is no leader"; ; {
		p := n.askLeader(ctx, ch)
		switch ch.resumed = ch.resumed || p.begun; {
		case p.refused && ch.resumed:
			return fmt.Errorf("the change to member %d may have been made in part, and cannot go on: %s", ch.Number, p.hindrance)
		case p.outdated:
			return ErrOutdated
		case p.refused:
			return fmt.Errorf("%w: %s", ErrChangeRefused, p.hindrance)
		case p.hindrance == "":
			return nil
		case ctx.Err() == nil:
			waiting = p.hindrance
		}
		if !sleep(ctx, 50*time.Millisecond) {
			return fmt.Errorf("the change to member %d is not known to be complete (%s): %w", ch.Number, waiting, ctx.Err())
		}
	}
}

func (n *Node) askLeader(ctx context.Context, ch change) (p progress) {
	leader := n.leaderID()
	switch leader {
	case "":
		return progress{hindrance: "there is no leader"}
	case n.identity().ID:
		return n.advance(ch)
	}
	l, err := n.dial(ctx, leader)
	if err != nil {
		return progress{hindrance: err.Error()}
	}
	defer l.close()
	if err := l.call(transferTimeout, p.code, kindChange.with(ch.code)); err != nil {
		return unless(err)
	}
	return p
}

func (in *inbound) serveChange(c *jute.Codec) error {
	var ch change
	if ch.code(c); c.Err() != nil {
		return c.Err()
	}
	return in.link.send(callTimeout, new(in.node.advance(ch)).code)
}
