package mirror_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/mirror"
	"github.com/coordd/coordd/server/servertest"
	"github.com/coordd/coordd/znode"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A side is a server and a client of it.
type side struct {
	*client.Client
	server *servertest.Ensemble
	t      *testing.T
}

func start(t *testing.T) side {
	t.Helper()
	return side{server: servertest.New(t, servertest.Options{}), t: t}.connect()
}

func (s side) connect(options ...client.Option) side {
	s.t.Helper()
	c, err := client.Connect(s.t.Context(), s.server.Addr(0), options...)
	must(s.t, err)
	s.t.Cleanup(func() { _ = c.Close() })
	return side{c, s.server, s.t}
}

func (s side) at(root string) mirror.Tree { return mirror.Tree{Client: s.Client, Root: root} }

// put creates a node, with its parents.
func (s side) put(path, data string, options ...client.CreateOption) {
	s.t.Helper()
	_, err := s.CreateWithParents(s.t.Context(), path, []byte(data), options...)
	must(s.t, err)
}

func diff(t *testing.T, left, right mirror.Tree, options mirror.DiffOptions) (found []mirror.Difference) {
	t.Helper()
	_, err := mirror.Diff(t.Context(), left, right, options, func(d mirror.Difference) error {
		found = append(found, d)
		return nil
	})
	must(t, err)
	return found
}

func awaitSame(t *testing.T, left, right mirror.Tree) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		found := diff(t, left, right, mirror.DiffOptions{SkipEphemerals: true})
		if len(found) == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the trees still differ: %+v", found)
		}
	}
}

var (
	owner    = client.ACL{Perms: znode.PermAll, Identity: znode.Digest("owner:password")}
	readable = client.ACL{Perms: znode.PermRead, Identity: znode.Anyone}
)

func TestDiff(t *testing.T) {
	t.Parallel()
	a, b := start(t), start(t)
	for root, s := range map[string]side{"/app": a, "": b} {
		for _, path := range []string{"/a/b", "/a-b", "/é"} { // In a walk's order, which is not a string's.
			s.put(root+path, "same")
		}
		s.put(root+"/data", root)
		s.put(root+"/masked", "", client.ProtectedBy(owner, readable))
		s.put(root+"/secret", "", client.ProtectedBy(owner))
	}
	a.put("/app/a/left/deep", "")
	b.put("/a/right", "")
	a.put("/app/acl", "")
	b.put("/acl", "", client.ProtectedBy(readable))
	a.put("/app/lock", "", client.Ephemeral)
	a.put("/app/null", "")
	_, err := b.Create(t.Context(), "/null", nil)
	must(t, err)
	_, err = a.Set(t.Context(), "/app", []byte{}, client.AnyVersion)
	must(t, err)

	want := []mirror.Difference{
		{Path: "/a/left", OnlyLeft: true}, {Path: "/a/right", OnlyRight: true}, {Path: "/acl", Aspects: []string{"ACL"}},
		{Path: "/data", Aspects: []string{"data"}}, {Path: "/lock", OnlyLeft: true}, {Path: "/masked", Hidden: true},
		{Path: "/null", Aspects: []string{"data"}}, {Path: "/secret", Hidden: true},
	}
	if got := diff(t, a.at("/app"), b.at("/"), mirror.DiffOptions{}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	if got := diff(t, a.at("/app/é"), b.at("/é"), mirror.DiffOptions{Stats: true}); len(got) != 1 || !strings.HasPrefix(got[0].Aspects[0], "czxid (0x") {
		t.Errorf("with Stats, got %+v", got)
	}
	if _, err := mirror.Diff(t.Context(), a.at("/typo"), b.at("/typo"), mirror.DiffOptions{}, nil); !errors.Is(err, client.ErrNoNode) {
		t.Errorf("two missing trees: got %v", err)
	}
}

func TestCopyOverwritesOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	a, b := start(t).connect(client.WithDigest("owner", "password")), start(t).connect(client.WithDigest("owner", "password"))
	a.put("/app/secret/child", "data", client.ProtectedBy(owner))
	a.put("/app/lock", "", client.Ephemeral)
	for i := range 300 {
		a.put(fmt.Sprint("/app/many/", i), "data")
	}
	source, target := a.at("/app"), b.at("/new/app")
	var counts mirror.Counts
	wantPass := func(m mirror.Mirror, want mirror.Counts) {
		t.Helper()
		m.Copied = func(c mirror.Counts) { counts = c }
		if must(t, m.Copy(t.Context(), source, target)); counts != want {
			t.Errorf("got %+v, want %+v", counts, want)
		}
		if found := diff(t, source, target, mirror.DiffOptions{}); !reflect.DeepEqual(found, []mirror.Difference{{Path: "/lock", OnlyLeft: true}}) {
			t.Errorf("the differences are %+v", found)
		}
	}
	wantPass(mirror.Mirror{}, mirror.Counts{Nodes: 304, Created: 304, Ephemerals: 1})
	must(t, b.DeleteTree(t.Context(), "/new/app/secret"))
	wantPass(mirror.Mirror{}, mirror.Counts{Nodes: 304, Created: 2, Ephemerals: 1})

	b.put("/new/app/theirs/child", "")
	_, err := b.Set(t.Context(), "/new/app/many/7", nil, client.AnyVersion)
	must(t, err)
	a.put("/app/added", "")
	if err := new(mirror.Mirror).Copy(t.Context(), source, target); !errors.Is(err, mirror.ErrWouldOverwrite) {
		t.Errorf("got %v", err)
	}
	wantPass(mirror.Mirror{Overwrite: true}, mirror.Counts{Nodes: 305, Created: 1, Changed: 1, Deleted: 1, Ephemerals: 1})
}

func TestCopyRefusals(t *testing.T) {
	t.Parallel()
	a, b := start(t), start(t)
	a.put("/app/inner/node", "")
	a.put("/masked", "", client.ProtectedBy(owner, readable))
	b.put("/kept/node", "")
	for _, c := range []struct {
		source, target mirror.Tree
		cause          string
	}{
		{a.at("/typo"), b.at("/kept"), "does not exist"},
		{a.at("/app"), a.at("/app/copy"), "overlap"},
		{a.at("/"), a.at("/copy"), "overlap"},
		{a.at("/app/inner"), a.connect().at("/app"), "overlap"},
		{a.at("/masked"), b.at("/kept"), `read "/masked" and its ACL`},
	} {
		if err := (&mirror.Mirror{Overwrite: true}).Copy(t.Context(), c.source, c.target); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s to %s: got %v, want %q", c.source.Root, c.target.Root, err, c.cause)
		}
	}
	if found, err := b.Exists(t.Context(), "/kept/node"); !found {
		t.Errorf("a refused copy deleted a node: %v", err)
	}
	must(t, new(mirror.Mirror).Copy(t.Context(), a.at("/app"), b.at("/app/copy")))
}

func follow(t *testing.T, rescan time.Duration, source, target mirror.Tree) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- (&mirror.Mirror{Overwrite: true, Rescan: rescan}).Follow(ctx, source, target) }()
	t.Cleanup(func() {
		if cancel(); !errors.Is(<-done, context.Canceled) {
			t.Error("the mirror had stopped by itself")
		}
	})
}

func TestFollowConvergesThroughChurnAndLostConnections(t *testing.T) {
	t.Parallel()
	a, b := start(t), start(t)
	from, to := a.connect(), b.connect()
	follow(t, time.Hour, from.at("/"), to.at("/"))
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		for step := range 200 {
			path := []string{"/a", "/b", "/a/a", "/a/b", "/a-a", "/a/a/a"}[random.IntN(6)]
			// Many of these fail, which is as good as any other outcome.
			switch data := fmt.Append(nil, seed, step); random.IntN(7) {
			case 0, 1:
				a.CreateAsync(t.Context(), path, data)
			case 2:
				a.CreateAsync(t.Context(), path, data, client.Ephemeral)
			case 3:
				_, _ = a.Set(t.Context(), path, data, client.AnyVersion)
			default:
				a.DeleteAsync(t.Context(), path, client.AnyVersion)
			}
			if victim := []side{from, to}[seed%2]; seed >= 8 && step == 150 {
				victim.server.DropConnection(victim.SessionID())
			}
		}
		awaitSame(t, a.at("/"), b.at("/"))
	}
}

func TestRescanFindsAChangedACL(t *testing.T) {
	t.Parallel()
	a, b := start(t), start(t)
	a.put("/app/node", "")
	follow(t, 20*time.Millisecond, a.at("/app"), b.at("/app"))
	awaitSame(t, a.at("/app"), b.at("/app"))
	_, err := a.SetACL(t.Context(), "/app/node", []client.ACL{readable}, client.AnyVersion)
	must(t, err)
	awaitSame(t, a.at("/app"), b.at("/app"))
}
