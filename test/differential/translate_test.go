//go:build external

package differential

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// A translator rewrites what a server is free to choose (zxids, times, session
// ids, passwords and the order of sets) so that equal behaviour gives equal
// observations. All that the comparison overlooks is in this file. The zero
// value is ready for a fresh server.
type translator struct {
	// Zxids are renumbered so that the first session's creation is 1.
	zxidOffset znode.Zxid
	// times[z-1] bounds the time of zxid z: at first by the step that spent it,
	// then by the time that a Stat gave for it.
	times     []span
	sessions  []session.ID
	passwords []string
}

// A span is a range of Unix milliseconds, with both ends included.
type span struct{ from, to int64 }

// translate rewrites a record in place.
func (t *translator) translate(r record) error {
	for _, o := range r.seen {
		if o.Reply != nil {
			if err := t.noteZxid(o.Reply.Zxid, span{r.began.UnixMilli(), r.ended.UnixMilli()}); err != nil {
				return err
			}
		}
	}
	closing := false
	for _, o := range r.seen {
		switch {
		case o.Handshake != nil:
			t.handshake(o.Handshake)
		case o.Event != nil:
			o.Event.Zxid = t.commonZxid(o.Event.Zxid)
		case o.Reply != nil:
			closing = closing || o.Reply.Opcode == wire.OpCloseSession
			if err := t.reply(o.Reply); err != nil {
				return err
			}
		}
	}
	if closing {
		// ZooKeeper deletes a session's ephemerals in the order of a hash table.
		sortRuns(r.seen,
			func(a, b observation) bool { return a.Event != nil && b.Event != nil && a.Client == b.Client },
			func(a, b observation) int { return cmp.Compare(a.Event.Path, b.Event.Path) })
	}
	return nil
}

// noteZxid learns that the zxids up to z were spent by the end of a step.
func (t *translator) noteZxid(z znode.Zxid, step span) error {
	const mostPerStep = 1000
	if len(t.times) == 0 && z > 0 {
		t.zxidOffset = z - 1
	}
	spent := int(t.commonZxid(z)) - len(t.times)
	if spent > mostPerStep {
		return fmt.Errorf("the zxid jumped by %d", spent)
	}
	for range spent {
		t.times = append(t.times, step)
	}
	return nil
}

// commonZxid leaves alone 0 and -1, which stand for no transaction.
func (t *translator) commonZxid(z znode.Zxid) znode.Zxid {
	if z > 0 {
		z -= t.zxidOffset
	}
	return z
}

// ownZxid undoes commonZxid.
func (t *translator) ownZxid(z znode.Zxid) znode.Zxid {
	if z >= 0 {
		z += t.zxidOffset
	}
	return z
}

func (t *translator) handshake(h *wire.Handshake) {
	if h.Session != 0 {
		h.Session = session.ID(number(&t.sessions, h.Session))
		h.Password = fmt.Appendf(nil, "password %d, of %d bytes", number(&t.passwords, string(h.Password)), len(h.Password))
	}
}

func (t *translator) reply(r *wire.Reply) error {
	r.Zxid = t.commonZxid(r.Zxid)
	slices.SortFunc(r.Identities, func(a, b znode.Identity) int {
		return cmp.Or(cmp.Compare(a.Scheme, b.Scheme), cmp.Compare(a.ID, b.ID))
	})
	for i := range r.Results {
		if err := t.result(&r.Results[i]); err != nil {
			return err
		}
	}
	return t.result(&r.Result)
}

func (t *translator) result(r *wire.Result) (err error) {
	slices.Sort(r.Names)
	// ZooKeeper spells out an "auth" entry in the order of a hash table.
	sortRuns(r.ACL,
		func(a, b znode.ACL) bool {
			return a.Perms == b.Perms && a.Scheme == znode.SchemeDigest && b.Scheme == znode.SchemeDigest
		},
		func(a, b znode.ACL) int { return cmp.Compare(a.ID, b.ID) })

	s := &r.Stat
	if 0 < s.Mzxid && s.Mzxid <= t.zxidOffset {
		// An ensemble has listed its members in /zookeeper/config, and a standalone server has none.
		s.Mzxid, s.Mtime, s.DataLength, r.Data = 0, 0, 0, r.Data[:0]
	}
	s.Czxid, s.Mzxid, s.Pzxid = t.commonZxid(s.Czxid), t.commonZxid(s.Mzxid), t.commonZxid(s.Pzxid)
	if s.EphemeralOwner != 0 {
		s.EphemeralOwner = session.ID(number(&t.sessions, s.EphemeralOwner))
	}
	if s.Ctime, err = t.time(s.Ctime, s.Czxid); err == nil {
		s.Mtime, err = t.time(s.Mtime, s.Mzxid)
	}
	return err
}

// time checks that millis can be the time of a transaction, and erases it.
func (t *translator) time(millis int64, z znode.Zxid) (int64, error) {
	if z < 1 || int(z) > len(t.times) {
		return millis, nil
	}
	bounds := &t.times[z-1]
	if millis < bounds.from || millis > bounds.to {
		return millis, fmt.Errorf("zxid %v has the time %d, want %d to %d", z, millis, bounds.from, bounds.to)
	}
	*bounds = span{millis, millis}
	return 0, nil
}

// number numbers values from 1 in the order that they first appear.
func number[T comparable](known *[]T, value T) int {
	if !slices.Contains(*known, value) {
		*known = append(*known, value)
	}
	return slices.Index(*known, value) + 1
}

// sortRuns sorts each stretch of neighbours that belong together.
func sortRuns[T any](list []T, together func(a, b T) bool, compare func(a, b T) int) {
	for len(list) > 0 {
		n := 1
		for n < len(list) && together(list[0], list[n]) {
			n++
		}
		slices.SortStableFunc(list[:n], compare)
		list = list[n:]
	}
}
