package watch

import (
	"iter"
	"math"
	"slices"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/znode"
)

// A Place is where a change stands among all changes.
type Place struct {
	Zxid znode.Zxid
	// Position numbers the changes of one zxid from 1.
	Position int32
}

// follows takes a zero Position in seen for the end of its zxid.
func (p Place) follows(seen Place) bool {
	return p.Zxid > seen.Zxid || p.Zxid == seen.Zxid && seen.Position != 0 && p.Position > seen.Position
}

// A History is the most recent changes, as many as fit in a number of bytes.
// They are kept encoded, where the garbage collector need not look at them.
type History struct {
	limit, bytes int
	pages        []*page
	// numbers says where each policy is in the last page's list.
	numbers map[*znode.Policy]int32
	// lost is the last change that is no longer here.
	lost Place
}

// pagesPerHistory is how finely old changes are dropped.
const pagesPerHistory = 64

type page struct {
	encoded  []byte
	policies []*znode.Policy
	// bytes includes the policies, which the page may be all that keeps.
	bytes int
	last  Place
}

// A record is one change on a page.
type record struct {
	Place
	event  znode.EventType
	policy int32
	path   string
}

func (r *record) code(c *jute.Codec) {
	jute.Long(c, &r.Zxid)
	jute.Int(c, &r.Position)
	jute.Int(c, &r.event)
	jute.Int(c, &r.policy)
	jute.String(c, &r.path)
}

// NewHistory returns the history of a new tree.
func NewHistory(limitBytes int) *History { return &History{limit: limitBytes} }

// Restart forgets all changes, and notes that those up to zxid are unknown.
func (h *History) Restart(zxid znode.Zxid) {
	*h = History{limit: h.limit, lost: Place{zxid, math.MaxInt32}}
}

// Record adds the changes of one transaction.
func (h *History) Record(zxid znode.Zxid, changes []znode.Change) {
	for i, change := range changes {
		p := h.openPage()
		r, growth := record{Place: Place{zxid, int32(i + 1)}, event: change.Type, path: change.Path}, 0
		var known bool
		if r.policy, known = h.numbers[change.Policy]; !known {
			r.policy, p.policies, growth = int32(len(p.policies)), append(p.policies, change.Policy), change.Policy.Bytes()
			h.numbers[change.Policy] = r.policy
		}
		c := jute.Encoder(p.encoded)
		r.code(&c)
		growth += len(c.Buffer()) - len(p.encoded)
		p.encoded, p.last, p.bytes, h.bytes = c.Buffer(), r.Place, p.bytes+growth, h.bytes+growth
	}
}

// openPage returns a page with room, having dropped old ones to pay for it.
func (h *History) openPage() *page {
	pageBytes := h.limit / pagesPerHistory
	if last := len(h.pages) - 1; last >= 0 && h.pages[last].bytes < pageBytes {
		return h.pages[last]
	}
	fresh := new(page)
	for len(h.pages) > 0 && h.bytes+pageBytes > h.limit {
		oldest := h.pages[0]
		if h.lost, h.bytes, h.pages = oldest.last, h.bytes-oldest.bytes, slices.Delete(h.pages, 0, 1); cap(oldest.encoded) <= 2*pageBytes {
			fresh.encoded = oldest.encoded[:0]
		}
	}
	if fresh.encoded == nil {
		const lastRecordBytes = 256
		fresh.encoded = make([]byte, 0, pageBytes+lastRecordBytes)
	}
	h.pages, h.numbers = append(h.pages, fresh), map[*znode.Policy]int32{}
	return fresh
}

// After yields the changes after a place, in which a zero Position is the end
// of its zxid. If some are no longer known it yields none, and reports false.
func (h *History) After(seen Place) (changes iter.Seq2[Place, znode.Change], complete bool) {
	complete = !h.lost.follows(seen)
	return func(yield func(Place, znode.Change) bool) {
		var r record
		for _, p := range h.pages {
			for c := jute.Decoder(p.encoded); complete && p.last.follows(seen) && len(c.Buffer()) > 0; {
				if r.code(&c); r.follows(seen) && !yield(r.Place, znode.Change{Type: r.event, Path: r.path, Policy: p.policies[r.policy]}) {
					return
				}
			}
		}
	}, complete
}
