package history

import (
	"cmp"
	"slices"
	"sort"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/znode"
)

// place returns where among the zxids a request took effect, if that is known,
// and whether that zxid is the request's own.
func (c *checker) place(op *Op) (zxid znode.Zxid, own, known bool) {
	if zxid, ok := c.applied[op]; ok {
		return zxid, true, true
	}
	zxid, known = op.shown()
	return zxid, op.Writes() && op.Succeeded(), known
}

// checkOrder needs only zxids, since replay ties each reply to its zxid.
func (c *checker) checkOrder(s *Session) {
	var previous *Op
	var reached znode.Zxid
	for _, conn := range s.Conns {
		var skipped *Op
		for _, op := range conn.Ops {
			zxid, own, known := c.place(op)
			switch {
			case !known && op.Request.Opcode == wire.OpCreate2:
				skipped = op // A bare journal entry cannot fail, so it was not carried out.
			case !known:
			case skipped != nil:
				c.report(SessionOrder, "%v took effect, but not the earlier %v", op, skipped)
			case zxid < reached || own && zxid == reached:
				c.report(SessionOrder, "%v took effect at %v on member %d, but the earlier %v at %v", op, zxid, conn.Member, previous, reached)
			default:
				previous, reached = op, zxid
			}
		}
	}
}

// A sighting is proof that the ensemble had reached a zxid by some time.
type sighting struct {
	at   Time
	zxid znode.Zxid
}

// sightings rise in both time and zxid.
type sightings []sighting

func (c *checker) sightings() (rising sightings) {
	var all sightings
	for _, op := range c.Ops() {
		if zxid, ok := op.shown(); ok {
			all = append(all, sighting{op.Answered, zxid})
		}
	}
	for s, zxid := range c.ended {
		if s.Refused != 0 {
			all = append(all, sighting{s.Refused, zxid})
		}
	}
	slices.SortFunc(all, func(a, b sighting) int { return cmp.Compare(a.at, b.at) })
	for _, next := range all {
		if len(rising) == 0 || next.zxid > rising[len(rising)-1].zxid {
			rising = append(rising, next)
		}
	}
	return rising
}

// before returns the last sighting before a time.
func (seen sightings) before(at Time) sighting {
	if i := sort.Search(len(seen), func(i int) bool { return seen[i].at >= at }); i > 0 {
		return seen[i-1]
	}
	return sighting{}
}

// reaching returns when a zxid was first known to have been reached.
func (seen sightings) reaching(zxid znode.Zxid) Time {
	if i := sort.Search(len(seen), func(i int) bool { return seen[i].zxid >= zxid }); i < len(seen) {
		return seen[i].at
	}
	return 0
}

// checkRealTime shows that the order of zxids is a linearization of the writes
// and of the reads that follow a sync.
func (c *checker) checkRealTime(s *Session, seen sightings) {
	for _, conn := range s.Conns {
		var synced sighting
		for _, op := range conn.Ops {
			zxid, own, known := c.place(op)
			switch earlier := seen.before(op.Sent); {
			case !known:
			case op.Request.Opcode == wire.OpSync:
				synced = earlier
			case op.Writes() && (zxid < earlier.zxid || own && zxid == earlier.zxid):
				c.report(WritesInRealTime, "%v took effect at %v, but a client had seen %v at %v", op, zxid, earlier.zxid, earlier.at)
			case zxid < synced.zxid:
				c.report(FreshAfterSync, "%v on member %d, but a client had seen %v at %v, before the sync", op, conn.Member, synced.zxid, synced.at)
			}
		}
	}
}
