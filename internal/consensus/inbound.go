package consensus

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/coordd/coordd/internal/jute"
)

// inbound serves the messages that one peer sends over one link.
type inbound struct {
	node   *Node
	link   *link
	header raft.RPCHeader

	// What this link has shown of the log of the leader of term.
	term uint64
	// matched is the last entry known to be the same in both logs.
	matched position
	// The leader has announced a commit index, and Raft been given one, this high.
	announced, delivered uint64
}

func (in *inbound) serve() error {
	defer func() {
		if in.term != 0 {
			in.node.leaderLinkLost.raise()
		}
	}()
	for {
		c, err := in.link.next(0)
		if err != nil {
			return err
		}
		var kind messageKind
		switch jute.Byte(c, &kind); kind {
		case kindAppend:
			err = in.serveAppend(c)
		case kindCommitNotice:
			err = in.serveCommitNotice(c)
		case kindProposal:
			err = in.serveProposal(c)
		case kindVote, kindPreVote, kindTimeoutNow:
			err = in.serveBallot(kind, c)
		case kindChange:
			err = in.serveChange(c)
		case kindReport:
			err = in.serveReport()
		case kindDismiss:
			err = in.serveDismiss()
		case kindSnapshot:
			err = in.serveSnapshot(c)
		default:
			err = fmt.Errorf("unknown kind of message, %d", kind)
		}
		if err != nil {
			return err
		}
	}
}

// callRaft hands a call to Raft's main loop and waits for its response.
func callRaft[Response any](n *Node, request raft.WithRPCHeader, contents io.Reader) (*Response, error) {
	responses := make(chan raft.RPCResponse, 1)
	select {
	case n.transport.rpcs <- raft.RPC{Command: request, Reader: contents, RespChan: responses}:
	case <-n.ctx.Done():
		return nil, raft.ErrRaftShutdown
	}
	select {
	case response := <-responses:
		if response.Error != nil {
			return nil, response.Error
		}
		return response.Response.(*Response), nil
	case <-n.ctx.Done():
		return nil, raft.ErrRaftShutdown
	}
}

func (in *inbound) serveAppend(c *jute.Codec) error {
	request, count := &raft.AppendEntriesRequest{RPCHeader: in.header}, int32(0)
	if codeAppend(c, request, &count); c.Err() != nil || count > maxAppendEntries {
		return jute.ErrMalformed
	}
	for i := range count {
		frame, err := in.link.next(transferTimeout)
		if err != nil {
			return err
		}
		entry, index := new(raft.Log), request.PrevLogEntry+1+uint64(i)
		if err := decodeEntry(bytes.Clone(frame.Buffer()), index, entry); err != nil {
			return fmt.Errorf("entry %d arrived damaged: %w", index, err)
		}
		request.Entries = append(request.Entries, entry)
	}
	if request.Term != in.term {
		in.term, in.matched, in.announced, in.delivered = request.Term, position{}, 0, 0
	}

	var response *raft.AppendEntriesResponse
	var err error
	if isHeartbeat(request) {
		response, err = callRaft[raft.AppendEntriesResponse](in.node, request, nil)
	} else {
		response, err = in.append(request)
	}
	if err != nil {
		return err
	}
	if response.Term == request.Term {
		in.node.heardFromLeader.store(time.Now())
	}
	return in.link.send(transferTimeout, func(c *jute.Codec) { codeAppendResponse(c, response) })
}

func (in *inbound) append(request *raft.AppendEntriesRequest) (*raft.AppendEntriesResponse, error) {
	last := position{request.PrevLogTerm, request.PrevLogEntry}
	if count := len(request.Entries); count > 0 {
		last = position{request.Entries[count-1].Term, request.Entries[count-1].Index}
	}
	// Raft caps the commit index at the end of this member's log, which may be
	// a stale tail that this request does not reach or replace.
	in.announced = max(in.announced, request.LeaderCommitIndex)
	request.LeaderCommitIndex = min(in.announced, last.index)

	in.node.logChange.Lock()
	defer in.node.logChange.Unlock()
	skipSnapshotted(request, in.node.disk.snapshots.index(0))
	response, err := callRaft[raft.AppendEntriesResponse](in.node, request, nil)
	if err == nil && response.Success {
		in.matched, in.delivered = last, min(in.announced, last.index)
	}
	return response, err
}

// skipSnapshotted drops the part of an append that a snapshot here covers.
// That part is committed, so it is the same in every leader's log, but Raft
// would look for it in ours and reject the append for ever.
func skipSnapshotted(request *raft.AppendEntriesRequest, covered uint64) {
	if request.PrevLogEntry > covered {
		return
	}
	request.Entries = request.Entries[min(covered-request.PrevLogEntry, uint64(len(request.Entries))):]
	request.PrevLogEntry, request.PrevLogTerm = 0, 0
	if request.LeaderCommitIndex <= covered {
		request.LeaderCommitIndex = 0
	}
}

// serveCommitNotice turns a notice into the empty append that the leader would
// have sent in time, so that Raft makes all its usual checks.
func (in *inbound) serveCommitNotice(c *jute.Codec) error {
	var committed position
	if committed.code(c); c.Err() != nil || committed.term != in.term {
		return c.Err()
	}
	in.announced = max(in.announced, committed.index)
	if min(in.announced, in.matched.index) <= in.delivered {
		return nil
	}
	_, err := in.append(&raft.AppendEntriesRequest{
		RPCHeader: in.header, Term: in.term, PrevLogEntry: in.matched.index, PrevLogTerm: in.matched.term,
	})
	return err
}

func (in *inbound) serveProposal(c *jute.Codec) error {
	var entry []byte
	if codeCopy(c, &entry); c.Err() != nil {
		return c.Err()
	}
	return in.node.submit(entry)
}

func (in *inbound) serveBallot(kind messageKind, c *jute.Codec) error {
	var b ballot
	if b.code(c); c.Err() != nil {
		return c.Err()
	}
	// Raft refuses a candidate that is not a voter in the membership here, but
	// that may be stale, and the candidate the only one able to win. Safety does
	// not rest on the check, and the vote is recorded against Addr, not ID.
	header, r := in.header, in.node.raft.Load()
	if voters := in.node.seats().voters(); len(voters) > 0 {
		header.ID = []byte(voters[0].id)
	}
	// Raft also refuses while it believes in a leader, which it goes on doing
	// until its own turn to stand, and for ever if it heard from that leader as
	// a candidate made by campaignNow. A leader this silent is no reason.
	if leader, _ := r.LeaderWithID(); leader != "" && r.State() != raft.Leader && time.Since(r.LastContact()) > silenceTimeout*2/3 {
		if b.transfer = true; kind == kindPreVote {
			header.Addr = []byte(leader)
		}
	}
	var result answer
	switch {
	case kind == kindTimeoutNow:
		result.granted = in.node.campaignNow()
	case position{b.lastTerm, b.lastIndex}.before(in.node.identity().Floor):
		result.term = r.CurrentTerm()
	case kind == kindVote:
		response, err := callRaft[raft.RequestVoteResponse](in.node, &raft.RequestVoteRequest{
			RPCHeader: header, Term: b.term, LastLogIndex: b.lastIndex, LastLogTerm: b.lastTerm, LeadershipTransfer: b.transfer,
		}, nil)
		if err != nil {
			return err
		}
		result = answer{response.Term, response.Granted}
	default:
		response, err := callRaft[raft.RequestPreVoteResponse](in.node, &raft.RequestPreVoteRequest{
			RPCHeader: header, Term: b.term, LastLogIndex: b.lastIndex, LastLogTerm: b.lastTerm,
		}, nil)
		if err != nil {
			return err
		}
		result = answer{response.Term, response.Granted}
	}
	return in.link.send(callTimeout, result.code)
}

func (in *inbound) serveSnapshot(c *jute.Codec) error {
	request := &raft.InstallSnapshotRequest{RPCHeader: in.header, SnapshotVersion: raft.SnapshotVersionMax}
	if codeSnapshot(c, request); c.Err() != nil {
		return c.Err()
	}
	if err := checkConfiguration(request.Configuration); err != nil {
		return err
	}
	result, err := in.node.install(request, io.LimitReader(&chunkReader{link: in.link}, request.Size))
	if err != nil {
		return errors.Join(errors.New("install a snapshot"), err)
	}
	return in.link.send(transferTimeout, result.code)
}

// chunkReader joins the frames that a chunkWriter sent.
type chunkReader struct {
	link   *link
	unread []byte
	err    error
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		r.err = r.link.receive(transferTimeout, func(c *jute.Codec) { r.unread = c.Buffer() })
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, r.err
}
