package admin

import "github.com/coordd/coordd/znode"

// An Ensemble is how every member stands, as one of them found by asking.
type Ensemble struct {
	// Self is the member that asked.
	Self int64 `json:"self"`
	// Quorum says that one member leads, and a majority of the voters serve.
	Quorum  bool     `json:"quorum"`
	Members []Member `json:"members"`
}

// A Member is one server of the stored membership.
type Member struct {
	ID int64 `json:"id"`
	// Address is where the others reach it. A lone server has none.
	Address  string `json:"address"`
	Observer bool   `json:"observer"`
	// Voting is false for an observer, and for a voter that is still catching up.
	Voting bool `json:"voting"`
	// Problem is empty if the member is healthy.
	Problem string `json:"problem"`
	// Lag and Report are zero unless it Answered. Lag counts the zxids by which
	// it trails the most advanced member.
	Answered bool  `json:"answered"`
	Lag      int64 `json:"lag"`
	Report
}

// A Report is what a member says of itself.
type Report struct {
	Mode        Mode       `json:"mode"`
	Version     string     `json:"version"`
	Zxid        znode.Zxid `json:"zxid"`
	Nodes       int        `json:"znodes"`
	TreeBytes   int64      `json:"treeBytes"`
	Connections int        `json:"connections"`
	// Disputed says that another member's digest differs, and no majority has settled it.
	Disputed bool `json:"disputed"`
}

// Serving reports whether a member in this mode takes writes.
func (m Mode) Serving() bool { return m != NotServing && m != ReadOnly }

// Assess returns the Ensemble of these members, with what follows from their reports.
func Assess(self int64, members []Member) Ensemble {
	var newest znode.Zxid
	var voters, serving int
	led := false
	for _, m := range members {
		newest, led = max(newest, m.Zxid), led || m.Mode == Leader || m.Mode == Standalone
		if m.Voting {
			if voters++; m.Mode.Serving() {
				serving++
			}
		}
	}
	for i := range members {
		m := &members[i]
		if !m.Answered {
			continue
		}
		switch m.Lag = int64(newest - m.Zxid); {
		case m.Disputed:
			m.Problem = "its state differs from another member's"
		case !m.Mode.Serving():
			m.Problem = "has no leader, or has not caught up"
		case !m.Voting && !m.Observer:
			m.Problem = "is waiting for its vote"
		}
	}
	return Ensemble{Self: self, Quorum: led && serving > voters/2, Members: members}
}
