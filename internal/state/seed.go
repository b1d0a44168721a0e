package state

import (
	"time"

	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// Assemble returns a Machine with a state that was reached elsewhere, by the
// time at. It is for taking a Snapshot of.
func Assemble(tree *znode.Tree, sessions []session.Session, zxid znode.Zxid, at time.Time) *Machine {
	m := New()
	m.Tree, m.zxid, m.entry.UnixMillis = tree, zxid, at.UnixMilli()
	for _, s := range sessions {
		m.Sessions.Add(s, 0)
	}
	return m
}

// LastEntryTime returns the time that the leader gave the last entry applied.
func (m *Machine) LastEntryTime() time.Time { return time.UnixMilli(m.entry.UnixMillis) }
