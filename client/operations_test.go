package client_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/wire"
	. "github.com/coordd/coordd/test/rig"
	"github.com/coordd/coordd/znode"
)

func everyOperation(r *Rig) {
	c, ctx := r.Client(), r.Ctx
	created := Must(c.Create(ctx, "/a", []byte("one")))(r)
	Equal(r, Must(c.Get(ctx, "/a"))(r), client.Node{Path: "/a", Data: []byte("one"), Stat: created.Stat})
	set := Must(c.Set(ctx, "/a", []byte{}, 0))(r)
	Equal(r, set.Version, 1)
	Equal(r, Must(c.Stat(ctx, "/a"))(r), set)
	Equal(r, Must(c.Get(ctx, "/a"))(r).Data, []byte{})

	for _, name := range []string{"z", "b", "m/deep/er"} {
		r.OK(Err(c.CreateWithParents(ctx, "/a/"+name, nil)))
	}
	Equal(r, Must(c.Children(ctx, "/a"))(r), []string{"b", "m", "z"})
	Equal(r, Must(c.Get(ctx, "/a/z"))(r).Data, nil)
	Equal(r, Must(c.CountDescendants(ctx, "/a"))(r), 5)
	Equal(r, Must(c.GetMany(ctx, []string{"/a/b", "/absent"}))(r), map[string]client.Node{"/a/b": Must(c.Get(ctx, "/a/b"))(r)})

	readOnly := []client.ACL{{Perms: znode.PermRead, Identity: znode.Anyone}}
	Equal(r, Must(c.SetACL(ctx, "/a/b", readOnly, 0))(r).Aversion, 1)
	Equal(r, Must(c.ACL(ctx, "/a/b"))(r).Entries, readOnly)
	Equal(r, Must(c.WhoAmI(ctx))(r), []client.Identity{{Scheme: "ip", ID: "127.0.0.1"}})

	r.OK(c.Delete(ctx, "/a/z", 0))
	r.OK(c.Sync(ctx))
	Equal(r, Must(c.Exists(ctx, "/a/z"))(r), false)
	Equal(r, Must(c.Exists(ctx, "/a/b"))(r), true)
}

func errorsNameThePath(r *Rig) {
	c, ctx := r.Client(), r.Ctx
	r.OK(Err(c.CreateWithParents(ctx, "/a/e", nil, client.Ephemeral)))
	r.OK(Err(c.Create(ctx, "/secret", nil, client.ProtectedBy(client.ACL{Perms: znode.PermAll, Identity: znode.Digest("a:b")}))))
	for _, test := range []struct {
		err, want error
		path      string
	}{
		{Err(c.Get(ctx, "/b")), client.ErrNoNode, "/b"},
		{Err(c.Create(ctx, "/a", nil)), client.ErrNodeExists, "/a"},
		{Err(c.Set(ctx, "/a", nil, 7)), client.ErrBadVersion, "/a"},
		{c.Delete(ctx, "/a", client.AnyVersion), client.ErrNotEmpty, "/a"},
		{Err(c.Create(ctx, "/a/e/c", nil)), client.ErrNoChildrenForEphemerals, "/a/e/c"},
		{Err(c.Create(ctx, "/c", nil, client.ProtectedBy())), client.ErrInvalidACL, "/c"},
		{Err(c.Children(ctx, "/secret")), client.ErrNoAuth, "/secret"},
		{Err(c.GetMany(ctx, []string{"/a", "/secret"})), client.ErrNoAuth, "/secret"},
	} {
		r.Is(test.err, test.want)
		named, _ := errors.AsType[*client.Error](test.err)
		if named.Path != test.path || !strings.Contains(test.err.Error(), test.path) || errors.Is(test.err, client.ErrOutcomeUnknown) {
			r.Errorf("%v: want a plain refusal that names %s", test.err, test.path)
		}
	}
}

func badInputIsRefusedBeforeSending(r *Rig) {
	c, link := r.Connect()
	for _, path := range []string{"", "a", "/a/", "/a//b", "/a/../b", "/a\x1b[2J"} {
		err := Err(c.Create(r.Ctx, path, nil))
		r.Is(err, client.ErrBadArguments)
		Equal(r, strings.Contains(err.Error(), strconv.Quote(path)), true)
		r.Is(Err(c.Watch(r.Ctx, path)), client.ErrBadArguments)
	}
	r.Is(Err(c.Create(r.Ctx, "/a", nil, client.Ephemeral, client.Container)), client.ErrBadArguments)
	r.Is(Err(c.Create(r.Ctx, "/a", nil, client.TTL(0))), client.ErrBadArguments)
	r.Is(Err(c.Create(r.Ctx, "/a", make([]byte, client.DefaultMaxRequestBytes))), client.ErrTooLarge)
	Equal(r, len(link.Requests(wire.OpCreate2)), 0)

	large := make([]byte, client.DefaultMaxRequestBytes-200)
	r.OK(Err(c.Create(r.Ctx, "/a", large)))
	Equal(r, len(Must(c.Get(r.Ctx, "/a"))(r).Data), len(large))
}

func kindsOfNode(r *Rig) {
	c, ctx := r.Client(), r.Ctx
	Equal(r, Must(c.Create(ctx, "/", nil, client.Sequential))(r).Path, "/0000000000")
	ephemeral := Must(c.Create(ctx, "/e-", nil, client.Ephemeral, client.Sequential))(r)
	Equal(r, ephemeral.Path, "/e-0000000001")
	Equal(r, ephemeral.EphemeralOwner, c.SessionID())
	Equal(r, Must(c.Ephemerals(ctx, "/"))(r), []string{ephemeral.Path})
	Equal(r, len(Must(c.Ephemerals(ctx, "/f"))(r)), 0)
	Equal(r, Must(c.Create(ctx, "/t-", nil, client.TTL(time.Hour), client.Sequential))(r).Path, "/t-0000000002")
	Equal(r, Must(c.Create(ctx, "/container", nil, client.Container))(r).Path, "/container")
}

func transactions(r *Rig) {
	c, ctx := r.Client(), r.Ctx
	var tx client.Txn
	tx.Create("/a", []byte("1"))
	item := tx.Create("/a/item-", nil, client.Sequential, client.Ephemeral)
	set := tx.Set("/a", []byte("2"), 0)
	tx.Check("/a", 1)
	r.OK(c.Commit(ctx, &tx))
	Equal(r, item.Path, "/a/item-0000000000")
	Equal(r, *set, Must(c.Stat(ctx, "/a"))(r))
	Equal(r, item.Czxid, set.Mzxid)

	stale := errors.New("stale")
	var failing client.Txn
	failing.Delete(item.Path, client.AnyVersion)
	failing.CheckOr("/a", 0, stale)
	failing.Create("/b", nil)
	err := c.Commit(ctx, &failing)
	r.Is(err, client.ErrBadVersion, stale)
	Equal(r, err.Error(), `commit, step 2: check "/a": stale: version does not match`)
	Equal(r, Must(c.Exists(ctx, item.Path))(r), true)

	failing.Set("no slash", nil, 0)
	r.Is(c.Commit(ctx, &failing), client.ErrBadArguments)
	r.OK(c.Commit(ctx, new(client.Txn)))
}

func futuresKeepOrder(r *Rig) {
	c, ctx := r.Client(), r.Ctx
	c.CreateAsync(ctx, "/n", nil)
	var reads []*client.Future[client.Node]
	for i := range int32(2000) {
		c.SetAsync(ctx, "/n", fmt.Append(nil, i), i)
		reads = append(reads, c.GetAsync(ctx, "/n"))
	}
	Receive(r, c.DeleteAsync(ctx, "/n", 2000).Done())
	for i, read := range reads {
		Equal(r, string(Must(read.Wait())(r).Data), strconv.Itoa(i))
	}
	r.Is(Err(c.StatAsync(ctx, "/n").Wait()), client.ErrNoNode)
}

func concurrentUpdates(r *Rig) {
	clients := []*client.Client{r.Client(), r.Client()}
	r.OK(Err(clients[0].Create(r.Ctx, "/n", nil)))
	r.OK(clients[1].Sync(r.Ctx))
	var updaters sync.WaitGroup
	for i := range 8 {
		updaters.Go(func() {
			for range 25 {
				if _, err := clients[i%2].Update(r.Ctx, "/n", func(old []byte) ([]byte, error) { return append(old, 'x'), nil }); err != nil {
					r.Error(err)
				}
			}
		})
	}
	updaters.Wait()
	Equal(r, len(Must(clients[0].Get(r.Ctx, "/n", client.Linearizable))(r).Data), 200)

	refusal := errors.New("no")
	r.Is(Err(clients[0].Update(r.Ctx, "/n", func([]byte) ([]byte, error) { return nil, refusal })), refusal)
}

func walkAndDeleteTree(r *Rig) {
	c, link := r.Connect()
	// Names like "1" and "1-5" sort differently as names and as paths.
	random, paths := rand.New(rand.NewPCG(1, 2)), []string{"/t"}
	for i := range 1500 {
		parent := paths[random.IntN(len(paths))*random.IntN(2)]
		paths = append(paths, client.Join(parent, strconv.Itoa(i/10)+strings.Repeat("-5", i%10)))
	}
	for _, path := range append(paths, "/t2") {
		c.CreateAsync(r.Ctx, path, []byte(path))
	}
	r.OK(c.Sync(r.Ctx))
	slices.SortFunc(paths, func(a, b string) int { return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/")) })

	link.Strike(LoseReply, wire.OpGetChildren)
	var walked []string
	for node, err := range c.Walk(r.Ctx, "/t", client.WalkOptions{}) {
		r.OK(err)
		walked = append(walked, string(node.Data))
	}
	Equal(r, walked, paths)

	walked = nil
	for node, err := range c.Walk(r.Ctx, "/", client.WalkOptions{Depth: 1, SkipData: true}) {
		r.OK(err)
		walked = append(walked, node.Path+string(node.Data))
	}
	Equal(r, walked, []string{"/", "/t", "/t2"})

	struck := link.Strike(LoseReply, wire.OpDelete)
	r.OK(c.DeleteTree(r.Ctx, "/t"))
	Receive(r, struck)
	Equal(r, Must(c.Children(r.Ctx, "/"))(r), []string{"t2"})
	r.Is(c.DeleteTree(r.Ctx, "/t"), client.ErrNoNode)

	whole, _ := r.ConnectTo(r.ConnectString())
	r.Is(whole.DeleteTree(r.Ctx, "/"), client.ErrBadArguments)
	Equal(r, Must(c.Exists(r.Ctx, "/t2", client.Linearizable))(r), true)
}

func walkPassesHiddenNodes(r *Rig) {
	c := r.Client()
	c.CreateAsync(r.Ctx, "/a", nil, client.ProtectedBy(client.ACL{Perms: znode.PermAll, Identity: znode.Digest("a:b")}))
	c.CreateAsync(r.Ctx, "/b", nil)
	var walked []string
	for node, err := range c.Walk(r.Ctx, "/", client.WalkOptions{}) {
		walked = append(walked, fmt.Sprint(node.Path, " ", errors.Is(err, client.ErrNoAuth)))
	}
	Equal(r, walked, []string{"/ false", "/a true", "/b false"})
	r.OK(c.DeleteTree(r.Ctx, "/a"))
}

func chrootThatIsAPrefixOfAnother(r *Rig) {
	whole, _ := r.ConnectTo(r.ConnectString())
	zoo, _ := r.ConnectTo(r.ConnectString() + "/zoo")
	ctx, cancel := context.WithCancel(r.Ctx)
	defer cancel()
	events := Must(zoo.WatchTree(ctx, "/"))(r)
	r.Is(Err(zoo.Get(ctx, "/zookeeper/config")), client.ErrNoNode)

	r.OK(Err(whole.Create(ctx, "/zookeeper/quota/x", nil)))
	r.OK(Err(whole.Create(ctx, "/zookeeper2", nil)))
	Equal(r, Must(zoo.CreateWithParents(ctx, "/zookeeper/config", []byte("mine")))(r).Path, "/zookeeper/config")
	for _, path := range []string{"/", "/zookeeper", "/zookeeper/config"} {
		Equal(r, Receive(r, events).Path, path)
	}
	Equal(r, string(Must(whole.Get(ctx, "/zoo/zookeeper/config", client.Linearizable))(r).Data), "mine")
}

func linearizableReads(r *Rig) {
	writer, _ := r.ConnectTo(r.Members[0].Addr + r.Root)
	reader, _ := r.ConnectTo(r.Members[1].Addr + r.Root)
	for i := range int32(200) {
		r.OK(Err(writer.Set(r.Ctx, "/", nil, i)))
		Equal(r, Must(reader.Stat(r.Ctx, "/", client.Linearizable))(r).Version, i+1)
	}
}

// The other scenarios pass as well if the client takes coordd for ZooKeeper.
func extensionsAreUsed(r *Rig) {
	c, link := r.Connect()
	r.OK(c.Sync(r.Ctx))
	for _, err := range c.ChildPages(r.Ctx, "/") {
		r.OK(err)
	}
	for _, opcode := range []wire.Opcode{wire.OpSync, wire.OpListPage, wire.OpResumeWatches} {
		if len(link.Requests(opcode)) == 0 {
			r.Errorf("the client sent no request with opcode %d", opcode)
		}
	}
}

func hugeListsComeInPages(r *Rig) {
	c := r.Client(client.WithDialer(DialDirect))
	var want []string
	for i := range 1100 {
		want = append(want, fmt.Sprintf("%0800d", i))
		c.CreateAsync(r.Ctx, "/"+want[i], nil)
	}
	var listed, walked []string
	for page, err := range c.ChildPages(r.Ctx, "/") {
		listed = append(listed, Must(page, err)(r)...)
	}
	for node, err := range c.Walk(r.Ctx, "/", client.WalkOptions{SkipData: true}) {
		walked = append(walked, Must(node, err)(r).Path[1:])
	}
	if !slices.Equal(listed, want) || !slices.Equal(walked[1:], want) {
		r.Errorf("listed %d and walked %d of %d children, or not in order", len(listed), len(walked)-1, len(want))
	}
}
