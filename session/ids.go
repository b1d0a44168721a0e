package session

import (
	"iter"
	"maps"
)

// IDs yields the ID of every session, in no order. Unlike All, it lets the table
// change between steps: a session that stays throughout is yielded once.
func (t *Table) IDs() iter.Seq[ID] { return maps.Keys(t.byID) }
