package consensus

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/klauspost/compress/s2"

	"github.com/coordd/coordd/internal/jute"
)

func encode(m message) []byte {
	c := jute.Encoder(nil)
	m(&c)
	return c.Buffer()
}

func frames(messages ...message) []byte {
	return encode(func(c *jute.Codec) {
		for _, m := range messages {
			start := c.BeginFrame()
			m(c)
			c.EndFrame(start)
		}
	})
}

var someSeats = seats{{"1-puppet", "a:1", false, true}, {"2-absent", "b:1", true, false}}

// bareFSM returns a state machine without a running node.
func bareFSM(t testing.TB, text string) *fsm {
	n := &Node{ctx: t.Context(), proposer: newProposer(entryHeader{})}
	return &fsm{node: n, machine: &tape{text: []byte(text)}, lastApplied: map[raft.ServerID]mark{"1-puppet": {1, 2}}}
}

func snapshotPayload(t testing.TB, state *fsm) []byte {
	var payload bytes.Buffer
	snapshot, err := state.Snapshot()
	must(t, err)
	must(t, snapshot.Persist(bufferSink{bytes: &payload}))
	return payload.Bytes()
}

// What a peer sends before it is known, and all that it answers, must decode to
// something that encodes and decodes to the same.
func FuzzGreetingsAndAnswers(f *testing.F) {
	f.Add(encode((&greeting{1, 1, "cluster", "1-a", "2-b", []int64{1, 2}, true, someSeats, true}).code))
	f.Add(encode((&answer{7, true}).code))
	f.Fuzz(func(t *testing.T, frame []byte) {
		var response raft.AppendEntriesResponse
		for _, code := range []message{new(greeting).code, new(answer).code, new(progress).code, func(c *jute.Codec) { codeAppendResponse(c, &response) }} {
			c := jute.Decoder(frame)
			if code(&c); c.Err() != nil {
				continue
			}
			first := encode(code)
			c = jute.Decoder(first)
			if code(&c); c.Err() != nil || len(first) > len(frame) || !bytes.Equal(encode(code), first) {
				t.Errorf("%x became %x and then %x", frame, first, encode(code))
			}
		}
	})
}

// Whatever a member says to a real follower, the follower neither panics nor hangs.
func FuzzPeerStream(f *testing.F) {
	appendOne := func(previous position, log *raft.Log) []byte {
		request := raft.AppendEntriesRequest{Term: log.Term, PrevLogTerm: previous.term, PrevLogEntry: previous.index, LeaderCommitIndex: 1}
		return frames(kindAppend.with(func(c *jute.Codec) { codeAppend(c, &request, new(int32(1))) }),
			func(c *jute.Codec) { codeEntry(c, log) }, kindCommitNotice.with((&position{log.Term, log.Index}).code))
	}
	payload := snapshotPayload(f, bareFSM(f, "ab"))
	install := raft.InstallSnapshotRequest{
		Term: 2, LastLogTerm: 2, LastLogIndex: 3, Size: int64(len(payload)),
		Configuration: raft.EncodeConfiguration(someSeats.configuration()), ConfigurationIndex: 1,
	}
	f.Add(append(appendOne(genesis, entry(position{2, 2}, 1, "a")), appendOne(position{2, 2}, entry(position{3, 3}, 2, "b"))...))
	f.Add(append(frames(kindSnapshot.with(func(c *jute.Codec) { codeSnapshot(c, &install) }), func(c *jute.Codec) { jute.Fixed(c, payload) }),
		appendOne(position{2, 3}, entry(position{2, 4}, 3, "c"))...))
	b := ballot{term: 5, lastIndex: 9, lastTerm: 4}
	f.Add(frames(kindPreVote.with(b.code), kindVote.with(b.code), kindTimeoutNow.with(b.code), kindReport.with(func(*jute.Codec) {}),
		kindChange.with((&change{Member: Member{3, "c:1", true}}).code),
		kindProposal.with(func(c *jute.Codec) { jute.Bytes(c, &entry(genesis, 1, "a").Data) })))
	f.Fuzz(func(t *testing.T, stream []byte) {
		conn := newPuppet(t).link.conn.(*net.TCPConn)
		must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		go func() {
			_, _ = conn.Write(stream) // The follower may hang up at any point.
			_ = conn.CloseWrite()
		}()
		if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
			t.Error("the link was never closed")
		}
	})
}

// The checksum is made to fit, or nothing behind it would be reached.
func FuzzLogEntry(f *testing.F) {
	f.Add(uint8(raft.LogCommand), entry(genesis, 1, "a").Data)
	f.Add(uint8(raft.LogConfiguration), raft.EncodeConfiguration(someSeats.configuration()))
	f.Add(uint8(raft.LogNoop), encode(func(c *jute.Codec) { codeEntry(c, entry(genesis, 1, "a")) }))
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		var got raft.Log
		_ = decodeEntry(data, 1, &got) // It only has to return.
		want := &raft.Log{Index: 1, Type: raft.LogType(kind), Data: data}
		want.Extensions = binary.BigEndian.AppendUint32(nil, checksum(want))
		if decodeEntry(encode(func(c *jute.Codec) { codeEntry(c, want) }), 1, &got) != nil {
			return
		}
		if got.Type != want.Type || !bytes.Equal(got.Data, data) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		if got.Type == raft.LogConfiguration {
			seatsOf(raft.DecodeConfiguration(got.Data))
		} else if header, batch, err := splitEntry(got.Data, 1); err == nil && len(encode(header.code))+len(batch) != len(data) {
			t.Errorf("%x was split into %+v and %x", data, header, batch)
		}
	})
}

// Each layer's checksum is made to fit in turn: the file's, and then S2's too.
func FuzzSnapshotFile(f *testing.F) {
	payload := snapshotPayload(f, bareFSM(f, "state"))
	plain, err := io.ReadAll(s2.NewReader(bytes.NewReader(payload)))
	must(f, err)
	const meta = `{"Version":1,"Index":7,"Term":2,"Configuration":{"Servers":[{"ID":"1-a","Address":"1-a false a:1"}]}}`
	f.Add(meta, payload, false)
	f.Add(meta, plain, true)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, meta string, payload []byte, compress bool) {
		file := bytes.NewBufferString(meta + "\n")
		if compress {
			compressor := s2.NewWriter(file, s2.WriterConcurrency(1), s2.WriterBlockSize(4<<10))
			_, err := compressor.Write(payload)
			must(t, err)
			must(t, compressor.Close())
		} else {
			file.Write(payload)
		}
		sealed := binary.BigEndian.AppendUint32(file.Bytes(), crc32.Checksum(file.Bytes(), castagnoli))
		must(t, os.WriteFile(filepath.Join(dir, "7"+snapshotSuffix), sealed, fileMode))
		store, err := openSnapshotStore(dir, slog.New(slog.DiscardHandler))
		must(t, err)
		listed, _ := store.List()
		if len(listed)+len(store.damaged) != 1 {
			t.Fatalf("listed %v, and damaged %v", listed, store.damaged)
		}
		for _, meta := range listed {
			_, contents, err := store.Open(meta.ID)
			must(t, err)
			defer contents.Close()
			first, second := bareFSM(t, ""), bareFSM(t, "")
			if first.Restore(contents) != nil {
				return
			}
			again := snapshotPayload(t, first)
			if err := second.Restore(io.NopCloser(bytes.NewReader(again))); err != nil || !bytes.Equal(snapshotPayload(t, second), again) {
				t.Errorf("what was restored does not survive another snapshot (error: %v)", err)
			}
		}
	})
}
