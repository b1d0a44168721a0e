package history

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A Grant is one tenure of a lock, or of an election's lead.
type Grant struct {
	Resource string
	Token    int64
	// The holder had been granted it by From, and was still told that it had
	// it at Until.
	From, Until Time
}

// AddGrant records a tenure. Any goroutine may call it.
func (h *History) AddGrant(g Grant) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.Grants = append(h.Grants, g)
}

func (c *checker) checkGrants() {
	latest := map[string]Grant{}
	for _, g := range slices.SortedFunc(slices.Values(c.Grants), func(a, b Grant) int { return cmp.Compare(a.From, b.From) }) {
		switch previous, ok := latest[g.Resource]; {
		case !ok:
		case g.From < previous.Until:
			c.report(OneLiveGrant, "%+v overlaps %+v", g, previous)
		case g.Token <= previous.Token:
			c.report(RisingTokens, "%+v follows %+v", g, previous)
		}
		latest[g.Resource] = g
	}
}

// checkFencedWrites shows that no holder's write was applied after a successor's.
func (c *checker) checkFencedWrites() {
	final, highest := c.Final[0], map[string]int64{}
	for _, at := range final.paths(func(at string, _ Node) bool { return path.Dir(at) == Fenced }) {
		resource, _, _ := strings.Cut(at, "-")
		if token, err := strconv.ParseInt(final[at].Data, 10, 64); err != nil || token < highest[resource] {
			c.report(RisingTokens, "%s was written with token %s, after one with %d", at, final[at].Data, highest[resource])
		} else {
			highest[resource] = token
		}
	}
}
