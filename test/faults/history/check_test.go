package history_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/server/servertest"
	"github.com/coordd/coordd/test/faults/history"
	"github.com/coordd/coordd/znode"
)

const (
	node, ephemeral = history.Playground + "/node", history.Playground + "/ephemeral"
	timeout         = time.Minute
)

// A sample is a true history, with names for the parts that the tests falsify.
type sample struct {
	*history.History
	writer, watcher, follower *history.Session

	create, set, refused, appended, lastAppended, write, close *history.Op
	watch, sync, synced, readRegister, restore, resume, list   *history.Op
}

func record(t *testing.T) *sample {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	e, err := servertest.Start(servertest.Options{Voters: 1})
	must(err)
	defer func() { must(e.Close()) }()
	h, err := history.Begin(e.Addr(0))
	must(err)
	target := history.Target{Member: 1, Address: e.Addr(0), Disturbances: func() int { return 0 }}
	s := &sample{History: h, writer: h.NewSession(timeout, 0), watcher: h.NewSession(timeout, 0)}
	s.writer.Connect(target)
	s.watcher.Connect(target)
	write := func(parts ...wire.Op) *history.Op { return s.writer.Exchange(s.writer.Transaction(parts...))[0] }
	ask := func(who *history.Session, op wire.Op) *history.Op { return who.Exchange(wire.Request{Op: op})[0] }
	setData := func(path string, version int32) wire.Op {
		return wire.Op{Opcode: wire.OpSetData, Path: path, Data: []byte(s.writer.Unique()), Version: version}
	}

	s.create = write(history.Create(node, "first", wire.ModePersistent), history.Create(ephemeral, "", wire.ModeEphemeral))
	s.watch = ask(s.watcher, wire.Op{Opcode: wire.OpGetData, Path: node, Watch: true})
	s.set = write(setData(node, 0))
	s.refused = write(setData(node, 0))
	s.sync = ask(s.watcher, wire.Op{Opcode: wire.OpSync, Path: "/"})
	s.synced = ask(s.watcher, wire.Op{Opcode: wire.OpGetData, Path: node, Watch: true})
	s.write = ask(s.writer, setData(history.Registers[0], znode.AnyVersion))
	ask(s.watcher, wire.Op{Opcode: wire.OpSync, Path: "/"})
	s.readRegister = ask(s.watcher, wire.Op{Opcode: wire.OpGetData, Path: history.Registers[0]})
	s.watcher.Leave()
	s.follower = h.NewSession(timeout, 0)
	s.follower.Follow()
	s.follower.Connect(target)
	s.follower.Leave()
	write(setData(node, 1))
	s.appended, s.lastAppended = write(), write()
	s.close = ask(s.writer, wire.Op{Opcode: wire.OpCloseSession})
	s.watcher.Connect(target)
	s.restore = s.watcher.Conns[1].Ops[0]
	s.list = ask(s.watcher, wire.Op{Opcode: wire.OpGetChildren2, Path: history.Playground})
	ask(s.watcher, wire.Op{Opcode: wire.OpCloseSession})
	s.follower.Connect(target)
	s.resume = s.follower.Conns[1].Ops[0]
	ask(s.follower, wire.Op{Opcode: wire.OpCloseSession})
	s.follower.Leave()
	s.writer.Leave()
	s.watcher.Leave()

	final, err := history.ReadTree(e.Addr(0))
	must(err)
	h.Final = []history.Tree{final, maps.Clone(final)}
	h.Grants = []history.Grant{
		{Resource: "lock", Token: 5, From: 10, Until: 20},
		{Resource: "lock", Token: 7, From: 30, Until: 40},
		{Resource: "another", Token: 6, From: 15, Until: 35},
	}
	return s
}

func (s *sample) edit(path string, change func(*history.Node)) {
	for _, tree := range s.Final {
		n := tree[path]
		change(&n)
		tree[path] = n
	}
}

// forgetClose makes the writer's session look as if it had expired.
func (s *sample) forgetClose() {
	conn := s.writer.Conns[0]
	conn.Ops = conn.Ops[:len(conn.Ops)-1]
}

func (s *sample) dropWatcher() *history.Conn {
	conn := s.watcher.Conns[0]
	conn.Ending = history.Dropped
	return conn
}

func TestEachRuleCatchesItsFalsehood(t *testing.T) {
	for _, tt := range []struct {
		name    string
		falsify func(*sample)
		want    history.Rule // empty if the change is allowed
	}{
		{"the truth", func(*sample) {}, ""},
		{"a lost write", func(s *sample) { delete(s.Final[0], s.lastAppended.Reply.Path) }, history.NoLostWrite},
		{"an unanswered write that was applied", func(s *sample) { s.set.Reply = nil }, ""},
		{"an unanswered write that was not", func(s *sample) { s.refused.Reply = nil }, ""},
		{"a doubled write", func(s *sample) {
			s.Final[0][history.Journal+"/again"] = s.Final[0][s.appended.Reply.Path]
		}, history.NoDoubledWrite},
		{"a refused write that was applied", func(s *sample) { s.set.Reply.Results = s.refused.Reply.Results }, history.ErrorsNotApplied},
		{"a refusal for the wrong reason", func(s *sample) { s.refused.Reply.Results[1].Code = wire.NoNode }, history.RepliesMatchModel},
		{"a write applied against its condition", func(s *sample) { s.set.Request.Ops[1].Version = 7 }, history.FinalTreeMatchesLog},
		{"a write before one that was answered", func(s *sample) { s.set.Sent = s.list.Answered }, history.WritesInRealTime},
		{"writes out of order", func(s *sample) { *s.appended, *s.lastAppended = *s.lastAppended, *s.appended }, history.SessionOrder},
		{"a write that overtakes a lost one", func(s *sample) {
			s.appended.Reply, s.appended.Request.Data = nil, []byte("never applied")
		}, history.SessionOrder},
		{"a tree that goes backwards", func(s *sample) { s.list.Reply.Zxid = s.watch.Reply.Zxid }, history.SessionOrder},
		{"a reply out of turn", func(s *sample) { s.writer.Conns[0].Ending = history.Garbled }, history.SessionOrder},
		{"old data under a new zxid", func(s *sample) { s.synced.Reply.Result = s.watch.Reply.Result }, history.RepliesMatchModel},
		{"a stale read after sync", func(s *sample) { s.synced.Reply, s.sync.Reply.Zxid = s.watch.Reply, s.watch.Reply.Zxid }, history.FreshAfterSync},
		{"a stale register", func(s *sample) { s.readRegister.Reply.Result = wire.Result{} }, history.Linearizable},
		{"a register set by an unanswered write", func(s *sample) { s.write.Reply = nil }, ""},
		{"a register set twice by one write", func(s *sample) {
			s.edit(history.Registers[0], func(n *history.Node) { n.Stat.Version++ })
		}, history.Linearizable},
		{"a dropped event", func(s *sample) { s.sync.Events = nil }, history.WatchEvents},
		{"a repeated event", func(s *sample) { s.synced.Events = s.sync.Events }, history.WatchEvents},
		{"a late event", func(s *sample) { s.sync.Events, s.readRegister.Events = nil, s.sync.Events }, history.WatchEvents},
		{"an event before its watch", func(s *sample) { s.sync.Events, s.watch.Events = nil, s.sync.Events }, history.WatchEvents},
		{"a stray last event", func(s *sample) { s.watcher.Conns[1].LastEvents = s.sync.Events }, history.WatchEvents},
		{"an event missed while away", func(s *sample) { s.restore.Events = nil }, history.WatchEvents},
		{"an event not replayed", func(s *sample) { s.resume.Events = s.resume.Events[1:] }, history.WatchEvents},
		{"a gap that is admitted", func(s *sample) { s.resume.Events, s.resume.Reply.Gap = nil, true }, ""},
		{"a hang", func(s *sample) { s.watcher.Conns[0].Ending = history.Hung }, history.NoHang},
		{"an ephemeral that stays", func(s *sample) {
			s.edit(ephemeral, func(n *history.Node) { n.Stat.EphemeralOwner = s.writer.ID })
		}, history.EphemeralsEnd},
		{"an ephemeral that goes late", func(s *sample) {
			s.list.Reply.Names = append(s.list.Reply.Names, "ephemeral")
		}, history.RepliesMatchModel},
		{"a close that leaves the ephemerals for later", func(s *sample) { s.close.Reply.Zxid-- }, history.EphemeralsEnd},
		{"an early expiry", (*sample).forgetClose, history.LeaseHolds},
		{"a timely expiry", func(s *sample) { s.forgetClose(); s.writer.Timeout = time.Nanosecond }, ""},
		{"a client dropped for nothing", func(s *sample) { s.dropWatcher() }, history.ConnectionsSurvive},
		{"a client dropped by a fault", func(s *sample) { s.dropWatcher().Disturbed = true }, ""},
		{"a client dropped after an outage", func(s *sample) { s.dropWatcher().Closed += timeout / 3 }, ""},
		{"two holders", func(s *sample) { s.Grants[0].Until = 31 }, history.OneLiveGrant},
		{"a token that does not rise", func(s *sample) { s.Grants[1].Token = 5 }, history.RisingTokens},
		{"a write under an old token", func(s *sample) {
			s.edit(history.Fenced+"/lock-1", func(n *history.Node) { n.Data = "7" })
			s.edit(history.Fenced+"/lock-2", func(n *history.Node) { n.Data = "5" })
		}, history.RisingTokens},
		{"members that differ", func(s *sample) { delete(s.Final[1], node) }, history.MembersAgree},
		{"a change that nobody asked for", func(s *sample) {
			s.edit(node, func(n *history.Node) { n.Data = "other" })
		}, history.FinalTreeMatchesLog},
	} {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			s := record(t)
			tt.falsify(s)
			got := s.Check()
			if caught := slices.ContainsFunc(got, func(v history.Violation) bool { return v.Rule == tt.want }); !caught && (tt.want != "" || len(got) > 0) {
				t.Errorf("got %v, want %q", got, tt.want)
			}
		})
	}
}
