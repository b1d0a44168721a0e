// Package watch is the table of who is watching which paths. It is a plain
// data structure, not safe for concurrent use, and it only says whom to tell:
// the telling is the caller's.
package watch

import (
	"iter"
	"slices"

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
	watchers map[W]*watcher[W]
	paths    map[string]*watchedPath[W]
	// recursive counts those watches by the length of their paths. Looking up
	// every ancestor of a deep path would hash it once for each of its names.
	recursive map[int]int
	// load is the sum of the watchers'.
	load int
	// firings counts the calls of Fire.
	firings uint64
}

type watcher[W comparable] struct {
	id      W
	watches map[*watchedPath[W]]*watch[W]
	// load is the sum of Weight over its paths.
	load int
	// told is the last of the table's firings that concerned it.
	told uint64
}

// A path's recursive watches are listed apart, so that a change does not have to
// visit those who watch only one of its ancestors.
const exactList, recursiveList = 0, 1

var listedModes = [...]Mode{exactList: Any &^ Recursive, recursiveList: Recursive}

type watchedPath[W comparable] struct {
	path  string
	lists [len(listedModes)][]*watch[W]
}

// A watch is all that one watcher has on one path.
type watch[W comparable] struct {
	watcher *watcher[W]
	// positions says where it is in each list of its path's that has it.
	positions [len(listedModes)]int32
	mode      Mode
}

// Weight is what watching a path counts for: one, or more if it is very long.
func Weight(path string) int { return 1 + len(path)/512 }

// Load returns the Weight of all that one watcher watches, and of all that all do.
func (t *Table[W]) Load(id W) (own, total int) {
	if who := t.watchers[id]; who != nil {
		own = who.load
	}
	return own, t.load
}

// Size counts the watchers, the watched paths, and the pairs of the two.
func (t *Table[W]) Size() (watchers, paths, watches int) {
	for _, who := range t.watchers {
		watches += len(who.watches)
	}
	return len(t.watchers), len(t.paths), watches
}

// Paths returns the paths that one watcher watches, in no order, and their number.
func (t *Table[W]) Paths(id W) (paths iter.Seq[string], count int) {
	watches := t.watchesOf(id)
	return func(yield func(string) bool) {
		for at := range watches {
			if !yield(at.path) {
				return
			}
		}
	}, len(watches)
}

// All yields each watcher with the paths that it watches.
func (t *Table[W]) All() iter.Seq2[W, iter.Seq[string]] {
	return func(yield func(W, iter.Seq[string]) bool) {
		for id := range t.watchers {
			if paths, _ := t.Paths(id); !yield(id, paths) {
				return
			}
		}
	}
}

func (t *Table[W]) watchesOf(id W) map[*watchedPath[W]]*watch[W] {
	if who := t.watchers[id]; who != nil {
		return who.watches
	}
	return nil
}

// Add sets watches. Setting one twice is the same as setting it once.
func (t *Table[W]) Add(id W, path string, mode Mode) {
	if t.Empty() {
		// New maps also let go of the room that the old ones had grown to.
		t.watchers, t.paths, t.recursive = map[W]*watcher[W]{}, map[string]*watchedPath[W]{}, map[int]int{}
	}
	who, at := t.watchers[id], t.paths[path]
	if who == nil {
		who = &watcher[W]{id: id, watches: map[*watchedPath[W]]*watch[W]{}}
		t.watchers[id] = who
	}
	if at == nil {
		at = &watchedPath[W]{path: path}
		t.paths[path] = at
	}
	w := who.watches[at]
	if w == nil {
		w = &watch[W]{watcher: who}
		who.watches[at] = w
		who.load, t.load = who.load+Weight(path), t.load+Weight(path)
	}
	t.set(at, w, w.mode|mode)
}

// Modes returns the watches that a watcher has on path.
func (t *Table[W]) Modes(id W, path string) Mode {
	if w := t.watchesOf(id)[t.paths[path]]; w != nil {
		return w.mode
	}
	return 0
}

// Remove removes watches and reports whether there were any.
func (t *Table[W]) Remove(id W, path string, mode Mode) bool {
	at := t.paths[path]
	w := t.watchesOf(id)[at]
	if w == nil || w.mode&mode == 0 {
		return false
	}
	t.set(at, w, w.mode&^mode)
	return true
}

// RemoveAll removes all of a watcher's watches.
func (t *Table[W]) RemoveAll(id W) {
	for at, w := range t.watchesOf(id) {
		t.set(at, w, 0)
	}
}

// Empty reports whether nobody is watching anything.
func (t *Table[W]) Empty() bool { return len(t.watchers) == 0 }

// Fire appends to dst each watcher that a change concerns, once however many
// of its watches match, and removes the one-shot watches that fired.
func (t *Table[W]) Fire(dst []W, event znode.EventType, path string) []W {
	t.firings++
	fired := firedBy[event]
	for above := path; fired&Recursive != 0 && len(t.recursive) > 0; above, _, _ = znode.Split(above) {
		if t.recursive[len(above)] > 0 {
			dst = t.fireList(dst, t.paths[above], recursiveList, fired)
		}
		if len(above) <= len("/") {
			break
		}
	}
	return t.fireList(dst, t.paths[path], exactList, fired)
}

func (t *Table[W]) fireList(dst []W, at *watchedPath[W], list int, fired Mode) []W {
	if at == nil {
		return dst
	}
	// Going backwards, a removal moves only a watch that has had its turn.
	for _, w := range slices.Backward(at.lists[list]) {
		matched := w.mode & listedModes[list] & fired
		if matched != 0 && w.watcher.told != t.firings {
			w.watcher.told, dst = t.firings, append(dst, w.watcher.id)
		}
		if spent := matched & oneShot; spent != 0 {
			t.set(at, w, w.mode&^spent)
		}
	}
	return dst
}

// set changes a watch's mode, and forgets whatever that leaves without watches.
func (t *Table[W]) set(at *watchedPath[W], w *watch[W], mode Mode) {
	for list, modes := range listedModes {
		if was, is := w.mode&modes != 0, mode&modes != 0; is && !was {
			w.positions[list], at.lists[list] = int32(len(at.lists[list])), append(at.lists[list], w)
		} else if was && !is {
			at.unlist(w, list)
		}
	}
	if length := len(at.path); mode&^w.mode&Recursive != 0 {
		t.recursive[length]++
	} else if w.mode&^mode&Recursive != 0 {
		if t.recursive[length]--; t.recursive[length] == 0 {
			delete(t.recursive, length)
		}
	}
	if w.mode = mode; mode != 0 {
		return
	}
	who := w.watcher
	who.load, t.load = who.load-Weight(at.path), t.load-Weight(at.path)
	if delete(who.watches, at); len(who.watches) == 0 {
		delete(t.watchers, who.id)
	}
	if len(at.lists[exactList])+len(at.lists[recursiveList]) == 0 {
		delete(t.paths, at.path)
	}
}

// unlist moves the last of a list into w's position.
func (at *watchedPath[W]) unlist(w *watch[W], list int) {
	watches, position := at.lists[list], w.positions[list]
	last := len(watches) - 1
	watches[position], watches[last].positions[list] = watches[last], position
	at.lists[list] = slices.Delete(watches, last, last+1)
}
