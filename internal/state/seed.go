package state

import (
	"fmt"
	"math"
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

// zxidsPerMilli is a rate of writes that no ensemble can reach, ten million a
// second. At that rate the zxid lasts 29,000 years.
const zxidsPerMilli = 10_000

// StartAfresh makes an old state fit to found a new ensemble at the time now.
//
// The zxid passes any that can have been issued since the last entry, whether by
// the old ensemble or by another started from this state, so fencing tokens keep
// rising. No session can be resumed, since its client may have seen changes that
// are lost. Each keeps its ephemeral nodes for one timeout, until its client's
// lease has run out.
func (m *Machine) StartAfresh(now time.Time) error {
	elapsed := now.UnixMilli() - m.entry.UnixMillis
	if elapsed < 0 || elapsed > (math.MaxInt64-int64(m.zxid))/zxidsPerMilli/2 {
		return fmt.Errorf("the last entry is from %v, but this machine's clock says %v; correct the clock, or zxids could repeat",
			m.LastEntryTime().UTC().Format(time.RFC3339Nano), now.UTC().Format(time.RFC3339Nano))
	}
	m.zxid, m.entry.UnixMillis = m.zxid+znode.Zxid(elapsed*zxidsPerMilli), now.UnixMilli()
	for _, s := range m.Sessions.Sessions() {
		m.Sessions.Get(s.ID).Password = session.PasswordHash{} // The hash of no password.
	}
	return nil
}
