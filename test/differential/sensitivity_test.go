//go:build external

package differential

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

func TestRunFindsAServerThatSkipsACLs(t *testing.T) {
	if _, _, err := run(newPair(t, timeless, "skipACL=yes"), 1, defaultSteps); !errors.Is(err, errDifferent) {
		t.Errorf("run returned %v, want a difference", err)
	}
}

func TestCoverageRejectsARunOfFailures(t *testing.T) {
	met, failure := coverage{}, wire.Reply{Result: wire.Result{Opcode: wire.OpGetData, Code: wire.NoNode}}
	met.add(alone(request(wire.OpGetData, "/a")), []observation{{Reply: &failure}})
	missing := met.missing()
	if slices.Contains(missing, replyKey(wire.OpGetData, wire.NoNode)) || !slices.Contains(missing, replyKey(wire.OpGetData, wire.OK)) {
		t.Errorf("after one failed getData, missing = %q", missing)
	}
}

// A sample is a made-up history of one server, for a test to doctor.
type sample struct {
	opened, resumed wire.Handshake
	first, second   wire.Event
	reply           wire.Reply
	eventsLate      bool

	base znode.Zxid
	now  int64
}

func newSample(base znode.Zxid, now int64, id session.ID, password string) *sample {
	stat := znode.Stat{Czxid: base + 2, Mzxid: base + 3, Pzxid: base + 2, Ctime: now, Mtime: now + 1, EphemeralOwner: id}
	handshake := wire.Handshake{TimeoutMillis: 4000, Session: id, Password: []byte(password)}
	return &sample{
		base: base, now: now, opened: handshake, resumed: handshake,
		first:  wire.Event{Zxid: base + 2, Type: znode.Created, Path: "/b"},
		second: wire.Event{Zxid: base + 2, Type: znode.ChildrenChanged, Path: "/"},
		reply: wire.Reply{
			Zxid: base + 3,
			Result: wire.Result{Stat: stat, Names: []string{"a", "b"}, ACL: []znode.ACL{
				{Perms: znode.PermRead, Identity: znode.Digest("ann:1")},
				{Perms: znode.PermWrite, Identity: znode.Digest("bob:1")},
			}},
			Results:    []wire.Result{{Stat: stat}},
			Identities: []znode.Identity{{Scheme: znode.SchemeDigest, ID: "ann"}},
		},
	}
}

func (s *sample) translated() ([]observation, error) {
	opening := []observation{{Handshake: &s.opened}, {Reply: &wire.Reply{Zxid: s.base + 1}}}
	seen := []observation{{Handshake: &s.resumed}, {Event: &s.first}, {Event: &s.second}, {Reply: &s.reply}}
	if s.eventsLate {
		seen[2], seen[3] = seen[3], seen[2]
	}
	var names translator
	began, ended := time.UnixMilli(s.now), time.UnixMilli(s.now+10)
	return seen, errors.Join(names.translate(record{began, began, opening}), names.translate(record{began, ended, seen}))
}

// The translator erases differences by design, so it is where a real one
// could get lost.
func TestTranslationKeepsDifferences(t *testing.T) {
	want, err := newSample(0, 1000, 7, "one password").translated()
	if err != nil {
		t.Fatal(err)
	}
	passes := func(doctor func(*sample)) bool {
		s := newSample(1<<32, 5000, -9, "another word")
		doctor(s)
		got, err := s.translated()
		return err == nil && same(want, got)
	}
	if !passes(func(s *sample) { slices.Reverse(s.reply.Names) }) {
		t.Fatal("a server that only makes other free choices does not pass")
	}
	for name, doctor := range map[string]func(*sample){
		"timeout":               func(s *sample) { s.resumed.TimeoutMillis++ },
		"session id":            func(s *sample) { s.resumed.Session++ },
		"password":              func(s *sample) { s.resumed.Password = []byte("another WORD") },
		"reply zxid":            func(s *sample) { s.reply.Zxid++ },
		"code":                  func(s *sample) { s.reply.Code = wire.NoNode },
		"empty for null data":   func(s *sample) { s.reply.Data = []byte{} },
		"repeated child":        func(s *sample) { s.reply.Names = append(s.reply.Names, "b") },
		"order of ACL":          func(s *sample) { slices.Reverse(s.reply.ACL) },
		"identity":              func(s *sample) { s.reply.Identities[0].ID = "bob" },
		"czxid":                 func(s *sample) { s.reply.Stat.Czxid-- },
		"mzxid":                 func(s *sample) { s.reply.Stat.Mzxid-- },
		"pzxid":                 func(s *sample) { s.reply.Stat.Pzxid-- },
		"cversion":              func(s *sample) { s.reply.Stat.Cversion++ },
		"owner":                 func(s *sample) { s.reply.Stat.EphemeralOwner++ },
		"no owner":              func(s *sample) { s.reply.Stat.EphemeralOwner = 0 },
		"two times for a zxid":  func(s *sample) { s.reply.Stat.Ctime++ },
		"time outside the step": func(s *sample) { s.reply.Stat.Mtime, s.reply.Results[0].Stat.Mtime = s.now+11, s.now+11 },
		"no time":               func(s *sample) { s.reply.Stat.Mtime, s.reply.Results[0].Stat.Mtime = 0, 0 },
		"part of a multi":       func(s *sample) { s.reply.Results[0].Stat.Version++ },
		"event zxid":            func(s *sample) { s.first.Zxid = wire.NoZxid },
		"event type":            func(s *sample) { s.first.Type = znode.DataChanged },
		"order of events":       func(s *sample) { s.first, s.second = s.second, s.first },
		"event after the reply": func(s *sample) { s.eventsLate = true },
	} {
		if passes(doctor) {
			t.Errorf("a doctored reply passes: %s", name)
		}
	}
}
