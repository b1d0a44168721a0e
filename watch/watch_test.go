package watch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/coordd/coordd/watch"
	"github.com/coordd/coordd/znode"
)

type entry struct {
	watcher int
	path    string
	mode    watch.Mode
}

func (e entry) firesOn(event znode.EventType, path string) bool {
	switch e.mode {
	case watch.Data:
		return path == e.path && event != znode.ChildrenChanged
	case watch.Children:
		return path == e.path && (event == znode.ChildrenChanged || event == znode.Deleted)
	case watch.Persistent:
		return path == e.path
	default:
		return event != znode.ChildrenChanged && (e.path == "/" || strings.HasPrefix(path+"/", e.path+"/"))
	}
}

func TestTableAgreesWithAListOfWatches(t *testing.T) {
	watchers := rapid.IntRange(0, 2)
	paths := rapid.SampledFrom([]string{"/", "/a", "/b", "/ab", "/a/b", "/a/b/c"})
	modes := rapid.SampledFrom([]watch.Mode{watch.Data, watch.Children, watch.Persistent, watch.Recursive})
	rapid.Check(t, func(t *rapid.T) {
		var table watch.Table[int]
		var list []entry
		drop := func(match func(entry) bool) (found bool) {
			before := len(list)
			list = slices.DeleteFunc(list, match)
			return len(list) < before
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				e := entry{watchers.Draw(t, "watcher"), paths.Draw(t, "path"), modes.Draw(t, "mode")}
				table.Add(e.watcher, e.path, e.mode)
				list = append(list, e)
			},
			"remove": func(t *rapid.T) {
				watcher, path := watchers.Draw(t, "watcher"), paths.Draw(t, "path")
				mode := modes.Draw(t, "mode") | modes.Draw(t, "second mode")
				want := drop(func(e entry) bool { return e.watcher == watcher && e.path == path && e.mode&mode != 0 })
				if got := table.Remove(watcher, path, mode); got != want {
					t.Fatalf("Remove returned %v", got)
				}
			},
			"disconnect": func(t *rapid.T) {
				watcher := watchers.Draw(t, "watcher")
				table.RemoveAll(watcher)
				drop(func(e entry) bool { return e.watcher == watcher })
			},
			"fire": func(t *rapid.T) {
				event, path := znode.EventType(rapid.Int32Range(1, 4).Draw(t, "event")), paths.Draw(t, "path")
				var want []int
				drop(func(e entry) bool {
					if e.firesOn(event, path) && !slices.Contains(want, e.watcher) {
						want = append(want, e.watcher)
					}
					return e.firesOn(event, path) && (e.mode == watch.Data || e.mode == watch.Children)
				})
				got := table.Fire(nil, event, path)
				slices.Sort(want)
				if slices.Sort(got); !slices.Equal(got, want) {
					t.Fatalf("told %v, want %v", got, want)
				}
			},
			"": func(t *rapid.T) {
				if table.Empty() != (len(list) == 0) {
					t.Fatalf("Empty is %v with the watches %v", table.Empty(), list)
				}
				pairs, watched := map[entry]watch.Mode{}, map[string]bool{}
				for _, e := range list {
					pairs[entry{watcher: e.watcher, path: e.path}] |= e.mode
					watched[e.path] = true
				}
				_, load := table.Load(0)
				if _, paths, watches := table.Size(); paths != len(watched) || watches != len(pairs) || load != len(pairs) {
					t.Fatalf("%d paths, %d watches and a load of %d, with the watches %v", paths, watches, load, list)
				}
				for watcher, paths := range table.All() {
					for path := range paths {
						if got, want := table.Modes(watcher, path), pairs[entry{watcher: watcher, path: path}]; got != want || got == 0 {
							t.Fatalf("watcher %d has %b on %s, want %b", watcher, got, path, want)
						}
					}
				}
			},
		})
	})
}

func BenchmarkFireOnADeepPath(b *testing.B) {
	var table watch.Table[int]
	for watcher := range 100 {
		table.Add(watcher, fmt.Sprint("/elsewhere/", watcher), watch.Recursive)
	}
	for _, depth := range []int{10, 1000, 100_000} {
		path := strings.Repeat("/node", depth)
		b.Run(fmt.Sprint(depth), func(b *testing.B) {
			for b.Loop() {
				table.Fire(nil, znode.DataChanged, path)
			}
		})
	}
}
