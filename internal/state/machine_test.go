package state_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

const term = 3

// apply returns a line for each outcome.
func apply(m *state.Machine, commands []byte) (outcomes []string) {
	m.Apply(state.Entry{Commands: commands, Term: term, UnixMillis: int64(m.Zxid())}, func(o *state.Outcome) {
		line := fmt.Sprint(o.Verdict, o.Evicted)
		for _, change := range o.Changes {
			line += fmt.Sprint(" ", change.Type, change.Path)
		}
		if o.Reply != nil {
			line += fmt.Sprintf(" %x", o.Reply.Append(nil))
		}
		outcomes = append(outcomes, line)
	})
	return outcomes
}

func verdict(m *state.Machine, command state.Command) (v state.Verdict) {
	m.Apply(state.Entry{Commands: command.Append(nil), Term: term}, func(o *state.Outcome) { v = o.Verdict })
	return v
}

func requests(id session.ID, conn session.ConnID, ops ...wire.Op) state.Command {
	command := state.Command{Kind: state.Requests, Session: id, Conn: conn}
	for _, op := range ops {
		command.Frames = (&wire.Request{Op: op}).Append(command.Frames)
	}
	return command
}

func ephemeral(path string) wire.Op {
	return wire.Op{Opcode: wire.OpCreate, Path: path, ACL: znode.OpenACL(), Mode: wire.ModeEphemeral}
}

// withSession returns a machine in which connection 1 has session 1 and /lock.
func withSession() *state.Machine {
	m := state.New()
	verdict(m, state.Command{Kind: state.Open, Session: 1, Conn: 1, Timeout: time.Second})
	verdict(m, requests(1, 1, ephemeral("/lock")))
	return m
}

func snapshot(t rapid.TB, m *state.Machine) []byte {
	var encoded bytes.Buffer
	if err := m.Snapshot().Encode(&encoded); err != nil {
		t.Fatal(err)
	}
	return encoded.Bytes()
}

func TestExpiryIsVoidAfterARenewalOrInAnotherTerm(t *testing.T) {
	m := withSession()
	stale := state.Command{Kind: state.Expire, Session: 1, Renewals: m.Sessions.Get(1).Renewals, Term: term}
	verdict(m, requests(1, 1))
	current := stale
	current.Renewals = m.Sessions.Get(1).Renewals
	deposed := current
	deposed.Term--
	for _, void := range []state.Command{stale, deposed} {
		if verdict(m, void) != state.NoVerdict || m.Tree.Lookup("/lock") == nil {
			t.Fatalf("%+v took effect", void)
		}
	}
	if verdict(m, current) != state.Expired || m.Tree.Lookup("/lock") != nil {
		t.Error("a current expiry had no effect")
	}
}

func TestDelayedResumeCannotTakeASessionBack(t *testing.T) {
	m := withSession()
	resume := func(conn session.ConnID) state.Verdict {
		return verdict(m, state.Command{Kind: state.Resume, Session: 1, Conn: conn, PreviousOwner: 1})
	}
	if first, delayed := resume(3), resume(2); first != state.Accepted || delayed != state.Overtaken {
		t.Errorf("got verdicts %v and %v", first, delayed)
	}
	for conn, counts := range map[session.ConnID]bool{1: false, 2: false, 3: true} {
		path := fmt.Sprint("/by", conn)
		if verdict(m, requests(1, conn, ephemeral(path))); (m.Tree.Lookup(path) != nil) != counts {
			t.Errorf("a write by connection %d counts: want %v", conn, counts)
		}
	}
}

func TestNoEphemeralIsOrphanedBehindAClose(t *testing.T) {
	m := withSession()
	verdict(m, requests(1, 1, wire.Op{Opcode: wire.OpCloseSession}, ephemeral("/same-command")))
	verdict(m, requests(1, 1, ephemeral("/next-command")))
	if children := m.Tree.Lookup("/").Children(); !slices.Equal(children, []string{"zookeeper"}) {
		t.Errorf("the root has %v", children)
	}
}

func randomOp(t *rapid.T) wire.Op {
	op := wire.Op{
		Opcode: rapid.SampledFrom([]wire.Opcode{
			wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL, wire.OpDelete, wire.OpSetData, wire.OpSetACL, wire.OpCheck,
			wire.OpCheckNotExists, wire.OpCreateIfNotExists, wire.OpRemoveRecursive,
		}).Draw(t, "opcode"),
		Path: rapid.StringMatching(`(/[ab]){1,2}`).Draw(t, "path"), Data: rapid.SampledFrom([][]byte{nil, {}, {1}}).Draw(t, "data"),
		Version: rapid.Int32Range(-1, 0).Draw(t, "version"), Mode: wire.CreateMode(rapid.Int32Range(0, 6).Draw(t, "mode")), TTLMillis: 3, Limit: 2,
	}
	op.ACL = []znode.ACL{{Perms: znode.PermAll - znode.Perms(rapid.Int32Range(0, 2).Draw(t, "denied")), Identity: znode.Anyone}}
	return op
}

func randomCommand(t *rapid.T) []byte {
	id := session.ID(rapid.Int64Range(1, 2).Draw(t, "session"))
	command := state.Command{Session: id, Conn: session.ConnID(id), Term: term, Renewals: rapid.Uint64Range(0, 5).Draw(t, "renewals")}
	switch rapid.IntRange(0, 7).Draw(t, "kind") {
	case 0, 1:
		command.Kind = state.Open
	case 2:
		command.Kind = state.Expire
	case 3:
		command.Kind, command.Path = state.Sweep, randomOp(t).Path
	case 4:
		multi := wire.Request{Op: wire.Op{Opcode: wire.OpMulti}, Ops: rapid.SliceOfN(rapid.Custom(randomOp), 0, 3).Draw(t, "multi")}
		command.Kind, command.Frames = state.Requests, multi.Append(nil)
	default:
		command = requests(id, command.Conn, rapid.SliceOfN(rapid.Custom(randomOp), 0, 5).Draw(t, "ops")...)
	}
	encoded := command.Append(nil)
	if rapid.IntRange(0, 9).Draw(t, "mangle") == 9 {
		encoded[rapid.IntRange(0, len(encoded)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "with")
	}
	return encoded
}

func TestMachineRestoredFromASnapshotNeverDiverges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		original, restored := state.New(), state.New()
		for range 60 {
			command := randomCommand(t)
			if a, b := apply(original, command), apply(restored, command); !slices.Equal(a, b) {
				t.Fatalf("one machine gave %q, and the other %q", a, b)
			}
			if rapid.Bool().Draw(t, "restore") {
				var err error
				if restored, err = state.Restore(bytes.NewReader(snapshot(t, restored)), 0); err != nil {
					t.Fatal(err)
				}
			}
		}
		if !bytes.Equal(snapshot(t, original), snapshot(t, restored)) {
			t.Fatal("the snapshots differ")
		}
	})
}

func TestPartOfASnapshotIsRefused(t *testing.T) {
	whole := snapshot(t, withSession())
	for cut := range whole {
		if _, err := state.Restore(bytes.NewReader(whole[:cut]), 0); err == nil {
			t.Fatalf("the first %d of %d bytes were accepted", cut, len(whole))
		}
	}
}

// FuzzRequest checks that whatever a client sends gets one reply, and leaves a
// state that can be saved and restored.
func FuzzRequest(f *testing.F) {
	multi := wire.Request{Op: wire.Op{Opcode: wire.OpMulti}, Ops: []wire.Op{ephemeral("/a"), {Opcode: wire.OpDelete, Path: "/lock"}}}
	for _, seed := range []wire.Request{multi, {Op: ephemeral("/b")}, {Op: wire.Op{Opcode: wire.OpSetACL, Path: "/", ACL: znode.OpenACL()}}} {
		f.Add(seed.Append(nil)[4:])
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		m, command := withSession(), requests(1, 1)
		command.Frames = append([]byte{0, byte(len(frame) >> 16), byte(len(frame) >> 8), byte(len(frame))}, frame...)
		if outcomes := apply(m, command.Append(nil)); len(outcomes) != 1 {
			t.Fatalf("got the outcomes %q", outcomes)
		}
		saved := snapshot(t, m)
		if restored, err := state.Restore(bytes.NewReader(saved), 0); err != nil || !bytes.Equal(snapshot(t, restored), saved) {
			t.Fatalf("the snapshot does not come back the same: %v", err)
		}
	})
}

// FuzzCommands checks that no log entry makes a machine panic, or part ways with
// one that has been through a snapshot.
func FuzzCommands(f *testing.F) {
	for seed := range 20 {
		f.Add(slices.Concat(rapid.SliceOfN(rapid.Custom(randomCommand), 1, 6).Example(seed)...))
	}
	f.Fuzz(func(t *testing.T, commands []byte) {
		m := withSession()
		apply(m, commands)
		restored, err := state.Restore(bytes.NewReader(snapshot(t, m)), 0)
		if err != nil || restored.Tree.Bytes() != m.Tree.Bytes() {
			t.Fatalf("the snapshot does not come back the same: %v", err)
		}
		if a, b := apply(m, commands), apply(restored, commands); !slices.Equal(a, b) {
			t.Fatalf("one machine gave %q, and the other %q", a, b)
		}
	})
}

// FuzzSnapshot checks that whatever Restore accepts is a state that works.
func FuzzSnapshot(f *testing.F) {
	var commands []byte
	for seed := range 10 {
		m := withSession()
		commands = append(commands, slices.Concat(rapid.SliceOfN(rapid.Custom(randomCommand), 5, 5).Example(seed)...)...)
		apply(m, commands)
		f.Add(snapshot(f, m))
	}
	closing := requests(1, 1, wire.Op{Opcode: wire.OpCloseSession})
	commands = closing.Append(commands)
	f.Fuzz(func(t *testing.T, encoded []byte) {
		m, err := state.Restore(bytes.NewReader(encoded), 0)
		if err != nil {
			return
		}
		apply(m, commands)
		saved := snapshot(t, m)
		if again, err := state.Restore(bytes.NewReader(saved), 0); err != nil || !bytes.Equal(snapshot(t, again), saved) {
			t.Fatalf("the snapshot does not come back the same: %v", err)
		}
	})
}
