package server_test

import (
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/znode"
)

func (c client) listing() string {
	c.t.Helper()
	c.sees("/")
	return string(c.do(op(wire.OpGetData, znode.ConfigPath)).Data)
}

func TestEachMemberSpeaksForItsOwnLineOfTheConfigNode(t *testing.T) {
	clientAddress := ""
	e := start(t, 3, func(cfg *server.Config) {
		cfg.Members[1].ClientAddress, cfg.Members[1].ElectionPort = clientAddress, 3888
		cfg.Members[2].ClientAddress = clientAddress
	})
	c := e.open(0, long)
	const address = `127\.0\.0\.1:\d+`
	first := c.do(watching(wire.OpGetData, znode.ConfigPath)).Data
	if !regexp.MustCompile(`^server.0=` + address + `:0:participant\nserver.1=` + address + `:3888:participant\nserver.2=.*\nversion=1$`).Match(first) {
		t.Errorf("the node holds %q", first)
	}

	clientAddress = "zk:2181"
	must(t, e.Restart(2))
	eventually(t, "the new line", func() bool { return c.listing() != string(first) })
	c.wantEvents(event{znode.DataChanged, znode.ConfigPath})
	changed := c.do(op(wire.OpGetData, znode.ConfigPath))
	if text := string(changed.Data); strings.Count(text, ";") != 1 || !strings.HasSuffix(text, ";zk:2181\nversion="+changed.Stat.Mzxid.String()[2:]) {
		t.Errorf("at %v the node holds %q", changed.Stat.Mzxid, text)
	}
}

func reconfig(joining, leaving, members string) wire.Request {
	request := op(wire.OpReconfig, "")
	request.Reconfig = wire.Reconfig{Joining: joining, Leaving: leaving, NewMembers: members, FromVersion: wire.AnyConfigVersion}
	return request
}

func withReconfig(cfg *server.Config) {
	cfg.Reconfig, cfg.SuperDigest = true, znode.Digest("root:pw").ID
}

func TestReconfigReplacesAMember(t *testing.T) {
	t.Parallel()
	var members []server.Member
	var audit transcript
	e := start(t, 3, withReconfig, func(cfg *server.Config) {
		// The ensemble's own dialer would not know the newcomer.
		members, cfg.DialPeer, cfg.Audit = cfg.Members, nil, audit.logger()
	})
	c, watcher := e.open(0, long), e.open(1, long)
	c.want(wire.NoAuth, reconfig("", "2", ""))
	c.do(auth("root:pw"))
	watcher.do(op(wire.OpAddWatch, znode.ConfigPath))

	peers, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	fourth := server.Member{ID: 3, Address: peers.Addr().String(), ElectionPort: 1, ClientAddress: "0.0.0.0:2181"}
	s, err := server.Start(server.Config{
		Address: "127.0.0.1:0", DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler),
		ID: 3, Members: append(slices.Clone(members), fourth), PeerListener: peers,
	})
	must(t, err)
	defer func() { must(t, s.Close()) }()
	line := fmt.Sprintf("server.3=%s:1;2181", fourth.Address)

	stale := reconfig(line, "", "")
	stale.Reconfig.FromVersion = 0
	c.want(wire.BadVersion, stale)
	for _, bad := range []wire.Request{reconfig(line, "2", ""), reconfig("", "", line), reconfig("server.3=x", "", ""), reconfig("", "two", "")} {
		c.want(wire.BadArguments, bad)
	}
	c.do(reconfig("", "9", ""))
	watcher.wantEvents()

	must(t, c.Send(create("/before", wire.ModePersistent), reconfig(line, "", ""), create("/after", wire.ModePersistent)))
	before, added, after := c.next(), c.next(), c.next()
	if !strings.Contains(string(added.Data), "\nserver.3="+fourth.Address+":1:participant;0.0.0.0:2181\nversion=") ||
		before.Zxid >= added.Stat.Mzxid || added.Stat.Mzxid >= after.Zxid {
		t.Fatalf("got %+v, %+v with %q, and %+v", before, added, added.Data, after)
	}
	audit.await(t, "user=digest:root ip=127.0.0.1 operation=reconfig joining=\""+line+`" leaving="" members="" result=success`)

	must(t, e.Stop(2))
	eventually(t, "the member to be missed", func() bool {
		return !slices.ContainsFunc([]string{e.Addr(0), e.Addr(1), s.Addr().String()}, func(addr string) bool {
			return strings.Contains(exchange(t, addr, []byte("mntr")), "zk_synced_followers\t3")
		})
	})
	c.want(wire.NoQuorum, reconfig("server.4="+members[2].Address, "", ""))
	remaining := regexp.MustCompile(`server\.2=.*\n`).ReplaceAllString(c.listing(), "")
	if text := string(c.do(reconfig("", "", remaining)).Data); strings.Contains(text, "server.2") || strings.Count(text, "server.") != 3 {
		t.Errorf("the node holds %q", text)
	}
	if watcher.sees("/"); len(watcher.Events) < 2 {
		t.Errorf("the watcher got %v", watcher.Events)
	}

	// Only the newcomer's vote makes a majority now. Member 0 still has the old configuration.
	must(t, e.Stop(1))
	must(t, e.Restart(0))
	c = e.open(0, long)
	if c.do(set("/after", nil)); !strings.Contains(c.listing(), "server.3") || strings.Contains(c.listing(), "server.2") {
		t.Errorf("after a restart the node holds %q", c.listing())
	}
}

func TestLoneServerTakesNoReconfig(t *testing.T) {
	c := start(t, 1, withReconfig).open(0, long)
	c.do(auth("root:pw"))
	if c.want(wire.Unimplemented, reconfig("", "2", "")); c.listing() != "" {
		t.Errorf("the node holds %q", c.listing())
	}
}
