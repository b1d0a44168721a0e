package consensus

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/coordd/coordd/internal/jute"
)

// A puppet plays the leader to a real follower, to bring about the orders of
// events that real leaders reach only by rare chance.
type puppet struct {
	t        *testing.T
	self     *Node // only dials
	link     *link
	founders seats

	follower *Node
	tape     *tape
	stop     func() error
}

func newPuppet(t *testing.T) *puppet {
	configs := trio(t)
	d, self, err := openDisk(&configs[0], func(error) {})
	must(t, err)
	founders := seats{{id: self.ID, voting: true}, {id: "1-puppet", voting: true}, {id: "2-absent", voting: true}}
	self.Cluster, self.Founders = "cluster", founders.configuration()
	must(t, d.found(self))
	must(t, d.close())
	configs[0].Dial = func(context.Context, string) (net.Conn, error) { return nil, syscall.EHOSTUNREACH }

	p := &puppet{t: t, founders: founders}
	p.follower, p.tape, p.stop = open(t, configs[0])
	p.self = &Node{cfg: configs[1], ctx: t.Context(), proposer: newProposer(entryHeader{})}
	p.self.cfg.Dial = dialTCP
	p.speakAs("1-puppet")
	return p
}

func (p *puppet) speakAs(id raft.ServerID) {
	var err error
	p.self.self.Store(&identity{ID: id, Cluster: "cluster"})
	p.link, err = p.self.dial(p.t.Context(), p.founders[0].id)
	must(p.t, err)
}

// entry returns the log entry at a position. Its text is the nth batch of the puppet.
func entry(at position, nth uint64, text string) *raft.Log {
	c := jute.Encoder(nil)
	(&entryHeader{1, "1-puppet", mark{1, nth}}).code(&c)
	log := &raft.Log{Index: at.index, Term: at.term, Type: raft.LogCommand, Data: append(c.Buffer(), text...), AppendedAt: time.Now()}
	log.Extensions = binary.BigEndian.AppendUint32(nil, checksum(log))
	return log
}

func (p *puppet) try(term uint64, previous position, commit uint64, entries ...*raft.Log) (response raft.AppendEntriesResponse, err error) {
	request := raft.AppendEntriesRequest{Term: term, PrevLogTerm: previous.term, PrevLogEntry: previous.index, LeaderCommitIndex: commit}
	frames := []message{kindAppend.with(func(c *jute.Codec) { codeAppend(c, &request, new(int32(len(entries)))) })}
	for _, entry := range entries {
		frames = append(frames, func(c *jute.Codec) { codeEntry(c, entry) })
	}
	err = p.link.call(time.Minute, func(c *jute.Codec) { codeAppendResponse(c, &response) }, frames...)
	return response, err
}

func (p *puppet) append(term uint64, previous position, commit uint64, entries ...*raft.Log) {
	p.t.Helper()
	if response, err := p.try(term, previous, commit, entries...); err != nil || !response.Success {
		p.t.Fatalf("append after %v: got %+v, %v", previous, response, err)
	}
}

func (p *puppet) notify(committed position) {
	must(p.t, p.link.send(time.Minute, kindCommitNotice.with(committed.code)))
}

type bufferSink struct {
	raft.SnapshotSink
	bytes *bytes.Buffer
}

func (s bufferSink) Write(p []byte) (int, error) { return s.bytes.Write(p) }

// install sends a snapshot of the state after the puppet's nth batch.
func (p *puppet) install(term uint64, at position, nth uint64, text string) {
	p.t.Helper()
	state := bareFSM(p.t, text)
	state.lastApplied["1-puppet"] = mark{1, nth}
	contents := snapshotPayload(p.t, state)
	request := raft.InstallSnapshotRequest{
		Term: term, LastLogTerm: at.term, LastLogIndex: at.index, Size: int64(len(contents)),
		Configuration: raft.EncodeConfiguration(p.founders.configuration()), ConfigurationIndex: 1,
	}
	var installed answer
	must(p.t, p.link.call(time.Minute, installed.code,
		kindSnapshot.with(func(c *jute.Codec) { codeSnapshot(c, &request) }),
		func(c *jute.Codec) { jute.Fixed(c, contents) }))
	if !installed.granted {
		p.t.Fatalf("the snapshot at %v was refused", at)
	}
}

func (p *puppet) wantApplied(text string) {
	p.t.Helper()
	eventually(p.t, text, func() bool { return len(p.tape.String()) >= len(text) })
	if got := p.tape.String(); got != text {
		p.t.Fatalf("applied %q, want %q", got, text)
	}
}

var genesis = position{1, 1}

func TestCommitNoticeAloneGetsAnEntryApplied(t *testing.T) {
	p := newPuppet(t)
	p.append(2, genesis, 0, entry(position{2, 2}, 1, "a"))
	p.notify(position{2, 3})
	p.wantApplied("a")
	// A notice that ran ahead of its entry counts when the entry comes.
	p.append(2, position{2, 2}, 0, entry(position{2, 3}, 2, "b"))
	p.wantApplied("ab")
}

func TestStaleTailIsNeverApplied(t *testing.T) {
	p := newPuppet(t)
	p.append(2, genesis, 0, entry(position{2, 2}, 1, "a"), entry(position{2, 3}, 2, "STALE"))
	// The next leader has committed its own third entry, but has not sent it yet.
	p.append(3, position{2, 2}, 3)
	p.notify(position{3, 3})
	p.append(3, position{2, 2}, 3, entry(position{3, 3}, 2, "b"))
	p.wantApplied("ab")
}

func TestSnapshotReplacesALongerConflictingLog(t *testing.T) {
	p := newPuppet(t)
	p.append(2, genesis, 0, entry(position{2, 2}, 1, "X"), entry(position{2, 3}, 2, "Y"), entry(position{2, 4}, 3, "Z"))
	p.install(3, position{3, 3}, 2, "ab")
	p.append(3, position{3, 3}, 4, entry(position{3, 4}, 3, "c"))
	p.wantApplied("abc")
}

func TestLateSnapshotDoesNotDiscardAcknowledgedEntries(t *testing.T) {
	p := newPuppet(t)
	p.append(2, genesis, 0, entry(position{2, 2}, 1, "a"), entry(position{2, 3}, 2, "b"))
	p.install(2, position{2, 2}, 1, "a")
	p.append(2, position{2, 3}, 3)
	p.wantApplied("ab")
}

func TestConflictJustAfterASnapshotIsResolved(t *testing.T) {
	p := newPuppet(t)
	p.install(2, position{2, 3}, 2, "ab")
	p.append(2, position{2, 3}, 0, entry(position{2, 4}, 3, "STALE"))
	p.append(3, position{2, 2}, 4, entry(position{2, 3}, 2, "b"), entry(position{3, 4}, 3, "c"))
	p.wantApplied("abc")
}

func (p *puppet) asks(kind messageKind, b ballot) bool {
	var response answer
	must(p.t, p.link.call(time.Minute, response.code, kind.with(b.code)))
	return response.granted
}

func TestVoterUnknownToAStaleMemberGetsItsVote(t *testing.T) {
	p := newPuppet(t)
	p.speakAs("2-rejoined")
	if b := (ballot{term: 5, lastIndex: 9, lastTerm: 4}); !p.asks(kindPreVote, b) || !p.asks(kindVote, b) {
		t.Fatal("it was refused")
	}
	p.speakAs("1-puppet")
	if p.asks(kindVote, ballot{term: 5, lastIndex: 9, lastTerm: 4}) {
		t.Error("a second candidate got a vote in the same term")
	}
}

func TestForcedCandidateDoesNotHoldADeadLeaderAgainstOthers(t *testing.T) {
	p := newPuppet(t)
	p.append(2, genesis, 0)
	p.follower.campaignNow()
	eventually(t, "the candidacy", func() bool { return p.follower.raft.Load().CurrentTerm() == 3 })
	p.append(3, genesis, 0) // The puppet won that term, and now falls silent.
	p.speakAs("2-absent")
	b := ballot{term: 9, lastIndex: 9, lastTerm: 3}
	eventually(t, "a vote", func() bool { return p.asks(kindPreVote, b) && p.asks(kindVote, b) })
}

func TestEntryDamagedInTransitIsRefused(t *testing.T) {
	p := newPuppet(t)
	damaged := entry(position{2, 2}, 1, "a")
	damaged.Data[len(damaged.Data)-1]++
	if response, err := p.try(2, genesis, 2, damaged); err == nil {
		t.Errorf("got %+v", response)
	}
	if _, last := p.follower.disk.log.bounds(); last != 1 {
		t.Errorf("the log ends at %d", last)
	}
}

func TestNoiseOnThePeerPortDoesNoHarm(t *testing.T) {
	p := newPuppet(t)
	random := rand.NewChaCha8([32]byte{})
	for size := range 100 {
		conn, err := net.Dial("tcp", p.follower.cfg.Members[0].Address)
		must(t, err)
		noise := make([]byte, size)
		_, _ = random.Read(noise) // It never fails.
		_, err = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(size)), noise...))
		must(t, err)
		if answer, _ := io.ReadAll(conn); len(answer) > 0 {
			t.Errorf("%x was answered with %x", noise, answer)
		}
		must(t, conn.Close())
	}
	p.append(2, genesis, 2, entry(position{2, 2}, 1, "a"))
	p.wantApplied("a")
}
