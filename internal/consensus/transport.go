package consensus

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/coordd/coordd/internal/jute"
)

// A leader whose log write has hung this long stops its heartbeats, so that
// another is elected. Raft alone would lead for ever (hashicorp/raft#503).
const abdicateAfter = 2 * time.Second

// transport carries Raft's outgoing calls.
type transport struct {
	node *Node
	// rpcs carries the incoming ones to Raft's main loop.
	rpcs chan raft.RPC

	mu    sync.Mutex
	peers map[raft.ServerID]*peer
}

// Raft turns pre-vote off for a transport that lacks it.
var _ raft.WithPreVote = (*transport)(nil)

func (t *transport) Consumer() <-chan raft.RPC { return t.rpcs }

// Raft compares addresses to tell members apart, so it is given ids for them.

func (t *transport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.node.identity().ID) }

func (t *transport) EncodePeer(id raft.ServerID, _ raft.ServerAddress) []byte { return []byte(id) }

func (t *transport) DecodePeer(id []byte) raft.ServerAddress { return raft.ServerAddress(id) }

// SetHeartbeatHandler declines the fast path, which changes term and role
// behind the main loop's back and lets logs diverge (hashicorp/raft#695).
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntriesPipeline declines pipelining, which can deadlock
// (hashicorp/raft#612) and would only make batches smaller.
func (t *transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func isHeartbeat(r *raft.AppendEntriesRequest) bool {
	return r.PrevLogEntry == 0 && len(r.Entries) == 0 && r.LeaderCommitIndex == 0
}

func (t *transport) AppendEntries(id raft.ServerID, _ raft.ServerAddress,
	request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) error {
	if t.node.disk.log.stalledFor() > abdicateAfter {
		return errors.New("this member's disk has stalled")
	}
	if isHeartbeat(request) {
		return t.peer(id).heartbeat(request, response)
	}
	// Raft limits an append by count alone, and a follower hears nothing else
	// while it stores one.
	for part, rest := *request, request.Entries; ; {
		part.Entries = rest[:entriesThatFit(rest)]
		err := t.persist(id, request.Term, func() error {
			p := t.peer(id)
			return p.append(&p.bulk, transferTimeout, &part, response)
		})
		if err != nil || !response.Success || len(rest) == 0 {
			return err
		}
		last := part.Entries[len(part.Entries)-1]
		if rest = rest[len(part.Entries):]; len(rest) == 0 {
			return t.node.disk.log.backlog.await(last.Index) // See backlog.go.
		}
		part.PrevLogEntry, part.PrevLogTerm = last.Index, last.Term
	}
}

func entriesThatFit(entries []*raft.Log) (count int) {
	for size := 0; count < len(entries) && size < appendBytes; count++ {
		size += len(entries[count].Data)
	}
	return count
}

// persist repeats an attempt for as long as this member leads the peer in the
// term. Told of a failure, Raft would back off for up to ten seconds, and leave
// a restarted follower stale for that long.
func (t *transport) persist(id raft.ServerID, term uint64, attempt func() error) error {
	for {
		err := attempt()
		if err == nil || !sleep(t.node.ctx, retryPause) {
			return err
		}
		r := t.node.raft.Load()
		if _, member := t.node.seats().find(id); !member || r.State() != raft.Leader || r.CurrentTerm() != term {
			return err
		}
	}
}

func (t *transport) InstallSnapshot(id raft.ServerID, _ raft.ServerAddress,
	request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, contents io.Reader,
) error {
	var l *link
	if err := t.persist(id, request.Term, func() (err error) { l, err = t.node.dial(t.node.ctx, id); return err }); err != nil {
		return err
	}
	defer l.close()
	t.node.snapshotsInTransit.Add(1)
	defer t.node.snapshotsInTransit.Add(-1)
	t.node.log.Info("sending a snapshot to a member that is far behind", "member", numberOf(id), "bytes", request.Size)

	if err := l.send(transferTimeout, kindSnapshot.with(func(c *jute.Codec) { codeSnapshot(c, request) })); err != nil {
		return err
	}
	if _, err := io.Copy(chunkWriter{l}, contents); err != nil {
		return err
	}
	// The follower answers once it has loaded the snapshot, at no worse than 1 MB/s.
	var installed answer
	err := l.receive(transferTimeout+time.Duration(request.Size)*time.Microsecond, installed.code)
	response.Term, response.Success = installed.term, installed.granted
	return err
}

// chunkWriter sends each write as a frame.
type chunkWriter struct{ link *link }

func (w chunkWriter) Write(p []byte) (int, error) {
	if err := w.link.send(transferTimeout, func(c *jute.Codec) { jute.Fixed(c, p) }); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (t *transport) RequestVote(id raft.ServerID, _ raft.ServerAddress,
	request *raft.RequestVoteRequest, response *raft.RequestVoteResponse,
) error {
	vote, err := t.ask(id, kindVote, ballot{request.Term, request.LastLogIndex, request.LastLogTerm, request.LeadershipTransfer})
	response.Term, response.Granted = vote.term, vote.granted
	return err
}

func (t *transport) RequestPreVote(id raft.ServerID, _ raft.ServerAddress,
	request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse,
) error {
	vote, err := t.ask(id, kindPreVote, ballot{term: request.Term, lastIndex: request.LastLogIndex, lastTerm: request.LastLogTerm})
	response.Term, response.Granted = vote.term, vote.granted
	return err
}

func (t *transport) TimeoutNow(id raft.ServerID, _ raft.ServerAddress, _ *raft.TimeoutNowRequest, _ *raft.TimeoutNowResponse) error {
	_, err := t.ask(id, kindTimeoutNow, ballot{})
	return err
}

// ask uses a link of its own. Elections are rare, and one kept from the last
// would most likely be dead.
func (t *transport) ask(id raft.ServerID, kind messageKind, request ballot) (answer, error) {
	l, err := t.node.dial(t.node.ctx, id)
	if err != nil {
		return answer{}, err
	}
	defer l.close()
	var response answer
	err = l.call(callTimeout, response.code, kind.with(request.code))
	return response, err
}

func (t *transport) peer(id raft.ServerID) *peer {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.peers[id] == nil {
		t.peers[id] = startPeer(t.node, id)
	}
	return t.peers[id]
}

// announceCommit tells the followers without waiting for any of them.
func (t *transport) announceCommit(committed position) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, p := range t.peers {
		p.committed.Store(&committed)
		p.commitAdvanced.raise()
	}
}

// lastAnswer returns when the last call that a peer answered was sent.
func (t *transport) lastAnswer(id raft.ServerID) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.peers[id]; p != nil {
		return p.answered.load()
	}
	return time.Time{}
}

// hasStored reports whether a peer has acknowledged the log up to index, in term.
func (t *transport) hasStored(id raft.ServerID, term, index uint64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.peers[id]; p != nil {
		stored := p.stored.Load()
		return stored != nil && stored.term == term && stored.index >= index
	}
	return false
}

// dropPeers ends the links to all but the given members.
func (t *transport) dropPeers(kept seats) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, p := range t.peers {
		if _, ok := kept.find(id); !ok {
			p.stop()
			delete(t.peers, id)
		}
	}
}
