package server

import (
	"encoding/json"
	"sync"

	"github.com/coordd/coordd/internal/admin"
	"github.com/coordd/coordd/session"
)

// A report is what a member tells another that asks. It is JSON, so that
// different builds understand each other.
type report struct {
	admin.Report
	Digests []digest
}

func (s *Server) report() []byte {
	<-s.opened
	r := report{Report: admin.Report{Mode: monitor{s}.Mode(), Version: Version, Connections: len(monitor{s}.sessionConns())}}
	r.Digests, r.Disputed = s.digests.list(), s.digests.disputed.Load()
	s.replica.mu.RLock()
	machine := s.replica.machine
	r.Zxid, r.Nodes, r.TreeBytes = machine.Zxid(), machine.Tree.Len(), machine.Tree.Bytes()
	s.replica.mu.RUnlock()
	encoded, _ := json.Marshal(r) // It has nothing that cannot be encoded.
	return encoded
}

// A surveyor lets any number of askers share one survey at a time, since each
// dials every member.
type surveyor struct {
	mu       sync.Mutex
	began    session.Instant
	ensemble admin.Ensemble
}

func (m monitor) Ensemble() admin.Ensemble {
	asked, shared := now(), &m.surveyor
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.began <= asked {
		shared.began = now()
		members, _ := m.survey()
		shared.ensemble = admin.Assess(m.node.Number(), members)
	}
	return shared.ensemble
}

// survey returns each member, and at the same index its whole report.
func (s *Server) survey() (members []admin.Member, reports []report) {
	for _, answer := range s.node.Survey(s.ctx) {
		var r report
		if answer.Err == nil {
			answer.Err = json.Unmarshal(answer.Report, &r)
		}
		m := admin.Member{ID: answer.Number, Address: answer.Address, Observer: answer.Observer, Voting: answer.Voting}
		if m.Answered = answer.Err == nil; m.Answered {
			m.Report = r.Report
		} else {
			m.Problem = "cannot be reached: " + answer.Err.Error()
		}
		members, reports = append(members, m), append(reports, r)
	}
	if members == nil {
		return []admin.Member{{ID: s.node.Number(), Problem: "has yet to form or join an ensemble"}}, []report{{}}
	}
	return members, reports
}
