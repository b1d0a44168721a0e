package classic_test

import (
	"slices"
	"testing"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/bully"
	"github.com/coordd/coordd/classic/changroberts"
	"github.com/coordd/coordd/classic/check"
	"github.com/coordd/coordd/classic/explore"
	"github.com/coordd/coordd/classic/ricart"
	"github.com/coordd/coordd/classic/ricarttoken"
	"github.com/coordd/coordd/classic/sim"
	"github.com/coordd/coordd/classic/snapshot"
	"github.com/coordd/coordd/classic/tokenring"
)

// These tests show that the others can fail, by running them on machines with
// one rule changed.

// noTieBreak is Ricart-Agrawala that yields to a request with the same time as its own.
type noTieBreak struct {
	*ricart.Peer
	asked ricart.Message
}

func (b *noTieBreak) Acquire(out *classic.Output[ricart.Message]) {
	b.Peer.Acquire(out)
	b.asked = out.Events[len(out.Events)-1].Message
}

func (b *noTieBreak) Receive(from classic.ID, m ricart.Message, out *classic.Output[ricart.Message]) {
	if !m.Reply && m == b.asked {
		m.Time--
	}
	b.Peer.Receive(from, m, out)
}

// mute is Ricart-Agrawala that never sends its deferred replies.
type mute struct{ *ricart.Peer }

func (b mute) Release(*classic.Output[ricart.Message]) {
	b.Peer.Release(new(classic.Output[ricart.Message]))
}

// chatty is the token algorithm that broadcasts even when it has the token.
type chatty struct {
	*ricarttoken.Peer
	place classic.Place
}

func (b chatty) Acquire(out *classic.Output[ricarttoken.Message]) {
	if b.Peer.Acquire(out); out.Entered() {
		out.SendEach(b.place.Others(), ricarttoken.Message{})
	}
}

// trusting is the token ring that takes any probe for the token.
type trusting struct{ *tokenring.Peer }

func (b trusting) Receive(from classic.ID, m tokenring.Message, out *classic.Output[tokenring.Message]) {
	if b.Peer.Receive(from, m, out); m == tokenring.Probe {
		b.Peer.Receive(from, tokenring.Token, out)
	}
}

func (m mutex[M]) wantCaught(t *testing.T, complaint string, broken func(classic.Place) classic.Mutex[M]) {
	t.Helper()
	m.new = broken
	wantCaught(t, falsify(m.works), complaint)
	config := m.exploration(twice)
	config.Horizon = 5 * ms
	_, err := explore.Run(config)
	wantCaught(t, err, complaint)
}

func TestBrokenMutexesAreCaught(t *testing.T) {
	t.Parallel()
	ricartMutex.wantCaught(t, "held the mutex", func(p classic.Place) classic.Mutex[ricart.Message] { return &noTieBreak{Peer: ricart.New(p)} })
	ricartMutex.wantCaught(t, "starved", func(p classic.Place) classic.Mutex[ricart.Message] { return mute{ricart.New(p)} })
	tokenMutex.wantCaught(t, "messages: got", func(p classic.Place) classic.Mutex[ricarttoken.Message] { return chatty{ricarttoken.New(p), p} })
	ringMutex.wantCaught(t, "held the mutex", func(p classic.Place) classic.Mutex[tokenring.Message] { return trusting{tokenring.New(p)} })
}

// meek is Chang-Roberts that passes on smaller IDs too.
type meek struct {
	classic.Elector[changroberts.Message]
	place classic.Place
}

func (b meek) Receive(from classic.ID, m changroberts.Message, out *classic.Output[changroberts.Message]) {
	if !m.Elected && m.ID < b.place.Self {
		out.Send(b.place.After(b.place.Self), m)
		return
	}
	b.Elector.Receive(from, m, out)
}

// silentLeader is the bully that sends no heartbeats.
type silentLeader struct{ *bully.Peer }

func (b silentLeader) Timeout(timer classic.Timer, out *classic.Output[bully.Message]) {
	b.Peer.Timeout(timer, out)
	out.Events = slices.DeleteFunc(out.Events, func(e classic.Event[bully.Message]) bool { return e.Message == bully.Heartbeat })
}

func TestBrokenElectionsAreCaught(t *testing.T) {
	t.Parallel()
	wantCaught(t, falsify(func(s scenario) error {
		return ringElects(s, func(p classic.Place) classic.Elector[changroberts.Message] { return meek{changroberts.New(p), p} })
	}), "leader: got")
	wantCaught(t, falsify(func(s scenario) error {
		return bullyRecovers(s, func(p classic.Place) classic.Elector[bully.Message] { return silentLeader{bullyConfig.New(p)} })
	}), "changes: got")
}

// lateMarker is Chandy-Lamport that lets one transfer out ahead of its markers.
type lateMarker struct {
	classic.Machine[banking]
	held []classic.Event[banking]
}

func (b *lateMarker) Receive(from classic.ID, m banking, out *classic.Output[banking]) {
	b.Machine.Receive(from, m, out)
	out.Events = slices.DeleteFunc(out.Events, func(e classic.Event[banking]) bool {
		if e.Kind == classic.Sent {
			b.held = append(b.held, e)
		}
		return e.Kind == classic.Sent
	})
	out.SetTimer(flush, 2*ms)
}

const flush classic.Timer = 100

func (b *lateMarker) Timeout(timer classic.Timer, out *classic.Output[banking]) {
	if timer != flush {
		b.Machine.Timeout(timer, out)
	}
	out.Events, b.held = append(out.Events, b.held...), nil
}

func TestBrokenSnapshotIsCaught(t *testing.T) {
	t.Parallel()
	run := func(s scenario) (classic.Trace[banking], snapshot.Graph) {
		graph, machines := s.bank()
		world := sim.New(s.Config, func(p classic.Place) *lateMarker { return &lateMarker{Machine: machines(p)} })
		world.Run(time.Second)
		return world.Trace(), graph
	}
	wantCaught(t, falsify(func(s scenario) error { return snapshotsAreTrue(run(s)) }), "snapshot 1")
	wantCaught(t, falsify(func(s scenario) error {
		full, _ := run(s)
		trace := full.Without(snapshot.MarkerKind)
		cut, _ := check.RecordedCut(trace, s.Nodes, 1)
		return wantEqual("orphans", len(check.Cross(trace, cut).Orphans), 0)
	}), "orphans")
}
