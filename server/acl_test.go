package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/znode"
)

// The owner keeps /vault to itself, and below it a name and data that say
// "secret". /shared is open to all, but has a closed branch.
func furnish(owner client) {
	own := grant(znode.SchemeAuth, "")
	owner.do(auth("owner:pw"))
	owner.do(multi(wire.OpMulti,
		create("/vault", wire.ModePersistent, own), set("/vault", []byte("secret data")),
		create("/vault/secret-name", wire.ModeEphemeral, own), create("/vault/known", wire.ModePersistent, own),
		create("/shared", wire.ModePersistent), create("/shared/branch", wire.ModePersistent, own),
		create("/shared/branch/secret-leaf", wire.ModeEphemeral),
	))
	owner.setQuota("/vault", "count=100")
	owner.do(watching(wire.OpGetData, "/vault/secret-name"))
	owner.do(watching(wire.OpGetData, "/shared/branch/secret-leaf"))
	owner.do(op(wire.OpAddWatch, "/vault/secret-to-come"))
}

// picture is all that the owner can see of its nodes.
func picture(owner client, paths ...string) (text string) {
	for _, path := range paths {
		text += fmt.Sprintln(owner.do(op(wire.OpGetData, path)).Result, owner.do(op(wire.OpGetACL, path)).ACL)
		for _, name := range owner.do(op(wire.OpGetChildren, path)).Names {
			text += picture(owner, path+"/"+name)
		}
	}
	return text
}

type probe struct {
	request wire.Request
	// want is the reply's code, or that of its first part.
	want wire.Code
}

func probes() []probe {
	ttl, open := as(wire.OpCreateTTL, create("/vault/new", wire.ModeTTL)), as(wire.OpSetACL, create("/vault", wire.ModePersistent))
	ttl.TTLMillis = 1000
	everything := wire.Watches{Data: []string{"/vault"}, Children: []string{"/vault"}, Persistent: []string{"/vault"}, Recursive: []string{"/"}}
	recursive, check := op(wire.OpAddWatch, "/"), op(wire.OpCheckWatches, "/vault/secret-name")
	recursive.WatchKind, check.WatchKind = wire.AddRecursive, wire.WatchAny
	all := []probe{
		{open, wire.NoAuth},
		{op(wire.OpGetACL, "/vault"), wire.NoAuth},
		{op(wire.OpGetAllChildrenNumber, "/vault"), wire.NoAuth},
		{watching(wire.OpListPage, "/vault"), wire.NoAuth},
		{op(wire.OpGetData, "/zookeeper/quota/vault/zookeeper_stats"), wire.NoAuth},
		{set(znode.ConfigPath, nil), wire.NoAuth},
		{op(wire.OpCheck, "/vault"), wire.Unimplemented},
		{multi(wire.OpMulti, op(wire.OpCheck, "/vault")), wire.NoAuth},
		{op(wire.OpReconfig, ""), wire.ReconfigDisabled},
		{op(wire.OpAddWatch, "/vault"), wire.OK},
		{recursive, wire.OK},
		{check, wire.NoWatcher},
		{as(wire.OpRemoveWatches, check), wire.NoWatcher},
		{resumeWatches(0, 0, "/vault"), wire.OK},
		{resumeWatches(0, 0, "/"), wire.OK},
		{wire.Request{Op: wire.Op{Opcode: wire.OpSetWatches}, Watches: everything}, wire.OK},
		{wire.Request{Op: wire.Op{Opcode: wire.OpSetWatches2}, Watches: everything}, wire.OK},
		{op(wire.OpGetEphemerals, "/"), wire.OK},
		{op(wire.OpSync, "/vault"), wire.OK},
		{auth("owner:guess"), wire.OK},
		{op(wire.OpSASL, ""), wire.OK}, {op(wire.OpWhoAmI, ""), wire.OK}, {ping, wire.OK}, {op(wire.OpCloseSession, ""), wire.OK},
	}
	for _, opcode := range []wire.Opcode{wire.OpExists, wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2, wire.OpFilteredList} {
		read := watching(opcode, "/vault")
		all = append(all, probe{read, wire.NoAuth}, probe{multi(wire.OpMultiRead, read), wire.NoAuth})
	}
	newNode := create("/vault/new", wire.ModePersistent)
	for _, write := range []wire.Request{
		newNode, as(wire.OpCreate, newNode), as(wire.OpCreateContainer, newNode), ttl,
		as(wire.OpCreateIfNotExists, create("/vault/known", wire.ModePersistent)),
		set("/vault", nil), op(wire.OpDelete, "/vault/known"), op(wire.OpCheckNotExists, "/vault"),
		removeRecursive("/vault", 100), removeRecursive("/vault", 1), removeRecursive("/vault/known", 1), removeRecursive("/shared", 100),
	} {
		all = append(all, probe{write, wire.NoAuth}, probe{multi(wire.OpMulti, write), wire.NoAuth})
	}
	return all
}

func TestNothingRevealsOrChangesWhatTheACLsDeny(t *testing.T) {
	s := startAlone(t, server.Config{FourLetterWords: []string{"*"}, Admin: server.Admin{Address: "127.0.0.1:0"}})
	owner := openAt(t, s)
	furnish(owner)

	tried := map[wire.Opcode]bool{}
	for _, p := range probes() {
		before, stranger := picture(owner, "/vault", "/shared"), openAt(t, s)
		stranger.do(auth("owner:wrong"))
		reply := stranger.try(p.request)
		result := append(reply.Results, reply.Result)[0]
		if tried[p.request.Opcode] = true; result.Code != p.want || len(result.Data)+len(result.Names)+len(result.ACL) > 0 || result.Stat != (znode.Stat{}) {
			t.Errorf("%+v got %+v, want only the code %v", p.request, reply, p.want)
		}
		if after := picture(owner, "/vault", "/shared"); after != before {
			t.Errorf("%+v changed\n%sinto\n%s", p.request, before, after)
		}
		own := grant(znode.SchemeAuth, "")
		owner.do(multi(wire.OpMulti, set("/vault", []byte("secret data")), create("/vault/brief", wire.ModePersistent, own), op(wire.OpDelete, "/vault/brief")))
		// Catching up from the beginning and from now must look the same.
		if opcode := p.request.Opcode; opcode == wire.OpSetWatches || opcode == wire.OpSetWatches2 {
			fromBeginning := stranger.Events
			p.request.Watches.Since = stranger.do(ping).Zxid
			if stranger.Events = stranger.Events[len(fromBeginning):]; len(stranger.Events) > 0 {
				t.Errorf("%+v brought %+v", p.request, stranger.Events)
			}
			if stranger.do(p.request); !slices.Equal(stranger.Events, fromBeginning) {
				t.Errorf("catching up gave %v and then %v", fromBeginning, stranger.Events)
			}
			stranger.Events = nil
		}
		_, _ = stranger.Call(op(wire.OpSync, "/")) // It collects the events, if the connection is still open.
		for _, e := range stranger.Events {
			if strings.HasPrefix(e.Path, "/vault") {
				t.Errorf("%+v brought %+v", p.request, e)
			}
		}
	}
	for opcode := wire.OpCloseSession; opcode < 1000; opcode++ {
		if isKnown(opcode) && !tried[opcode] {
			t.Errorf("opcode %d has no probe", opcode)
		}
	}

	var monitoring string
	for word := range strings.FieldsSeq("conf cons crst dirs dump envi gtmk hash isro mntr ruok srst srvr stat stmk wchc wchp wchs") {
		monitoring += exchange(t, s.Addr().String(), []byte(word))
	}
	for _, path := range adminCommands(t, s) {
		_, body := get(t, s, path)
		monitoring += body
	}
	if strings.Contains(monitoring, "secret") || strings.Contains(monitoring, "owner") || !strings.Contains(monitoring, "\t/\n") {
		t.Errorf("monitoring must show the strangers' watches on the root, and nothing of the owner's:\n%s", monitoring)
	}
}
