package znode_test

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

var (
	anybody   = &znode.Caller{}
	superuser = &znode.Caller{Super: true}
)

func dump(view znode.View) string {
	var text strings.Builder
	for r := range view.Records() {
		record := *r
		record.Policy = nil
		fmt.Fprintf(&text, "%+v %v %v\n", record, r.Data == nil, r.Policy.Entries())
	}
	return text.String()
}

// describe shows all that can be seen of a tree without freezing it, the
// indexes included.
func describe(tree *znode.Tree) string {
	var text strings.Builder
	var visit func(path string)
	visit = func(path string) {
		n := tree.Lookup(path)
		fmt.Fprintln(&text, path, n.Stat(), string(n.Data()), n.Data() == nil, n.Policy().Entries(), n.Usage())
		for _, name := range n.Children() {
			visit(strings.TrimSuffix(path, "/") + "/" + name)
		}
	}
	visit("/")
	fmt.Fprintln(&text, tree.Len(), tree.Bytes(), tree.EphemeralCount(), tree.Ephemerals(1, ""), tree.Ephemerals(2, ""), slices.Collect(tree.EmptiedContainers()))
	for _, now := range []int64{5, 20, 50, math.MaxInt64} {
		fmt.Fprintln(&text, slices.Collect(tree.ExpiredTTLs(now)))
	}
	return text.String()
}

// reload passes a view through Load, letting edit change each record.
func reload(view znode.View, edit func(*znode.Record)) (*znode.Tree, error) {
	return znode.Load(func(yield func(*znode.Record, error) bool) {
		for r := range view.Records() {
			if edit(r); !yield(r, nil) {
				return
			}
		}
	})
}

func randomWrite(t *rapid.T, tx *znode.Txn) {
	path := rapid.StringMatching(`(/[ab]){1,3}`).Draw(t, "path")
	data := rapid.SampledFrom([][]byte{nil, {}, {1}, {2, 3}}).Draw(t, "data")
	acl := []znode.ACL{{Perms: znode.Perms(rapid.Int32Range(0, 2).Draw(t, "perms")), Identity: znode.Anyone}}
	owner := session.ID(rapid.Int64Range(1, 2).Draw(t, "owner"))
	// Refusals are part of the mix.
	switch rapid.IntRange(0, 9).Draw(t, "operation") {
	case 0, 1:
		_ = tx.Delete(path, znode.AnyVersion)
	case 2:
		_, _ = tx.SetData(path, data, znode.AnyVersion)
	case 3:
		_, _ = tx.SetACL(path, acl, znode.AnyVersion)
	case 4:
		tx.DeleteEphemerals(owner)
	case 5:
		tx.DeleteUnwanted(path)
	default:
		_, _, _ = tx.Create(znode.Spec{
			Path: path, Data: data, ACL: acl, Owner: owner, TTLMillis: 7,
			Kind: znode.Kind(rapid.Uint8Range(0, 3).Draw(t, "kind")), Sequential: rapid.IntRange(0, 9).Draw(t, "sequential") == 9,
		})
	}
}

func TestRollbacksViewsAndReloadsPreserveTheTree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree, clock := znode.NewTree(), int64(0)
		views := map[znode.View]string{}
		write := func(t *rapid.T) *znode.Txn {
			clock++
			tx := tree.Begin(znode.Zxid(clock), clock, superuser)
			for range rapid.IntRange(1, 12).Draw(t, "writes") {
				randomWrite(t, tx)
			}
			return tx
		}
		t.Repeat(map[string]func(*rapid.T){
			"commit": func(t *rapid.T) { write(t).Commit() },
			"roll back": func(t *rapid.T) {
				before := describe(tree)
				if write(t).Rollback(); describe(tree) != before {
					t.Fatalf("before:\n%s\nafter:\n%s", before, describe(tree))
				}
			},
			"freeze and reload": func(t *rapid.T) {
				view := tree.Freeze()
				views[view] = dump(view)
				// Load builds the indexes afresh, so this checks the ones kept in step.
				loaded, err := reload(view, func(*znode.Record) {})
				if err != nil || describe(loaded) != describe(tree) {
					t.Fatalf("error %v; kept:\n%s\nloaded:\n%s", err, describe(tree), describe(loaded))
				}
				if rapid.Bool().Draw(t, "go on with the copy") {
					tree = loaded
				}
			},
		})
		for view, want := range views {
			if got := dump(view); got != want {
				t.Fatalf("a view was:\n%s\nand became:\n%s", want, got)
			}
		}
	})
}

func TestViewOfALargeFamilyCanBeReadWhileItChanges(t *testing.T) {
	tree := znode.NewTree()
	tx := tree.Begin(1, 1, anybody)
	for range 5000 {
		mustCreate(t, tx, znode.Spec{Path: "/n", Sequential: true})
	}
	tx.Commit()
	view := tree.Freeze()
	want, got := dump(view), make(chan string)
	go func() { got <- dump(view) }()
	tx = tree.Begin(2, 2, anybody)
	for i := range 2500 {
		_, err := tx.SetData(fmt.Sprintf("/n%010d", 2*i), []byte("changed"), 0)
		if err := errors.Join(err, tx.Delete(fmt.Sprintf("/n%010d", 2*i+1), 0)); err != nil {
			t.Fatal(err)
		}
	}
	tx.Commit()
	if <-got != want || dump(view) != want {
		t.Error("the view changed")
	}
}

func mustCreate(t *testing.T, tx *znode.Txn, spec znode.Spec) string {
	t.Helper()
	spec.ACL = znode.OpenACL()
	path, _, err := tx.Create(spec)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSequenceCountsCreationsAndCversionAllChanges(t *testing.T) {
	tree := znode.NewTree()
	tx := tree.Begin(1, 1, anybody)
	mustCreate(t, tx, znode.Spec{Path: "/p"})
	mustCreate(t, tx, znode.Spec{Path: "/p/a"})
	mustCreate(t, tx, znode.Spec{Path: "/p/b"})
	if err := tx.Delete("/p/a", 0); err != nil {
		t.Fatal(err)
	}
	path := mustCreate(t, tx, znode.Spec{Path: "/p/", Sequential: true})
	tx.Commit()
	if cversion := tree.Lookup("/p").Stat().Cversion; path != "/p/0000000002" || cversion != 4 {
		t.Errorf("got %s and cversion %d", path, cversion)
	}
}

func TestSequenceNumbersStayInOrderOrFail(t *testing.T) {
	for creations, want := range map[int64]string{math.MaxInt32 + 1: "/2147483648", 9_999_999_999: "/9999999999", 10_000_000_000: ""} {
		tree, err := reload(znode.NewTree().Freeze(), func(r *znode.Record) { r.Creations = creations })
		if err != nil {
			t.Fatal(err)
		}
		path, _, err := tree.Begin(1, 1, anybody).Create(znode.Spec{Path: "/", Sequential: true, ACL: znode.OpenACL()})
		if path != want || (want == "") != errors.Is(err, znode.ErrBadArguments) {
			t.Errorf("after %d creations: got %q, %v", creations, path, err)
		}
	}
}

func TestUnwantedNodesAreCheckedAgainWhenSwept(t *testing.T) {
	tree := znode.NewTree()
	tx := tree.Begin(1, 100, anybody)
	for _, path := range []string{"/idle", "/touched", "/parent"} {
		mustCreate(t, tx, znode.Spec{Path: path, Kind: znode.TTL, TTLMillis: 10})
	}
	tx.Commit()
	if early := slices.Collect(tree.ExpiredTTLs(110)); early != nil {
		t.Errorf("%v expired early", early)
	}
	due := slices.Collect(tree.ExpiredTTLs(111))

	tx = tree.Begin(2, 111, anybody)
	mustCreate(t, tx, znode.Spec{Path: "/parent/child"})
	if _, err := tx.SetData("/touched", nil, 0); err != nil {
		t.Fatal(err)
	}
	for _, path := range due {
		tx.DeleteUnwanted(path)
	}
	tx.Commit()
	if left := tree.Lookup("/").Children(); len(due) != 3 || !slices.Equal(left, []string{"parent", "touched", "zookeeper"}) {
		t.Errorf("%v were due, and %v are left", due, left)
	}
}

func TestValidPath(t *testing.T) {
	for _, path := range []string{"/", "/a", "/a/b", "/.a", "/...", "/a b", "/é", "/\uf900"} {
		if !znode.ValidPath(path) {
			t.Errorf("%q is refused", path)
		}
	}
	for _, path := range []string{"", "a", "/a/", "//", "/a//b", "/.", "/a/..", "/\x00", "/\x1f", "/\x7f", "/\u009f", "/\ue000", "/\ufff0", "/😀", "/\xff"} {
		if znode.ValidPath(path) {
			t.Errorf("%q is accepted", path)
		}
	}
}

func TestPolicy(t *testing.T) {
	user := znode.Digest("super:test")
	if want := "super:D/InIHSb7yEEbrWz8b9l71RjZJU="; user.ID != want {
		t.Errorf("the digest is %s, want %s", user.ID, want)
	}
	policy := znode.NewPolicy([]znode.ACL{
		{Perms: znode.PermRead, Identity: znode.Anyone},
		{Perms: znode.PermWrite, Identity: znode.Identity{Scheme: znode.SchemeIP, ID: "10.1.2.3/16"}},
		{Perms: znode.PermCreate, Identity: znode.Identity{Scheme: znode.SchemeIP, ID: "::1"}},
		{Perms: znode.PermDelete, Identity: user},
		{Perms: znode.PermAdmin, Identity: user},
	})
	for caller, want := range map[*znode.Caller]znode.Perms{
		anybody:   znode.PermRead,
		superuser: znode.PermAll,
		{Addr: netip.MustParseAddr("10.1.200.1")}:                   znode.PermRead | znode.PermWrite,
		{Addr: netip.MustParseAddr("10.2.2.3")}:                     znode.PermRead,
		{Addr: netip.IPv6Loopback()}:                                znode.PermRead | znode.PermCreate,
		{Identities: []znode.Identity{znode.Digest("super:wrong")}}: znode.PermRead,
		{Identities: []znode.Identity{user}}:                        znode.PermRead | znode.PermDelete | znode.PermAdmin,
	} {
		for perm := znode.PermRead; perm <= znode.PermAdmin; perm <<= 1 {
			if got := policy.Allows(caller, perm); got != (want&perm != 0) {
				t.Errorf("%+v, permission %d: got %v", caller, perm, got)
			}
		}
		if id := policy.EntriesFor(caller)[3].ID; (id == user.ID) != (want&znode.PermAdmin != 0) {
			t.Errorf("%+v sees the identity %s", caller, id)
		}
	}
}

func TestACLLengthIsLimitedAfterExpansion(t *testing.T) {
	caller := &znode.Caller{Identities: []znode.Identity{znode.Digest("a:1"), znode.Digest("b:2")}}
	for entries, want := range map[int]error{znode.MaxACLEntries / 2: nil, znode.MaxACLEntries/2 + 1: znode.ErrInvalidACL} {
		var acl []znode.ACL
		for i := range entries {
			acl = append(acl, znode.ACL{Perms: znode.Perms(i), Identity: znode.Identity{Scheme: znode.SchemeAuth}})
		}
		if _, _, err := znode.NewTree().Begin(1, 1, caller).Create(znode.Spec{Path: "/n", ACL: acl}); !errors.Is(err, want) {
			t.Errorf("%d entries: got %v, want %v", entries, err, want)
		}
	}
}

func TestAuthEntriesCannotMultiplyATransactionWithoutBound(t *testing.T) {
	caller := &znode.Caller{}
	for i := range 64 {
		caller.Identities = append(caller.Identities, znode.Digest(fmt.Sprint(i, ":password")))
	}
	// Nodes that share one ACL cost nothing more, however many they are.
	for distinct, want := range map[int]error{1: nil, 5000: znode.ErrInvalidACL} {
		tx, err := znode.NewTree().Begin(1, 1, caller), error(nil)
		for i := 0; i < 5000 && err == nil; i++ {
			acl := []znode.ACL{{Perms: znode.Perms(i % distinct), Identity: znode.Identity{Scheme: znode.SchemeAuth}}}
			_, _, err = tx.Create(znode.Spec{Path: "/n", Sequential: true, ACL: acl})
		}
		if !errors.Is(err, want) {
			t.Errorf("%d distinct ACLs: got %v, want %v", distinct, err, want)
		}
	}
}
