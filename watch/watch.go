// Package watch is the table of who is watching which paths. It is a plain
// data structure, not safe for concurrent use, and it only says whom to tell:
// the telling is the caller's.
package watch

import (
	"iter"
	"maps"

	"github.com/coordd/coordd/znode"
)

// A Mode is a set of kinds of watch. All kinds can be on one path at once.
type Mode uint8

const (
	// Data fires once, when the node is created, set or deleted.
	Data Mode = 1 << iota
	// Children fires once, when the node is deleted or gains or loses a child.
	Children
	// Persistent fires on all of those, every time.
	Persistent
	// Recursive fires whenever the node or any below it is created, set or deleted.
	Recursive

	// Any is every kind.
	Any = Data | Children | Persistent | Recursive

	oneShot = Data | Children
)

// firedBy lists the watches on a node that each change to it fires.
var firedBy = [...]Mode{
	znode.Created:         Data | Persistent | Recursive,
	znode.DataChanged:     Data | Persistent | Recursive,
	znode.Deleted:         Any,
	znode.ChildrenChanged: Children | Persistent,
}

// A Table holds the watches of watchers of type W. The zero value is empty and
// ready to use.
type Table[W comparable] struct {
	// Recursive watches are kept apart so that a change does not have to visit
	// those who watch only one of its ancestors.
	exact, recursive map[string]map[W]Mode
	paths            map[W]map[string]struct{}
	// lengths groups the paths in recursive by length. Looking up every
	// ancestor of a deep path would hash it once for each of its names.
	lengths map[int]map[string]struct{}
	// load is the sum of loads, each of which is the sum of Weight over a watcher's paths.
	load  int
	loads map[W]int
}

// Weight is what watching a path counts for: one, or more if it is very long.
func Weight(path string) int { return 1 + len(path)/512 }

// Load returns the Weight of all that one watcher watches, and of all that all do.
func (t *Table[W]) Load(watcher W) (own, total int) { return t.loads[watcher], t.load }

// Size counts the watchers, the watched paths, and the pairs of the two.
func (t *Table[W]) Size() (watchers, paths, watches int) {
	paths = len(t.exact)
	for path := range t.recursive {
		if t.exact[path] == nil {
			paths++
		}
	}
	for _, own := range t.paths {
		watches += len(own)
	}
	return len(t.paths), paths, watches
}

// All yields each watcher with the paths that it watches.
func (t *Table[W]) All() iter.Seq2[W, iter.Seq[string]] {
	return func(yield func(W, iter.Seq[string]) bool) {
		for watcher, paths := range t.paths {
			if !yield(watcher, maps.Keys(paths)) {
				return
			}
		}
	}
}

// Add sets watches. Setting one twice is the same as setting it once.
func (t *Table[W]) Add(watcher W, path string, mode Mode) {
	t.set(watcher, path, t.Modes(watcher, path)|mode)
}

// Modes returns the watches that watcher has on path.
func (t *Table[W]) Modes(watcher W, path string) Mode {
	return t.exact[path][watcher] | t.recursive[path][watcher]
}

// Remove removes watches and reports whether there were any.
func (t *Table[W]) Remove(watcher W, path string, mode Mode) bool {
	had := t.Modes(watcher, path)
	t.set(watcher, path, had&^mode)
	return had&mode != 0
}

// RemoveAll removes all of a watcher's watches.
func (t *Table[W]) RemoveAll(watcher W) {
	for path := range t.paths[watcher] {
		t.set(watcher, path, 0)
	}
}

// Empty reports whether nobody is watching anything.
func (t *Table[W]) Empty() bool { return len(t.paths) == 0 }

// Fire appends to dst each watcher that a change concerns, once however many
// of its watches match, and removes the one-shot watches that fired.
func (t *Table[W]) Fire(dst []W, event znode.EventType, path string) []W {
	fired := firedBy[event]
	var told map[W]bool
	if fired&Recursive != 0 && len(t.recursive) > 0 {
		told = map[W]bool{}
		for at := path; ; at, _, _ = znode.Split(at) {
			if t.lengths[len(at)] != nil {
				dst = appendUntold(dst, t.recursive[at], told)
			}
			if len(at) <= len("/") {
				break
			}
		}
	}
	for watcher, mode := range t.exact[path] {
		if mode&fired != 0 && !told[watcher] {
			dst = append(dst, watcher)
		}
		if spent := mode & fired & oneShot; spent != 0 {
			t.Remove(watcher, path, spent)
		}
	}
	return dst
}

func appendUntold[W comparable](dst []W, watchers map[W]Mode, told map[W]bool) []W {
	for watcher := range watchers {
		if !told[watcher] {
			told[watcher] = true
			dst = append(dst, watcher)
		}
	}
	return dst
}

func (t *Table[W]) set(watcher W, path string, mode Mode) {
	update(&t.exact, path, watcher, mode&^Recursive, mode&^Recursive != 0)
	update(&t.recursive, path, watcher, Recursive, mode&Recursive != 0)
	update(&t.lengths, len(path), path, struct{}{}, t.recursive[path] != nil)
	before := len(t.paths[watcher])
	update(&t.paths, watcher, path, struct{}{}, mode != 0)
	if t.loads == nil {
		t.loads = map[W]int{}
	}
	after := len(t.paths[watcher])
	growth := (after - before) * Weight(path)
	t.load += growth
	if t.loads[watcher] += growth; after == 0 {
		delete(t.loads, watcher)
	}
}

// update stores or deletes a value in a map of maps, leaving no inner map empty.
func update[K1, K2 comparable, V any](table *map[K1]map[K2]V, outer K1, inner K2, value V, present bool) {
	row := (*table)[outer]
	switch {
	case present && row != nil:
		row[inner] = value
	case present:
		if *table == nil {
			*table = map[K1]map[K2]V{}
		}
		(*table)[outer] = map[K2]V{inner: value}
	case row != nil:
		if delete(row, inner); len(row) == 0 {
			delete(*table, outer)
		}
	}
}
