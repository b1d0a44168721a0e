package consensus

import (
	"fmt"
	"slices"
)

// ErrOutdated is the ErrChangeRefused of a Change whose Version is not current.
var ErrOutdated = fmt.Errorf("%w: another change came first", ErrChangeRefused)

// A Lister is a StateMachine that keeps a list of the members, with a rising
// version. The list follows the stored membership after a moment.
type Lister interface {
	// Listing has the members by number. It may be called at any time.
	Listing() (version int64, members []Member)
}

// IsCurrent reports whether the list has that version, and shows the members
// and roles that are stored. So a version ends as soon as a change is logged,
// although the next is yet to be listed. Addresses do not count, since members
// may know each other by different names.
func (n *Node) IsCurrent(version int64) bool {
	listed, members := n.listing()
	return listed == version && slices.EqualFunc(members, n.Members(), func(a Member, b MemberStatus) bool {
		return a.Number == b.Number && a.Observer == b.Observer
	})
}

func (n *Node) listing() (version int64, members []Member) {
	if lister, ok := n.fsm.machine.(Lister); ok {
		return lister.Listing()
	}
	return 0, nil
}

// checkVersion is for a leader that holds seating, which makes the check and
// the step that follows it one.
func (n *Node) checkVersion(ch change) progress {
	claims := n.seats().numbered(ch.Number)
	logged := ch.Remove && len(claims) == 0 || !ch.Remove && len(claims) > 0 && claims[0].observer == ch.Observer
	switch listed, _ := n.listing(); {
	case ch.Version == 0, ch.resumed && logged: // Its own first step has ended the version.
		return progress{}
	case listed < ch.Version:
		return progress{hindrance: "the leader has yet to apply that version"}
	case n.IsCurrent(ch.Version):
		return progress{}
	default:
		return progress{hindrance: "another change came first", refused: true, outdated: true}
	}
}
