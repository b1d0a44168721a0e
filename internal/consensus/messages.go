package consensus

import (
	"bytes"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/coordd/coordd/internal/jute"
)

// The versions of the peer protocol that this build speaks.
const oldestProtocol, newestProtocol = 1, 1

// After the greetings, each message from the dialling side starts with its kind.
type messageKind uint8

const (
	// An append is followed by one frame per entry, and answered.
	kindAppend messageKind = iota + 1
	// A snapshot is followed by frames of its contents, and answered.
	kindSnapshot
	kindVote
	kindPreVote
	kindTimeoutNow
	kindChange
	kindReport
	kindDismiss
	// The last two get no answer.
	kindCommitNotice
	kindProposal
)

// A greeting opens a link in each direction.
type greeting struct {
	oldest, newest int32 // protocol versions
	cluster        string
	from           raft.ServerID
	// to is empty in a probe, which wants only the greeting that answers it.
	to raft.ServerID

	// What an answer tells those who are forming or mending the ensemble.
	voters    []int64
	bootstrap bool
	founders  seats
	caughtUp  bool
}

func (g *greeting) code(c *jute.Codec) {
	magic := "coordd peer"
	if jute.String(c, &magic); magic != "coordd peer" {
		c.Fail()
	}
	jute.Int(c, &g.oldest)
	jute.Int(c, &g.newest)
	jute.String(c, &g.cluster)
	jute.String(c, &g.from)
	jute.String(c, &g.to)
	for i := range jute.List(c, &g.voters, 8) {
		jute.Long(c, &g.voters[i])
	}
	jute.Bool(c, &g.bootstrap)
	for i := range jute.List(c, (*[]seat)(&g.founders), 10) {
		jute.String(c, &g.founders[i].id)
		jute.String(c, &g.founders[i].address)
		jute.Bool(c, &g.founders[i].observer)
		jute.Bool(c, &g.founders[i].voting)
	}
	jute.Bool(c, &g.caughtUp)
}

// rpcHeader stands in for the header of Raft's messages, which the greeting
// makes redundant on the wire.
func rpcHeader(from raft.ServerID) raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(from), Addr: []byte(from)}
}

// codeCopy codes bytes that must outlive the frame they came in.
func codeCopy(c *jute.Codec, v *[]byte) {
	if jute.Bytes(c, v); c.Decoding() {
		*v = bytes.Clone(*v)
	}
}

func codeAppend(c *jute.Codec, r *raft.AppendEntriesRequest, entries *int32) {
	jute.Long(c, &r.Term)
	jute.Long(c, &r.PrevLogEntry)
	jute.Long(c, &r.PrevLogTerm)
	jute.Long(c, &r.LeaderCommitIndex)
	jute.Int(c, entries)
}

func codeAppendResponse(c *jute.Codec, r *raft.AppendEntriesResponse) {
	jute.Long(c, &r.Term)
	jute.Long(c, &r.LastLog)
	jute.Bool(c, &r.Success)
	jute.Bool(c, &r.NoRetryBackoff)
}

func codeSnapshot(c *jute.Codec, r *raft.InstallSnapshotRequest) {
	jute.Long(c, &r.Term)
	jute.Long(c, &r.LastLogIndex)
	jute.Long(c, &r.LastLogTerm)
	codeCopy(c, &r.Configuration)
	jute.Long(c, &r.ConfigurationIndex)
	jute.Long(c, &r.Size)
}

// A ballot asks for a vote or a pre-vote.
type ballot struct {
	term, lastIndex, lastTerm uint64
	transfer                  bool
}

func (b *ballot) code(c *jute.Codec) {
	jute.Long(c, &b.term)
	jute.Long(c, &b.lastIndex)
	jute.Long(c, &b.lastTerm)
	jute.Bool(c, &b.transfer)
}

// An answer is the response to anything but an append.
type answer struct {
	term    uint64
	granted bool
}

func (a *answer) code(c *jute.Codec) {
	jute.Long(c, &a.term)
	jute.Bool(c, &a.granted)
}

// A position is a place in the log of the leader of a term. As a commit notice
// it says that the log is committed up to there.
type position struct{ term, index uint64 }

// before orders logs by their last positions, as elections do.
func (p position) before(other position) bool {
	return p.term < other.term || p.term == other.term && p.index < other.index
}

func (p position) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d/%d", p.term, p.index), nil
}

func (p *position) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "%d/%d", &p.term, &p.index)
	return err
}

func (p *position) code(c *jute.Codec) {
	jute.Long(c, &p.term)
	jute.Long(c, &p.index)
}
