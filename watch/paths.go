package watch

import (
	"iter"
	"maps"
)

// Paths returns the paths that one watcher watches, in no order, and their number.
func (t *Table[W]) Paths(watcher W) (paths iter.Seq[string], count int) {
	return maps.Keys(t.paths[watcher]), len(t.paths[watcher])
}
