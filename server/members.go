package server

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/coordd/coordd/internal/consensus"
	"github.com/coordd/coordd/internal/serverline"
	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/znode"
)

// The stored membership says who the members are, and /zookeeper/config follows
// it. Each member speaks for its own election port and client address there.

const listingInterval = 500 * time.Millisecond

// A listing is /zookeeper/config at one moment.
type listing struct {
	members []serverline.Member
	version znode.Zxid
}

func (s *Server) listing() (l listing) {
	s.replica.mu.RLock()
	defer s.replica.mu.RUnlock()
	if n := s.replica.machine.Tree.Lookup(znode.ConfigPath); n != nil {
		l.members, _ = serverline.ParseList(string(n.Data())) // A superuser can write anything there.
		l.version = n.Stat().Mzxid
	}
	return l
}

// replacement returns the command that lists members in l's place. It is void
// if something else has replaced l first.
func (l listing) replacement(members []serverline.Member) *state.Command {
	var lines strings.Builder
	for _, m := range members {
		lines.WriteString(m.String() + "\n")
	}
	return &state.Command{Kind: state.Configure, Members: lines.String(), Version: l.version}
}

func (c Config) lines() (lines []serverline.Member) {
	for _, m := range c.Members {
		lines = append(lines, serverline.Member(m))
	}
	slices.SortFunc(lines, func(a, b serverline.Member) int { return cmp.Compare(a.ID, b.ID) })
	return lines
}

// members returns the stored membership, which a lone server has none of. The
// details of each member come from this one's configuration if it is itself,
// and otherwise from the first of hints that has its id and address.
func (s *Server) members(hints []serverline.Member) (members []serverline.Member) {
	stored, configured := s.node.Members(), s.cfg.lines()
	if len(configured) == 0 && len(stored) <= 1 {
		return nil
	}
	for _, m := range stored {
		sources := slices.Concat(hints, configured)
		if m.Number == s.cfg.ID {
			sources = slices.Concat(configured, hints)
		}
		line := serverline.Member{ID: m.Number, Address: m.Address}
		if i := slices.IndexFunc(sources, func(l serverline.Member) bool { return l.ID == line.ID && l.Address == line.Address }); i >= 0 {
			line = sources[i]
		}
		line.Observer = m.Observer
		members = append(members, line)
	}
	return members
}

// keepListing puts the listing right when this member starts, and whenever the
// membership changes. Acting only then keeps members whose configurations
// disagree from correcting each other for ever.
func (s *Server) keepListing() {
	var listed []consensus.MemberStatus
	for ready := s.Ready(); ; ready = nil {
		select {
		case <-s.ctx.Done():
			return
		case <-ready:
		case <-time.After(listingInterval):
		}
		stored := s.node.Members()
		if slices.Equal(stored, listed) || s.node.Role() == consensus.Unavailable {
			continue
		}
		current := s.listing()
		if members := s.members(current.members); s.agrees(current, members) {
			listed = stored
		} else if s.node.Propose(s.ctx, current.replacement(members).Append(nil)) != nil {
			return
		}
	}
}

// agrees overlooks the addresses of other members, which this one may know by
// other names.
func (s *Server) agrees(current listing, members []serverline.Member) bool {
	return slices.EqualFunc(current.members, members, func(a, b serverline.Member) bool {
		return a == b || a.ID == b.ID && a.ID != s.cfg.ID && a.Observer == b.Observer
	})
}
