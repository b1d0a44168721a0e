package clients_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/test/ensemble/zktest"
)

func TestGoZooKeeper(t *testing.T) {
	f := newFailover(t)
	roaming, pinned := zktest.Connect(t, f.roamingAddrs()...), zktest.Connect(t, f.pinnedAddrs()...)
	sessions := map[string]*zktest.Client{"/roaming": roaming, "/pinned": pinned}

	exerciseGoClient(t, roaming, pinned, "/before")

	roaming.MustCreate("/config", "old", zk.FlagPersistent)
	pinned.MustSync()
	ids, watches := map[string]int64{}, map[string]<-chan zk.Event{}
	for path, c := range sessions {
		c.MustCreate(path, "", zk.FlagEphemeral)
		_, _, watch, err := c.GetW("/config")
		must(t, err)
		ids[path], watches[path] = c.SessionID(), watch
	}
	held := zk.NewLock(roaming.Conn, "/lock", zktest.Open)
	must(t, held.Lock())

	f.killLeader()

	for path, c := range sessions {
		c.WaitConnected()
		if _, stat := c.MustGet(path); c.SessionID() != ids[path] || stat.EphemeralOwner != ids[path] {
			t.Errorf("%s: session %#x, owner %#x; want both %#x", path, c.SessionID(), stat.EphemeralOwner, ids[path])
		}
	}
	_, err := pinned.Set("/config", []byte("new"), 0)
	must(t, err)
	for _, watch := range watches {
		wantEvent(t, watch, zk.EventNodeDataChanged, "/config")
	}

	acquired := make(chan error, 1)
	go func() { acquired <- zk.NewLock(pinned.Conn, "/lock", zktest.Open).Lock() }()
	ensemble.Eventually(t, "a second session queues for the lock", func() bool {
		return len(pinned.MustList("/lock")) == 2
	})
	if len(acquired) != 0 {
		t.Fatalf("Lock returned %v while another session held it", <-acquired)
	}
	must(t, held.Unlock())
	must(t, receive(t, acquired))

	exerciseGoClient(t, pinned, roaming, "/after")
	f.checkDisconnects(roaming.Disconnects(), pinned.Disconnects())

	_, _, gone, err := pinned.ExistsW("/roaming")
	must(t, err)
	roaming.Close()
	wantEvent(t, gone, zk.EventNodeDeleted, "/roaming")
}

// exerciseGoClient has one session write under root and another check the results.
func exerciseGoClient(t *testing.T, writer, reader *zktest.Client, root string) {
	writer.MustCreate(root, "v0", zk.FlagPersistent)
	reader.MustSync()
	_, _, children, err := reader.ChildrenW(root)
	must(t, err)

	if path := writer.MustCreate(root+"/job-", "", zk.FlagSequence); path != root+"/job-0000000000" {
		t.Errorf("first sequential child is %s", path)
	}
	wantEvent(t, children, zk.EventNodeChildrenChanged, root)

	// The same multi twice: the first moves the version on, so the second must
	// fail and take its create with it.
	swap := func(child string) error {
		_, err := writer.Multi(
			&zk.CreateRequest{Path: root + "/" + child, Acl: zktest.Open},
			&zk.SetDataRequest{Path: root, Data: []byte(child), Version: 0},
		)
		return err
	}
	must(t, swap("won"))
	wantError(t, swap("lost"), zk.ErrBadVersion)
	if data, stat := reader.MustGet(root); data != "won" || stat.Version != 1 {
		t.Errorf("%s = %q at version %d, want \"won\" at 1", root, data, stat.Version)
	}
	if got, want := reader.MustList(root), []string{"job-0000000000", "won"}; !slices.Equal(got, want) {
		t.Errorf("children of %s = %q, want %q", root, got, want)
	}
	wantError(t, writer.Delete(root, -1), zk.ErrNotEmpty)

	user, secret := root[1:], root+"/secret"
	_, err = writer.Create(secret, []byte("hidden"), zk.FlagPersistent, zk.DigestACL(zk.PermAll, user, "password"))
	must(t, err)
	reader.MustSync()
	_, _, err = reader.Get(secret)
	wantError(t, err, zk.ErrNoAuth)
	must(t, reader.AddAuth("digest", []byte(user+":password")))
	if data, _ := reader.MustGet(secret); data != "hidden" {
		t.Errorf("%s = %q", secret, data)
	}
}

func receive[T any](t *testing.T, ch <-chan T) T {
	t.Helper()
	var value T
	select {
	case value = <-ch:
	case <-time.After(ensemble.Patience):
		t.Fatalf("no %T arrived", value)
	}
	return value
}

func wantEvent(t *testing.T, watch <-chan zk.Event, kind zk.EventType, path string) {
	t.Helper()
	if got := receive(t, watch); got.Type != kind || got.Path != path {
		t.Errorf("got event %+v, want %v on %s", got, kind, path)
	}
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got error %v, want %v", got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
