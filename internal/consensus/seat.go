package consensus

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/raft"
)

// A Raft id is a member's number and a random tag, made when its data
// directory is. A wiped member has forgotten its votes and its log, and the new
// tag keeps Raft from taking it for the member that it was.
func newRaftID(number int64) raft.ServerID {
	return raft.ServerID(fmt.Sprintf("%d-%s", number, rand.Text()[:12]))
}

// numberOf returns -1 for what is not one of our ids.
func numberOf(id raft.ServerID) int64 {
	digits, _, _ := strings.Cut(string(id), "-")
	number, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return -1
	}
	return number
}

// A seat is one server of the stored membership.
type seat struct {
	id      raft.ServerID
	address string
	// observer is what the seat is meant to be, and voting what it is now. They
	// are both false while a new voter catches up.
	observer, voting bool
}

// raftAddress packs what Raft has no field for into the address that it stores.
// The id is there because Raft wants addresses to differ.
func (s seat) raftAddress() raft.ServerAddress {
	return raft.ServerAddress(fmt.Sprintf("%s %t %s", s.id, s.observer, s.address))
}

type seats []seat

func seatsOf(configuration raft.Configuration) seats {
	all := make(seats, len(configuration.Servers))
	for i, server := range configuration.Servers {
		_, rest, _ := strings.Cut(string(server.Address), " ")
		observer, address, _ := strings.Cut(rest, " ")
		all[i] = seat{server.ID, address, observer == "true", server.Suffrage == raft.Voter}
	}
	return all
}

func (all seats) configuration() raft.Configuration {
	var configuration raft.Configuration
	for _, s := range all {
		server := raft.Server{ID: s.id, Address: s.raftAddress(), Suffrage: raft.Nonvoter}
		if s.voting {
			server.Suffrage = raft.Voter
		}
		configuration.Servers = append(configuration.Servers, server)
	}
	return configuration
}

func (all seats) find(id raft.ServerID) (seat, bool) {
	if i := slices.IndexFunc(all, func(s seat) bool { return s.id == id }); i >= 0 {
		return all[i], true
	}
	return seat{}, false
}

func (all seats) where(keep func(seat) bool) seats {
	return slices.DeleteFunc(slices.Clone(all), func(s seat) bool { return !keep(s) })
}

func (all seats) numbered(number int64) seats {
	return all.where(func(s seat) bool { return numberOf(s.id) == number })
}

// numbers returns each once, in order.
func (all seats) numbers() (numbers []int64) {
	for _, s := range all {
		numbers = append(numbers, numberOf(s.id))
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func (all seats) voters() seats { return all.where(func(s seat) bool { return s.voting }) }
