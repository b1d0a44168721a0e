package znode_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"sort"
	"strconv"
	"testing"

	"github.com/coordd/coordd/znode"
)

// wantChildren checks every way of reading a list against the data by name.
func wantChildren(t *testing.T, parent *znode.Node, want map[string]string, random *rand.Rand) {
	t.Helper()
	names := slices.Sorted(maps.Keys(want))
	if got := parent.Children(); !slices.Equal(got, names) || int(parent.Stat().NumChildren) != len(names) {
		t.Fatalf("the children are %q, want %q", got, names)
	}
	for i, name := range names {
		if at, child := parent.ChildAt(i); at != name || child != parent.Child(name) || string(child.Data()) != want[name] {
			t.Fatalf("child %d is %q with %q, want %q with %q", i, at, child.Data(), name, want[name])
		}
		if parent.Child(name+"/"+want[name]) != nil {
			t.Fatalf("%q is found by its name and data", name)
		}
	}
	if _, child := parent.ChildAt(len(names)); child != nil {
		t.Fatal("there is a child after the last")
	}
	for _, suffix := range []string{"", "", "", "/", "\xff"} {
		after, got := strconv.Itoa(random.IntN(3000))+suffix, []string(nil)
		for name := range parent.ChildrenAfter(after) {
			got = append(got, name)
		}
		if rest := names[sort.Search(len(names), func(i int) bool { return names[i] > after }):]; !slices.Equal(got, rest) {
			t.Fatalf("after %q come %q, want %q", after, got, rest)
		}
	}
}

func TestLargeFamilyAndItsViewsStayRightAsItGrowsAndShrinks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tree, model := znode.NewTree(), map[string]string{}
	tx := tree.Begin(1, 1, anybody)
	mustCreate(t, tx, znode.Spec{Path: "/p"})
	tx.Commit()
	views := map[znode.View]map[string]string{}
	for _, keptPercent := range []int{50, 90, 100, 50, 10, 2, 0, 70} {
		for step, n := range random.Perm(3000) {
			name, data := strconv.Itoa(n), fmt.Sprint(random.Int())
			tx, err := tree.Begin(2, 2, anybody), error(nil)
			switch _, exists := model[name]; {
			case random.IntN(100) >= keptPercent:
				if delete(model, name); exists {
					err = tx.Delete("/p/"+name, znode.AnyVersion)
				}
			case exists:
				model[name] = data
				_, err = tx.SetData("/p/"+name, []byte(data), znode.AnyVersion)
			default:
				model[name] = data
				mustCreate(t, tx, znode.Spec{Path: "/p/" + name, Data: []byte(data)})
			}
			if tx.Commit(); err != nil {
				t.Fatal(err)
			}
			if step%1000 == 500 {
				views[tree.Freeze()] = maps.Clone(model)
			}
		}
		wantChildren(t, tree.Lookup("/p"), model, random)
	}
	for view, want := range views {
		wantChildren(t, view.Root().Child("p"), want, random)
	}
}

func TestNodeTakesLittleMoreMemoryThanItsData(t *testing.T) {
	const nodes, dataBytes, allowance = 50_000, 100, 115
	liveBytes := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	tree, before := znode.NewTree(), liveBytes()
	for n := range nodes {
		tx := tree.Begin(1, 1, anybody)
		mustCreate(t, tx, znode.Spec{Path: fmt.Sprint("/", n), Data: make([]byte, dataBytes)})
		tx.Commit()
	}
	if each := (liveBytes() - before) / tree.Len(); each > dataBytes+allowance {
		t.Errorf("a node with %d bytes of data takes %d", dataBytes, each)
	}
}

func TestLoadRefusesNamesThatCannotBe(t *testing.T) {
	for _, name := range []string{"", "a", "config", "x/y"} {
		_, err := reload(znode.NewTree().Freeze(), func(r *znode.Record) {
			if r.Name == "quota" { // It follows config.
				r.Name = name
			}
		})
		if err == nil {
			t.Errorf("%q was loaded after config", name)
		}
	}
}
