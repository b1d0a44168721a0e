package history

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

const (
	// Playground may be changed in any way by Session.Transaction, and watched.
	Playground = "/playground"
	// Journal has a child for each applied write, whose data is the write's name.
	Journal = "/journal"
	// Fenced takes a sequential node for each write made under a Grant. It is
	// named for the resource and a dash, and holds the token in decimal.
	Fenced = "/fenced"

	journalEntry = Journal + "/"
	// A session has a node here with one ephemeral child, so the node's pzxid
	// ends up as the zxid at which the session ended.
	sessionsRoot  = "/sessions"
	registersRoot = "/registers"
)

// Registers take plain setData, with values that never repeat.
var Registers = []string{registersRoot + "/a", registersRoot + "/b", registersRoot + "/c"}

func sessionPath(id session.ID) string { return sessionsRoot + "/" + id.String() }

func under(root, path string) bool { return path == root || strings.HasPrefix(path, root+"/") }

// modelled reports whether the journal accounts for every change to a node.
func modelled(path string) bool {
	return under(Playground, path) || under(Journal, path) || under(sessionsRoot, path)
}

// Begin creates the nodes that a history needs, at any member's address.
func Begin(address string) (*History, error) {
	conn, err := wiretest.Open(address, time.Minute)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	for _, path := range slices.Concat([]string{Playground, Journal, Fenced, sessionsRoot, registersRoot}, Registers) {
		if reply, err := conn.Call(wire.Request{Op: Create(path, "", wire.ModePersistent)}); err != nil {
			return nil, err
		} else if reply.Code != wire.OK {
			return nil, fmt.Errorf("create %s: %v", path, reply.Code)
		}
	}
	h := &History{began: time.Now()}
	h.Initial, err = ReadTree(address)
	return h, err
}

// Create returns a create with the open ACL.
func Create(path, data string, mode wire.CreateMode) wire.Op {
	return wire.Op{Opcode: wire.OpCreate2, Path: path, Data: []byte(data), ACL: znode.OpenACL(), Mode: mode}
}

// Unique returns a value that no other call does.
func (s *Session) Unique() string {
	s.values++
	return fmt.Sprintf("%v.%d", s.ID, s.values)
}

// Transaction returns a write that appends to the journal and carries out the
// parts, if there are any.
func (s *Session) Transaction(parts ...wire.Op) wire.Request {
	entry := Create(journalEntry, s.Unique(), wire.ModeSequential)
	if len(parts) == 0 {
		return wire.Request{Op: entry}
	}
	// The entry comes first, so that a failure has something to undo.
	return wire.Request{Op: wire.Op{Opcode: wire.OpMulti}, Ops: append([]wire.Op{entry}, parts...)}
}

func (op *Op) parts() []wire.Op {
	if op.Request.Opcode == wire.OpMulti {
		return op.Request.Ops
	}
	return []wire.Op{op.Request.Op}
}

// journalName is empty unless the request is a Transaction.
func (op *Op) journalName() string {
	if first := op.parts()[0]; first.Path == journalEntry {
		return string(first.Data)
	}
	return ""
}
