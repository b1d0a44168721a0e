package faults_test

import (
	"math/rand/v2"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/test/faults/history"
	"github.com/coordd/coordd/znode"
)

// A user is a client that speaks the protocol itself, so that every frame is recorded.
type user struct {
	*workload
	habits
	random  *rand.Rand
	session *history.Session
	// versions holds what it last saw of each node.
	versions map[string]int32
}

func (u *user) run() {
	for u.ctx.Err() == nil {
		u.session = u.history.NewSession(u.timeout, u.patience)
		if u.follows {
			u.session.Follow()
		}
		for open := true; open && u.session.Refused == 0 && u.ctx.Err() == nil; {
			open = u.step()
			if u.hurries.Load() > 0 {
				u.sleep(4 * time.Millisecond)
			} else {
				u.sleep(time.Duration(10+u.random.IntN(60)) * time.Millisecond)
			}
		}
		// Short sessions are left to expire, so that every run shows that they do.
		for tries := 0; tries < 5 && u.timeout > time.Second && u.session.Refused == 0 && !u.close(); tries++ {
			u.sleep(20 * time.Millisecond)
		}
		u.session.Leave()
	}
}

func (u *user) connect() { u.session.Connect(pick(u.random, u.targets...)) }

func (u *user) close() (closed bool) {
	if !u.session.Connected() {
		u.connect()
	}
	return u.session.Connected() && u.session.Exchange(request(wire.OpCloseSession, "")) != nil
}

// step does one thing, and reports whether the client wants to keep its session.
func (u *user) step() (keep bool) {
	switch whim := u.random.IntN(300); {
	case !u.session.Connected(), u.fickle && whim < 4:
		u.connect()
	case u.fickle && whim < 6:
		return false
	case u.fickle && whim < 10 && u.timeout <= 2*time.Second:
		// Just too short or too long a silence for the lease that this renews.
		u.session.Exchange(request(wire.OpPing, ""))
		u.sleep(u.timeout * time.Duration(70+u.random.IntN(80)) / 100)
	default:
		var requests []wire.Request
		for range 1 + u.random.IntN(u.depth) {
			requests = append(requests, u.choose()...)
		}
		for _, op := range u.session.Exchange(requests...) {
			u.answered.Add(1)
			if op.Request.Opcode == wire.OpGetData || op.Request.Opcode == wire.OpSetData && op.Succeeded() {
				u.versions[op.Request.Path] = op.Reply.Stat.Version
			}
		}
	}
	return true
}

func request(opcode wire.Opcode, path string) wire.Request {
	return wire.Request{Op: wire.Op{Opcode: opcode, Path: path}}
}

// Few enough nodes for the clients to get in each other's way.
var playthings = []string{history.Playground + "/a", history.Playground + "/b", history.Playground + "/c", history.Playground + "/a/x"}

func (u *user) choose() []wire.Request {
	register, sync := pick(u.random, history.Registers...), request(wire.OpSync, "/")
	switch roll := u.random.IntN(100); {
	case roll < 12:
		return []wire.Request{{Op: u.setData(register)}}
	case roll < 24:
		return []wire.Request{sync, request(wire.OpGetData, register)}
	case roll < 29:
		return []wire.Request{u.session.Transaction()}
	case roll < 45:
		return []wire.Request{u.session.Transaction(u.change())}
	case roll < 53:
		return []wire.Request{u.session.Transaction(u.change(), u.change())}
	case roll < 58:
		return []wire.Request{sync, u.read()}
	case roll < 64:
		return []wire.Request{request(wire.OpPing, "")}
	case roll < 65 && u.depth > 1:
		return []wire.Request{{Op: wire.Op{Opcode: wire.OpAddWatch, Path: history.Playground, WatchKind: wire.AddRecursive}}}
	default:
		return []wire.Request{u.read()}
	}
}

func (u *user) read() wire.Request {
	read := request(pick(u.random, wire.OpGetData, wire.OpExists), pick(u.random, playthings...))
	if u.random.IntN(4) == 0 {
		read = request(wire.OpGetChildren2, history.Playground)
	}
	read.Watch = !u.follows && u.random.IntN(2) == 0
	return read
}

func (u *user) change() wire.Op {
	path := pick(u.random, playthings...)
	switch roll := u.random.IntN(100); {
	case roll < 30:
		return history.Create(path, u.session.Unique(), pick(u.random, wire.ModePersistent, wire.ModeEphemeral))
	case roll < 35 && u.fickle:
		return history.Create(history.Playground+"/e", "", wire.ModeEphemeralSequential)
	case roll < 50:
		return wire.Op{Opcode: wire.OpDelete, Path: path, Version: u.version(path)}
	case roll < 60:
		return wire.Op{Opcode: wire.OpCheck, Path: path, Version: u.version(path)}
	default:
		return u.setData(path)
	}
}

func (u *user) setData(path string) wire.Op {
	return wire.Op{Opcode: wire.OpSetData, Path: path, Data: []byte(u.session.Unique()), Version: u.version(path)}
}

func (u *user) version(path string) int32 {
	return pick(u.random, znode.AnyVersion, znode.AnyVersion, u.versions[path])
}
