// Package state is the replicated state machine: the tree, the sessions and
// the zxid. Given the same batches, every Machine reaches the same state and
// the same outcomes. No input makes it panic or fail.
package state

import (
	"crypto/subtle"
	"fmt"
	"strings"
	"time"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// A Machine is the state that members agree on. Any number of goroutines may
// read it at once, but Apply and Snapshot must have it to themselves.
type Machine struct {
	Tree     *znode.Tree
	Sessions session.Table
	zxid     znode.Zxid

	// Scratch space for Apply.
	entry   Entry
	command Command
	request wire.Request
	reply   wire.Reply
	outcome Outcome
	// ceiling is the size that the transaction under way may give the tree.
	ceiling int64
}

// New returns the state of a new ensemble.
func New() *Machine { return &Machine{Tree: znode.NewTree()} }

// Zxid returns the number of the last transaction.
func (m *Machine) Zxid() znode.Zxid { return m.zxid }

// An Entry is a batch of commands at its place in the log.
type Entry struct {
	Commands []byte
	// Term and UnixMillis are those of the leader that logged the entry.
	Term       uint64
	UnixMillis int64
	// Now starts this member's own count of the leases that the entry renews.
	Now session.Instant
}

// An Outcome is what one step of a command did. Its parts are to be delivered
// in the order in which they stand here.
type Outcome struct {
	Command *Command
	Changes []znode.Change
	// Reply answers the oldest unanswered request of Command.Conn.
	Reply *wire.Reply
	// Request is what Reply answers.
	Request *wire.Request
	// Verdict answers an Open, a Resume or a Configure.
	Verdict Verdict
	// Evicted is a connection that no longer speaks for its session.
	Evicted session.ConnID
	// Timeout is that of a session which has expired.
	Timeout time.Duration
	// TreeFull says that the write was refused for Command.MaxTreeBytes.
	TreeFull bool
	// OverQuota is the path of a soft quota that the write went over.
	OverQuota string
}

// A Verdict is the result of a handshake, an expiry or a Configure.
type Verdict uint8

const (
	// NoVerdict is the Verdict of every other outcome.
	NoVerdict Verdict = iota
	// Accepted means that it took effect: the connection now owns the session.
	Accepted
	// Expired means that there is no such session now, or that the password is wrong.
	Expired
	// Overtaken means that nothing happened and a fresh attempt may succeed.
	Overtaken
	// FromTheFuture means that the client has seen a zxid that this ensemble has not.
	FromTheFuture
	// Crowded means that there are too many sessions to open another.
	Crowded
)

// Apply carries out an entry's commands. It calls deliver after each step,
// when the Machine can be read and shows exactly the steps so far. The Outcome
// is valid only during that call.
func (m *Machine) Apply(entry Entry, deliver func(*Outcome)) {
	m.entry = entry
	for cmd := range commands(entry.Commands, &m.command) {
		m.outcome = Outcome{Command: cmd}
		switch cmd.Kind {
		case Requests:
			m.applyRequests(cmd, deliver)
			continue
		case Open, Resume:
			m.outcome.Verdict = m.handshake(cmd)
		case Expire:
			m.expire(cmd)
		case Sweep:
			m.sweep(cmd.Path)
		case Configure:
			m.outcome.Verdict = m.configure(cmd)
		}
		deliver(&m.outcome)
	}
}

func (m *Machine) applyRequests(cmd *Command, deliver func(*Outcome)) {
	lease := m.Sessions.Get(cmd.Session)
	if lease == nil || lease.Owner != cmd.Conn {
		m.outcome.Evicted = cmd.Conn
		deliver(&m.outcome)
		return
	}
	lease.Renew(m.entry.Now)
	for frames := jute.Decoder(cmd.Frames); len(frames.Buffer()) > 0 && m.outcome.Evicted == 0; {
		var frame []byte
		jute.Bytes(&frames, &frame)
		m.outcome = Outcome{Command: cmd, Reply: &m.reply, Request: &m.request}
		m.write(frame, lease)
		deliver(&m.outcome)
	}
}

func (m *Machine) handshake(cmd *Command) Verdict {
	if cmd.LastZxidSeen > m.zxid {
		return FromTheFuture
	}
	if cmd.Kind == Open {
		if cmd.MaxSessions > 0 && int64(m.Sessions.Len()) >= cmd.MaxSessions {
			return Crowded
		}
		opened := session.Session{
			ID: cmd.Session, Password: cmd.Password, Owner: cmd.Conn, Timeout: cmd.Timeout, LongestTimeout: cmd.Timeout,
		}
		if !m.Sessions.Add(opened, m.entry.Now) {
			return Overtaken
		}
		m.zxid++
		return Accepted
	}
	lease := m.Sessions.Get(cmd.Session)
	switch {
	case lease == nil || subtle.ConstantTimeCompare(lease.Password[:], cmd.Password[:]) == 0:
		return Expired
	case lease.Owner != cmd.PreviousOwner:
		return Overtaken
	}
	m.outcome.Evicted = lease.Owner
	lease.Resume(cmd.Conn, cmd.Timeout, m.entry.Now)
	return Accepted
}

func (m *Machine) expire(cmd *Command) {
	lease := m.Sessions.Get(cmd.Session)
	if lease != nil && (cmd.Term == AnyTerm || lease.Renewals == cmd.Renewals && m.entry.Term == cmd.Term) {
		m.endSession(lease)
		m.outcome.Verdict, m.outcome.Timeout = Expired, lease.Timeout
	}
}

func (m *Machine) endSession(lease *session.Lease) {
	m.zxid++
	tx := m.Tree.Begin(m.zxid, m.entry.UnixMillis, nil)
	tx.DeleteEphemerals(lease.ID)
	m.Sessions.Remove(lease)
	m.outcome.Changes, m.outcome.Evicted = tx.Commit(), lease.Owner
}

func (m *Machine) sweep(path string) {
	tx := m.Tree.Begin(m.zxid+1, m.entry.UnixMillis, nil)
	tx.DeleteUnwanted(path)
	if m.outcome.Changes = tx.Commit(); len(m.outcome.Changes) > 0 {
		m.zxid++
	}
}

// configure uses a zxid only if the list has changed. That is its version.
func (m *Machine) configure(cmd *Command) Verdict {
	const versionKey = "version="
	n := m.Tree.Lookup(znode.ConfigPath)
	if n == nil || n.Stat().Mzxid != cmd.Version || strings.HasPrefix(string(n.Data()), cmd.Members+versionKey) {
		return Overtaken
	}
	m.zxid++
	data := []byte{} // A lone server's is empty.
	if cmd.Members != "" {
		data = fmt.Appendf(nil, "%s%s%x", cmd.Members, versionKey, int64(m.zxid))
	}
	tx := m.Tree.Begin(m.zxid, m.entry.UnixMillis, nil)
	tx.SetConfig(data)
	m.outcome.Changes = tx.Commit()
	return Accepted
}
