//go:build external

package speed_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/internal/wiretest"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/znode"
)

// The rows of BenchmarkWide that are about sessions and watches.

func sessionChurn(t *target) []figure {
	parent := t.newParent(0)
	rate := t.rate(30, 1, func(n int) error {
		conn, err := wiretest.Open(t.address(n), patientTimeout)
		if err != nil {
			return err
		}
		// The name is free only if the last session's node went with it.
		return errors.Join(call(conn, createOp(item(parent, n), wire.ModeEphemeral)), closeSession(conn))
	})
	return []figure{{"Sessions that open, create an ephemeral and close, 30 at a time", perSecond, rate}}
}

// expectEvents takes that many events from a watch.
func expectEvents(events <-chan client.Event, count int, right func(nth int, event client.Event) bool) error {
	patience := time.NewTimer(ensemble.Patience)
	defer patience.Stop()
	for nth := range count {
		select {
		case event := <-events:
			if !right(nth, event) {
				return verdict(event.Err, false, fmt.Sprintf("event %d is %+v", nth, event))
			}
		case <-patience.C:
			return verdict(nil, false, "an event never came")
		}
	}
	return nil
}

func massExpiry(t *target) []figure {
	const workers, each, ephemerals = 50, 40, 10
	parent := t.newParent(0)
	var conns [workers * each]*wiretest.Conn
	forAll := func(work func(n int) error) {
		t.together(workers, func(worker int) (err error) {
			for n := worker * each; n < (worker+1)*each && err == nil; n++ {
				err = work(n)
			}
			return err
		})
	}
	forAll(func(n int) (err error) {
		conns[n], err = wiretest.Open(t.address(n), shortestTimeout)
		return err
	})
	forAll(func(n int) error {
		var creates []wire.Op
		for i := range ephemerals {
			creates = append(creates, createOp(item(parent, n*ephemerals+i), wire.ModeEphemeral))
		}
		return call(conns[n], wire.Op{Opcode: wire.OpMulti}, creates...)
	})
	sessions, closeAll := t.clients(1)
	defer closeAll()
	events, err := sessions[0].WatchTree(t.Context(), parent)
	t.must(err)
	forAll(func(n int) error { return call(conns[n], wire.Op{Opcode: wire.OpPing}) })
	due := time.Now().Add(shortestTimeout)
	forAll(func(n int) error { return conns[n].Close() })
	t.must(expectEvents(events, len(conns)*ephemerals, func(_ int, event client.Event) bool { return event.Type == client.Deleted }))
	return []figure{{"2,000 sessions expiring, from their timeout until 20,000 ephemerals are gone", " ms", time.Since(due).Seconds() * 1000}}
}

func recursiveWatches(t *target) []figure {
	const watchers, changes = 30, 256
	top := t.newParent(0)
	parent := top + strings.Repeat("/directory", 4)
	sessions, closeAll := t.clients(watchers)
	defer closeAll()
	_, err := sessions[0].CreateWithParents(t.Context(), parent, nil)
	t.must(err)
	t.populate(changes, parent)
	paths, streams := make([]string, changes), make([]<-chan client.Event, watchers)
	for n := range paths {
		paths[n] = item(parent, n)
	}
	t.together(watchers, func(n int) (err error) {
		if err = sessions[n].Sync(t.Context()); err == nil {
			streams[n], err = sessions[n].WatchTree(t.Context(), top)
		}
		return err
	})
	conns, closeConns := t.conns(1)
	defer closeConns()
	round := int32(0)
	rate := t.rate(1, watchers*changes, func(int) error {
		round++
		err := pipeline(conns[0], changes, func(n int) wire.Op { return setOp(paths[n]) }, func(_ int, reply *wire.Reply) bool { return reply.Stat.Version == round })
		for n := 0; n < watchers && err == nil; n++ {
			err = expectEvents(streams[n], changes, func(nth int, event client.Event) bool {
				return event.Type == client.DataChanged && event.Path == paths[nth]
			})
		}
		return err
	})
	return []figure{{"Events to 30 recursive watchers", perSecond, rate}}
}

func millionWatches(t *target) []figure {
	const watchers, writers = 10, 25
	paths := make([]string, t.scaled(100_000))
	parent := t.newParent(len(paths))
	for n := range paths {
		paths[n] = item(parent, n)
	}
	conns, closeAll := t.conns(watchers + writers)
	defer closeAll()
	setting := t.together(watchers, func(n int) error {
		watch := func(i int) wire.Op { return wire.Op{Opcode: wire.OpExists, Path: paths[i], Watch: true} }
		return pipeline(conns[n], len(paths), watch, func(_ int, reply *wire.Reply) bool { return reply.Stat.Czxid != 0 })
	})
	var writing atomic.Int64
	writing.Store(writers)
	firing := t.together(watchers+writers, func(n int) error {
		if n >= watchers {
			defer writing.Add(-1)
			set := func(i int) wire.Op { return setOp(paths[i*writers+n-watchers]) }
			return pipeline(conns[n], len(paths)/writers, set, func(_ int, reply *wire.Reply) bool { return reply.Stat.Version == 1 })
		}
		// The reply to a write follows the events of all earlier ones.
		for last := false; !last; time.Sleep(10 * time.Millisecond) {
			last = writing.Load() == 0
			if err := call(conns[n], setOp(parent)); err != nil {
				return err
			}
		}
		return nil
	})
	for _, conn := range conns[:watchers] {
		changed := map[string]bool{}
		for _, event := range conn.Events {
			if event.Type == znode.DataChanged && strings.HasPrefix(event.Path, parent+"/") {
				changed[event.Path] = true
			}
		}
		t.must(verdict(nil, len(changed) == len(paths) && len(conn.Events) == len(paths), "not every watch fired exactly once"))
	}
	total := float64(watchers * len(paths))
	return []figure{
		{"Setting 1,000,000 watches, 10 on each znode", perSecond, total / setting.Seconds()},
		{"Firing them", perSecond, total / firing.Seconds()},
	}
}
