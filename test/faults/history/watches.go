package history

import (
	"cmp"
	"slices"
	"sort"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// checkWatches works out which events must precede each reply on a connection.
// An event that is missing, extra, early, late or out of order makes a difference.
func (c *checker) checkWatches(s *Session, conn *Conn, changes []change) {
	if len(conn.Ops) == 0 {
		return
	}
	first := conn.Ops[0]
	resumed := first.Request.Opcode == wire.OpResumeWatches
	if (resumed || first.Request.Opcode == wire.OpSetWatches2) && first.Reply == nil {
		return // There is no telling at which zxid the watches were set.
	}
	watches, ahead := watchSet{}, changes
	dueBy := func(zxid znode.Zxid) (due []wire.Event) {
		passed := countUpTo(ahead, zxid)
		for _, event := range ahead[:passed] {
			if !resumed {
				event.Position = 0
			}
			if len(watches) > 0 && watches.fire(event.Type, event.Path) {
				due = append(due, event)
			}
		}
		ahead = ahead[passed:]
		return due
	}
	if from := first.Request.Watches; resumed {
		if first.Reply.Gap {
			from.Since, from.Position = first.Reply.Zxid, 0
		}
		watches[watch{onSubtree, Playground}] = true
		if ahead = changes[countUpTo(changes, from.Since):]; from.Position > 0 {
			ahead = changes[min(len(changes), countUpTo(changes, from.Since-1)+int(from.Position)):]
		}
	}

	var got []wire.Event
	for _, op := range conn.Ops {
		got = append(got, op.Events...)
		zxid, ok := op.shown()
		if !ok {
			continue
		}
		want := dueBy(zxid)
		if op.Request.Opcode == wire.OpSetWatches2 {
			want = restore(watches, op.Request.Watches, changes[:countUpTo(changes, zxid)])
			// What happened while the client was away is told in no particular order.
			for _, events := range [][]wire.Event{got, want} {
				slices.SortFunc(events, func(a, b wire.Event) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Type, b.Type)) })
			}
		}
		if !slices.Equal(got, want) {
			c.report(WatchEvents, "session %v on member %d: %v came after the events\n\t%v, not\n\t%v", s.ID, conn.Member, op, got, want)
			return
		}
		got = nil
		watches.add(op)
	}
	got = append(got, conn.LastEvents...)
	if want := dueBy(lastZxid); len(got) > len(want) || !slices.Equal(got, want[:len(got)]) {
		c.report(WatchEvents, "session %v on member %d: the connection ended with the events\n\t%v, which do not begin\n\t%v",
			s.ID, conn.Member, got, want[:min(len(want), len(got)+1)])
	}
}

const lastZxid = znode.Zxid(1<<63 - 1)

func countUpTo(changes []change, zxid znode.Zxid) int {
	return sort.Search(len(changes), func(i int) bool { return changes[i].Zxid > zxid })
}

// restore sets the watches of a setWatches, but returns an event instead for
// each one-shot watch that the past has overtaken.
func restore(watches watchSet, request wire.Watches, past []change) (events []wire.Event) {
	for kind, paths := range watchLists(&request) {
		for _, at := range *paths {
			if event := missed(watch{kind, at}, request.Since, past); event != 0 {
				events = append(events, wire.Event{Zxid: wire.NoZxid, Type: event, Path: at})
			} else {
				watches[watch{kind, at}] = true
			}
		}
	}
	return events
}

// missed returns the event that sums up what a watch has missed, if anything.
// As in ZooKeeper, a node that came and went meanwhile goes unnoticed, and a
// persistent watch does not catch up.
func missed(w watch, since znode.Zxid, past []change) znode.EventType {
	fired, exists := false, w.kind != onCreation
	for _, next := range past[countUpTo(past, since):] {
		if next.Path == w.path {
			fired = fired || watchSet{w: true}.fire(next.Type, next.Path)
			exists = next.Type != znode.Deleted
		}
	}
	switch {
	case !fired || w.kind == onSubtree || w.kind == onCreation && !exists:
		return 0
	case !exists:
		return znode.Deleted
	default:
		return [...]znode.EventType{onData: znode.DataChanged, onCreation: znode.Created, onChildren: znode.ChildrenChanged}[w.kind]
	}
}
