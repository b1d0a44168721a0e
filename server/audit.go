package server

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// An audit records the writes of all members' clients, in ZooKeeper's words. If
// only a client's own member did, one that hung up in time would go unrecorded.
type audit struct {
	log *slog.Logger
	// bookmark is a file that holds last while the member is stopped, since a
	// start applies much of the log again. After a crash, records are repeated.
	bookmark string
	last     znode.Zxid
	// users is who made the last write.
	users string
	// pending waits for Apply to let go of the replica's lock.
	pending [][]slog.Attr
}

func openAudit(cfg *Config) *audit {
	if cfg.Audit == nil {
		return nil
	}
	a := &audit{log: cfg.Audit, bookmark: filepath.Join(cfg.DataDir, "audit.zxid")}
	// Without a readable one, recording starts from the beginning.
	text, _ := os.ReadFile(a.bookmark)
	if last, err := strconv.ParseInt(string(text), 0, 64); err == nil {
		a.last = znode.Zxid(last)
	}
	return a
}

// resumeAudit is for when the member has caught up. A bookmark that is still
// ahead is from data that has been replaced, and must not hide new writes.
func (r *replica) resumeAudit() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.audit != nil {
		r.audit.last = min(r.audit.last, r.machine.Zxid())
	}
}

func (a *audit) close() error {
	if a == nil {
		return nil
	}
	return os.WriteFile(a.bookmark, []byte(a.last.String()), 0o600)
}

var (
	auditedOperations = map[wire.Opcode]string{
		wire.OpCreate: "create", wire.OpCreate2: "create", wire.OpCreateContainer: "create", wire.OpCreateTTL: "create",
		wire.OpCreateIfNotExists: "createIfNotExists", wire.OpDelete: "delete", wire.OpRemoveRecursive: "removeRecursive",
		wire.OpSetData: "setData", wire.OpSetACL: "setAcl", wire.OpMulti: "multiOperation",
	}
	auditedModes = []string{
		"persistent", "ephemeral", "persistent_sequential", "ephemeral_sequential",
		"container", "persistent_with_ttl", "persistent_sequential_with_ttl",
	}
)

func (a *audit) note(outcome *state.Outcome, zxid znode.Zxid) {
	if zxid <= a.last {
		return
	}
	a.last, a.users = zxid, usersForLog(&outcome.Command.Caller)
	request, reply := outcome.Request, outcome.Reply
	switch {
	case request == nil || request.Opcode == wire.OpCloseSession:
		operation := "ephemeralZNodeDeletionOnSessionCloseOrExpire"
		if outcome.Command.Kind == state.Sweep {
			operation = "deleteContainerOrTTL"
		}
		for _, change := range outcome.Changes {
			if change.Type == znode.Deleted {
				a.add(outcome.Command, operation, wire.OK, slog.String("znode", change.Path))
			}
		}
	case reply.Code == wire.MarshallingError: // The request's fields are left over from another.
		a.add(outcome.Command, auditedOperations[request.Opcode], reply.Code)
	case request.Opcode != wire.OpMulti:
		a.addOp(outcome.Command, &request.Op, &reply.Result)
	case len(reply.Results) == 0 || reply.Results[0].Opcode != wire.OpError:
		for i := range reply.Results {
			a.addOp(outcome.Command, &request.Ops[i], &reply.Results[i])
		}
	default:
		for i, part := range reply.Results {
			if part.Code != wire.OK {
				a.add(outcome.Command, auditedOperations[wire.OpMulti], part.Code, slog.String("znode", request.Ops[i].Path))
				break
			}
		}
	}
}

func (a *audit) addOp(cmd *state.Command, op *wire.Op, result *wire.Result) {
	operation := auditedOperations[op.Opcode]
	details := []slog.Attr{slog.String("znode", op.Path)}
	creates := strings.HasPrefix(operation, "create")
	if creates && result.Code == wire.OK {
		details = []slog.Attr{slog.String("znode", result.Path), slog.String("znode_type", auditedModes[op.Mode])}
	}
	// An ACL that was refused may be a password in the wrong place.
	if result.Code == wire.OK && (creates || op.Opcode == wire.OpSetACL) {
		entries := make([]string, len(op.ACL))
		for i, entry := range op.ACL {
			entries[i] = nameForLog(entry.Identity) + ":" + permLetters(entry.Perms)
		}
		details = append(details, slog.String("acl", strings.Join(entries, ",")))
	}
	a.add(cmd, operation, result.Code, details...)
}

func (a *audit) add(cmd *state.Command, operation string, code wire.Code, details ...slog.Attr) {
	if operation == "" { // A check changes nothing.
		return
	}
	record := []slog.Attr{slog.String("zxid", a.last.String()), slog.String("session", cmd.Session.String())}
	if cmd.Kind == state.Requests {
		record = append(record, slog.String("user", a.users), slog.String("ip", cmd.Caller.Addr.String()))
	}
	record = append(append(record, slog.String("operation", operation)), details...)
	if code == wire.OK {
		record = append(record, slog.String("result", "success"))
	} else {
		record = append(record, slog.String("result", "failure"), slog.Int("code", int(code)))
	}
	a.pending = append(a.pending, record)
}

func (a *audit) flush() {
	for _, record := range a.pending {
		a.log.LogAttrs(context.Background(), slog.LevelInfo, "audit", record...)
	}
	a.pending = nil
}

func usersForLog(caller *znode.Caller) string {
	users := make([]string, len(caller.Identities))
	for i, id := range caller.Identities {
		users[i] = nameForLog(id)
	}
	// It is repeated in the record of each part of a multi.
	return fmt.Sprintf("%.1024s", strings.Join(users, ";"))
}

func nameForLog(id znode.Identity) string {
	name := withoutHash(id).ID
	// A credential without a colon is its own user name, and the id of an
	// "auth" entry is ignored, so people put their password there.
	if id.Scheme == znode.SchemeDigest && (name == id.ID || znode.Digest(name) == id) || id.Scheme == znode.SchemeAuth {
		name = ""
	}
	return fmt.Sprintf("%s:%s", id.Scheme, name)
}

func permLetters(perms znode.Perms) (letters string) {
	for i, perm := range []znode.Perms{znode.PermCreate, znode.PermDelete, znode.PermRead, znode.PermWrite, znode.PermAdmin} {
		if perms&perm != 0 {
			letters += "cdrwa"[i : i+1]
		}
	}
	return letters
}
