//go:build external

package differential

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// A generator makes up steps. It keeps a rough picture of the tree, only so
// that enough requests succeed: it never decides what a reply should be.
type generator struct {
	*rand.Rand
	actors [clients]actor
	actor  *actor   // whose step is being made
	paths  []string // of the nodes believed to exist, oldest first
	stats  map[string]znode.Stat
}

// An actor is what the generator knows of a client.
type actor struct {
	connected, inSession, hadSession bool
	// fresh holds from a handshake until the client's next step.
	fresh    bool
	lastZxid znode.Zxid
	watched  []string
}

func newGenerator(seed uint64) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(seed, 0)), stats: map[string]znode.Stat{}}
}

func (g *generator) next() step {
	client := g.IntN(clients)
	// Leaving a client away for a while gives its watches something to miss.
	if !g.actors[client].connected && g.chance(60) {
		client = g.IntN(clients)
	}
	g.actor = &g.actors[client]
	st := g.nextFor(g.actor)
	st.Client = client
	return st
}

func (g *generator) nextFor(a *actor) step {
	if !a.connected {
		return g.connect(a)
	}
	if a.fresh {
		a.fresh = false
		return g.greet()
	}
	switch n := g.IntN(1000); {
	case n < 10:
		return step{HangUp: true}
	case n < 15:
		return step{Dial: g.dial(true)}
	case n < 25:
		return alone(request(wire.OpCloseSession, ""))
	case n < 35:
		return g.fatal()
	case n < 55:
		return alone(g.auth())
	case n < 60:
		return g.unlock()
	case n < 110:
		// Alone, since ZooKeeper judges the requests behind it by the mode,
		// but stores the node by the opcode.
		return alone(wire.Request{Op: g.oddCreate()})
	case n < 150:
		return g.malformed()
	case n < 400:
		return g.burst(2 + g.IntN(pick(g, 5, 10, 30)))
	default:
		return g.burst(1)
	}
}

func alone(r wire.Request) step { return step{Requests: []wire.Request{r}} }

func (g *generator) connect(a *actor) step {
	d := g.dial(a.inSession || a.hadSession && g.chance(30))
	// Only while disconnected: see TestDeliberateDifferences.
	d.WrongPassword = d.Resume && g.chance(20)
	d.FromFuture = g.chance(8)
	return step{Dial: d}
}

func (g *generator) dial(resume bool) *dial {
	least, most := timeless.minTimeoutMillis, timeless.maxTimeoutMillis
	d := &dial{Member: g.IntN(members), Resume: resume, HasReadOnly: g.chance(50)}
	d.ReadOnly = d.HasReadOnly && g.chance(30)
	d.TimeoutMillis = pick(g, -1, 0, least-1, least, least+g.Int32N(most-least), most, most+1, math.MaxInt32)
	return d
}

// greet is what a real client sends first on a connection.
func (g *generator) greet() step {
	var st step
	if g.chance(60) {
		// Only one, and first: ZooKeeper answers auth ahead of queued requests.
		st.Requests = append(st.Requests, g.auth())
	}
	st.Requests = append(st.Requests, g.setWatches())
	return st
}

func (g *generator) auth() wire.Request {
	switch n := g.IntN(100); {
	case n < 10:
		return auth(znode.SchemeDigest, superCredential)
	case n < 15:
		return auth(znode.SchemeIP, "ignored")
	default:
		return auth(znode.SchemeDigest, pick(g, credentials...))
	}
}

// unlock keeps a strict ACL on the root from starving the rest of a run.
func (g *generator) unlock() step {
	open := request(wire.OpSetACL, "/")
	open.ACL = znode.OpenACL()
	return step{Requests: []wire.Request{auth(znode.SchemeDigest, superCredential), open}}
}

func (g *generator) burst(n int) step {
	var st step
	// ZooKeeper may check a write behind setACL against the old list, and one
	// behind an ephemeral container against the wrong kind of node.
	onlyReads := false
	for len(st.Requests) < n {
		r := g.ordinary()
		if onlyReads {
			r = g.read()
		}
		onlyReads = onlyReads || r.Opcode == wire.OpSetACL || slices.ContainsFunc(r.Ops, isEphemeralContainer)
		st.Requests = append(st.Requests, r)
		if len(r.ACL) > 0 && r.ACL[0] != znode.OpenACL()[0] { // Chance alone seldom reads a strict list.
			st.Requests = append(st.Requests, request(wire.OpGetACL, r.Path))
		}
	}
	return st
}

// fatal returns a request that costs the client its connection.
func (g *generator) fatal() step {
	switch g.IntN(4) {
	case 0:
		return alone(auth(pick(g, "unknown", "", "sasl", "world", "auth", "Digest"), "ann:1"))
	case 1:
		return alone(request(wire.OpCheck, g.oldPath()))
	case 2:
		st := alone(request(wire.OpWhoAmI, ""))
		st.Resize = -1 - g.IntN(headerBytes-1)
		return st
	default:
		return alone(request(pick[wire.Opcode](g, 10, 23, 99, 108, 499, -2, math.MaxInt32), ""))
	}
}

// malformed cuts short only reads, as a truncated write can stop ZooKeeper.
func (g *generator) malformed() step {
	switch n := g.IntN(100); {
	case n < 25:
		r := g.read()
		if g.chance(50) {
			r = wire.Request{Op: g.write()}
		}
		r.Xid = g.Int32()
		return step{Requests: []wire.Request{r}, Resize: 1 + g.IntN(20)}
	case n < 40:
		stranger := pick(g, wire.OpSetACL, wire.OpExists, wire.OpGetChildren2, wire.OpSync)
		r := request(pick(g, wire.OpMulti, wire.OpMultiRead), "")
		r.Ops = []wire.Op{g.write(), {Opcode: pick(g, stranger, wire.OpGetData), Path: "/", ACL: znode.OpenACL()}}
		return alone(r)
	default:
		r := g.read()
		r.Xid = g.Int32()
		return step{Requests: []wire.Request{r}, Resize: -1 - g.IntN(len(contents(r))-headerBytes)}
	}
}

// learn updates the picture from what a step caused.
func (g *generator) learn(st step, seen []observation) {
	acting, requests := &g.actors[st.Client], st.Requests
	for _, o := range seen {
		a := &g.actors[o.Client]
		switch {
		case o.Handshake != nil && o.Handshake.Session != 0:
			a.inSession, a.hadSession, a.fresh, a.watched = true, true, true, nil
		case o.isSettling():
			a.connected = true
			if !a.fresh {
				a.lastZxid = o.Reply.Zxid
			}
		case o.Closed:
			a.connected = false
		case o.Reply != nil:
			g.learnResult(requests[0].Op, o.Reply.Result)
			for i, part := range o.Reply.Results {
				g.learnResult(requests[0].Ops[i], part)
			}
			requests = requests[1:]
		}
	}
	if st.HangUp {
		acting.connected = false
	}
}

func (g *generator) learnResult(op wire.Op, result wire.Result) {
	if result.Code == wire.NoNode && op.ACL == nil || result.Code == wire.OK && result.Opcode == wire.OpDelete {
		g.paths = slices.DeleteFunc(g.paths, func(path string) bool { return path == op.Path })
	}
	if result.Code != wire.OK {
		return
	}
	switch result.Opcode {
	case wire.OpCloseSession:
		g.actor.inSession = false
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
		g.stats[result.Path] = result.Stat
		if !slices.Contains(g.paths, result.Path) {
			g.paths = append(g.paths, result.Path)
		}
	default:
		if result.Stat != (znode.Stat{}) {
			g.stats[op.Path] = result.Stat
		}
	}
}
