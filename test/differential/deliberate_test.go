//go:build external

package differential

import (
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/znode"
)

// notAsked marks a probe that can stop ZooKeeper, or whose outcome there
// depends on timing.
const notAsked = "not asked"

// deliberate holds the differences of docs/compatibility.md that one session
// can show. The other tests avoid them, so each is pinned here on both sides.
var deliberate = []struct {
	name              string
	zookeeper, coordd any
	probe             func(p probe) any
}{
	{"null path", wire.MarshallingError, wire.OK, func(p probe) any {
		frame := contents(request(wire.OpGetData, ""))
		binary.BigEndian.PutUint32(frame[headerBytes:], math.MaxUint32)
		return p.callFrame(frame).Code
	}},
	{"children come sorted", false, true, func(p probe) any {
		for _, path := range []string{"/sorted", "/sorted/a", "/sorted/p", "/sorted/b"} {
			p.call(create(path, wire.ModePersistent))
		}
		return slices.IsSorted(p.call(request(wire.OpGetChildren, "/sorted")).Names)
	}},
	{"ephemerals come sorted", false, true, func(p probe) any {
		for range 20 {
			p.call(create("/ephemeral", wire.ModeEphemeralSequential))
		}
		return slices.IsSorted(p.call(request(wire.OpGetEphemerals, "/")).Names)
	}},
	{"the empty path has the root's descendants", false, true, func(p probe) any {
		return p.call(request(wire.OpGetAllChildrenNumber, "")).Count == p.call(request(wire.OpGetAllChildrenNumber, "/")).Count
	}},
	{"consecutive session ids", true, false, func(p probe) any {
		return newProbe(p.t, p.addr).Handshake.Session == p.Handshake.Session+1
	}},
	{"a connection survives a wrong password for its session", false, true, func(p probe) any {
		guess := wire.ConnectRequest{Handshake: p.Handshake}
		guess.Password = make([]byte, wire.PasswordBytes)
		refused, err := wiretest.Dial(p.addr, guess)
		p.must(err)
		defer refused.Close()
		_, err = p.Call(request(wire.OpPing, ""))
		return err == nil
	}},
	{"auth behind writes", notAsked, wire.OK, func(p probe) any {
		writes := slices.Repeat([]wire.Request{request(wire.OpSetData, "/")}, 50)
		return p.call(append(writes, auth(znode.SchemeDigest, "ann:1"))...).Code
	}},
	{"a write behind a close is answered", notAsked, false, func(p probe) any {
		p.must(p.Send(request(wire.OpCloseSession, ""), request(wire.OpSetData, "/")))
		p.receive()
		_, err := p.Receive()
		return !isClosed(err)
	}},
	{"truncated write", notAsked, wire.MarshallingError, func(p probe) any {
		frame := contents(create("/truncated", wire.ModePersistent))
		return p.callFrame(frame[:len(frame)-1]).Code
	}},
	{"truncated auth is answered", false, true, func(p probe) any {
		p.must(p.SendFrame(contents(auth(znode.SchemeDigest, "ann:1"))[:headerBytes]))
		reply, _ := p.Receive() // Hanging up leaves the code zero.
		return reply.Code == wire.AuthFailed
	}},
	{"deleteContainer from a client", notAsked, wire.Unimplemented, func(p probe) any {
		const deleteContainer wire.Opcode = 20
		return p.call(request(deleteContainer, "")).Code
	}},
	{"createTTL with a plain mode and no time", notAsked, wire.BadArguments, func(p probe) any {
		r := create("/untimed", wire.ModePersistent)
		r.Opcode, r.TTLMillis = wire.OpCreateTTL, -1
		return p.call(r).Code
	}},
	{"child of a container with an ephemeral mode, in one multi", wire.NoChildrenForEphemerals, wire.OK, func(p probe) any {
		parent, r := create("/mixed", wire.ModeEphemeral), request(wire.OpMulti, "")
		parent.Opcode = wire.OpCreateContainer
		r.Ops = []wire.Op{parent.Op, create("/mixed/child", wire.ModePersistent).Op}
		return p.call(r).Results[1].Code
	}},
	{"multi of reads", notAsked, wire.MarshallingError, func(p probe) any {
		r := request(wire.OpMulti, "")
		r.Ops = []wire.Op{{Opcode: wire.OpGetData, Path: "/"}}
		return p.call(r).Code
	}},
	{"TTL node without extendedTypesEnabled", wire.Unimplemented, wire.OK, func(p probe) any {
		r := create("/ttl", wire.ModeTTL)
		r.TTLMillis = znode.MaxTTLMillis
		return p.call(r).Code
	}},
	{"TTL node goes well within a sweep", notAsked, true, func(p probe) any {
		r, began := create("/brief", wire.ModeTTL), time.Now()
		r.TTLMillis = 1
		created := p.call(r).Code == wire.OK
		ensemble.Eventually(p.t, "the node goes", func() bool { return p.call(request(wire.OpExists, r.Path)).Code == wire.NoNode })
		return created && time.Since(began) < 20*time.Second
	}},
	{"ACL of 1025 entries", wire.OK, wire.InvalidACL, func(p probe) any {
		var identities []znode.Identity
		for i := range 1025 {
			identities = append(identities, znode.Digest(fmt.Sprint(i)))
		}
		return p.createFor(identities...)
	}},
	{"ip with a leading zero", wire.OK, wire.InvalidACL, func(p probe) any {
		return p.createFor(znode.Identity{Scheme: znode.SchemeIP, ID: "127.0.0.01"})
	}},
	{"ip with a sign", wire.OK, wire.InvalidACL, func(p probe) any {
		return p.createFor(znode.Identity{Scheme: znode.SchemeIP, ID: "127.0.0.1/+8"})
	}},
	{"ip of version 6", wire.InvalidACL, wire.OK, func(p probe) any {
		return p.createFor(znode.Identity{Scheme: znode.SchemeIP, ID: "2001:db8::/32"})
	}},
	{"echo of invalid UTF-8", "/\ufffd", "/\xff", func(p probe) any { return p.call(request(wire.OpSync, "/\xff")).Path }},
	{"echo of an emoji", "/\xed\xa0\xbd\xed\xb8\x80", "/😀", func(p probe) any { return p.call(request(wire.OpSync, "/😀")).Path }},
	{"user name of 257 bytes", wire.OK, wire.AuthFailed, func(p probe) any {
		return p.call(auth(znode.SchemeDigest, strings.Repeat("u", 257)+":1")).Code
	}},
	{"multiRead of 68 MB", wire.OK, wire.MarshallingError, func(p probe) any {
		large, r := create("/large", wire.ModePersistent), request(wire.OpMultiRead, "")
		large.Data = make([]byte, 1_000_000)
		r.Ops = slices.Repeat([]wire.Op{{Opcode: wire.OpGetData, Path: "/large"}}, 68)
		return p.call(large, r).Code
	}},
	{"quota usage after it is overwritten", "", "count=1,bytes=0", func(p probe) any {
		const stats = "/zookeeper/quota/limited/zookeeper_stats"
		for _, path := range []string{"/limited", "/zookeeper/quota/limited", "/zookeeper/quota/limited/zookeeper_limits", stats} {
			p.call(create(path, wire.ModePersistent))
		}
		return string(p.call(request(wire.OpSetData, stats), request(wire.OpGetData, stats)).Data)
	}},
	{"setWatches tells that an unreadable node has not changed", true, false, func(p probe) any {
		closed, restore := create("/closed", wire.ModePersistent), request(wire.OpSetWatches, "")
		closed.ACL[0].Perms = znode.PermCreate
		restore.Watches = wire.Watches{Since: p.call(closed).Zxid, Data: []string{closed.Path}}
		p.call(restore)
		return len(p.Events) == 0
	}},
	{"srvr has go-zookeeper's form of date", false, true, func(p probe) any {
		reply, err := ensemble.FourLetterWord(p.addr, "srvr")
		p.must(err)
		return regexp.MustCompile(`built on \d\d/\d\d/\d{4} \d\d:\d\d \w+\n`).MatchString(reply)
	}},
	{"dump names a node that the asker may not read", true, false, func(p probe) any {
		r := create("/unreadable", wire.ModeEphemeral)
		r.ACL[0].Perms = znode.PermCreate
		p.call(r)
		reply, err := ensemble.FourLetterWord(p.addr, "dump")
		p.must(err)
		return strings.Contains(reply, r.Path)
	}},

	// Neither side has these turned on, and clients must find that out alike.
	{"sasl", wire.OK, wire.OK, func(p probe) any {
		reply := p.call(wire.Request{Op: wire.Op{Opcode: wire.OpSASL, Data: []byte{}}})
		if reply.Data != nil {
			return "a token"
		}
		return reply.Code
	}},
	{"reconfig", wire.ReconfigDisabled, wire.ReconfigDisabled, func(p probe) any {
		return p.call(request(wire.OpReconfig, "")).Code
	}},
}

func TestDeliberateDifferences(t *testing.T) {
	check := func(t *testing.T, addr, name string, ask func(probe) any, want any) {
		t.Run(name, func(t *testing.T) {
			if got := ask(newProbe(t, addr)); got != want {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
	t.Run("ZooKeeper", func(t *testing.T) {
		addr := ensemble.ZooKeeper(t, 1).Leader().Addr
		for _, d := range deliberate {
			if d.zookeeper != notAsked {
				check(t, addr, d.name, d.probe, d.zookeeper)
			}
		}
	})
	t.Run("coordd", func(t *testing.T) {
		addr := ensemble.Coordd(t, members).Followers()[0].Addr
		for _, d := range deliberate {
			check(t, addr, d.name, d.probe, d.coordd)
		}
	})
}

// A probe is a session that fails the test if its connection does.
type probe struct {
	*wiretest.Conn
	t    *testing.T
	addr string
}

func newProbe(t *testing.T, addr string) probe {
	t.Helper()
	conn, err := wiretest.Open(addr, time.Minute)
	p := probe{conn, t, addr}
	p.must(err)
	t.Cleanup(func() { conn.Close() })
	return p
}

func (p probe) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatalf("%s: %v", p.addr, err)
	}
}

func (p probe) receive() wire.Reply {
	p.t.Helper()
	reply, err := p.Receive()
	p.must(err)
	return reply
}

// call pipelines requests and returns the last reply.
func (p probe) call(requests ...wire.Request) (last wire.Reply) {
	p.t.Helper()
	p.must(p.Send(requests...))
	for range requests {
		last = p.receive()
	}
	return last
}

func (p probe) callFrame(frame []byte) wire.Reply {
	p.t.Helper()
	p.must(p.SendFrame(frame))
	return p.receive()
}

// createFor creates a node that the given identities can read.
func (p probe) createFor(identities ...znode.Identity) wire.Code {
	p.t.Helper()
	r := create("/guarded", wire.ModeSequential)
	r.ACL = nil
	for _, identity := range identities {
		r.ACL = append(r.ACL, znode.ACL{Perms: znode.PermRead, Identity: identity})
	}
	return p.call(r).Code
}
