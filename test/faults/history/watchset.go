package history

import (
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// A watchSet is the watches that a client believes it has.
type watchSet map[watch]bool

type watch struct {
	kind watchKind
	path string
}

type watchKind int

const (
	onData watchKind = iota
	onCreation
	onChildren
	onSubtree // persistent and recursive
)

// add notes the watches that an answered request has set.
func (w watchSet) add(op *Op) {
	switch request := &op.Request; {
	case request.Opcode == wire.OpAddWatch:
		w[watch{onSubtree, request.Path}] = true
	case !request.Watch:
	case op.Succeeded() && request.Opcode == wire.OpGetChildren2:
		w[watch{onChildren, request.Path}] = true
	case op.Succeeded():
		w[watch{onData, request.Path}] = true
	case request.Opcode == wire.OpExists:
		w[watch{onCreation, request.Path}] = true
	}
}

// fire reports whether a change is announced, and removes the watches it uses up.
func (w watchSet) fire(event znode.EventType, path string) (fired bool) {
	for candidate := range w {
		switch {
		case candidate.kind == onSubtree:
			fired = fired || event != znode.ChildrenChanged && under(candidate.path, path)
		case candidate.path != path:
		case event == znode.Deleted, (event == znode.ChildrenChanged) == (candidate.kind == onChildren):
			fired = true
			delete(w, candidate)
		}
	}
	return fired
}

func (w watchSet) since(zxid znode.Zxid) wire.Watches {
	restored := wire.Watches{Since: zxid}
	lists := watchLists(&restored)
	for each := range w {
		*lists[each.kind] = append(*lists[each.kind], each.path)
	}
	return restored
}

func watchLists(w *wire.Watches) map[watchKind]*[]string {
	return map[watchKind]*[]string{onData: &w.Data, onCreation: &w.Exist, onChildren: &w.Children, onSubtree: &w.Recursive}
}
