package znode

import (
	"bytes"
	"hash/maphash"
	"iter"
	"slices"
	"sort"
	"strings"
)

// maxRun balances what an insertion moves within its run against the number of
// runs, which are all copied after a Freeze.
const maxRun = 256

// children are a node's, in order of name. They take about 12 bytes each, a
// quarter of what a B-tree keyed by name does.
type children struct {
	runs  []run // none is empty
	count int
}

// A run is some consecutive children.
type run struct {
	// floor sorts after all names in earlier runs, and not after any in this
	// one. That of the first run is not used.
	floor string
	nodes []*Node
	// hashes has a byte for each node's name. Scanning them takes far less time
	// than the cache misses of a binary search.
	hashes []byte
	// A frozen run may be part of a View, and is copied before it changes.
	frozen bool
}

var hashSeed = maphash.MakeSeed()

func hashOf(name string) byte { return byte(maphash.String(hashSeed, name)) }

// part returns a copy of some of a run.
func (r *run) part(floor string, from, to int) run {
	return run{floor: floor, nodes: slices.Clone(r.nodes[from:to]), hashes: slices.Clone(r.hashes[from:to])}
}

// A place is where a child is, or would be inserted.
type place struct{ run, index int }

// runFor tries the last run first, since sequential names and snapshots only append.
func (c *children) runFor(name string) int {
	last := len(c.runs) - 1
	if last == 0 || c.runs[last].floor <= name {
		return last
	}
	return sort.Search(last-1, func(i int) bool { return name < c.runs[i+1].floor })
}

// find returns the child with a name and its place, or nil.
func (c *children) find(name string) (place, *Node) {
	if c.count == 0 {
		return place{}, nil
	}
	nth := c.runFor(name)
	if i := c.runs[nth].index(name); i >= 0 {
		return place{nth, i}, c.runs[nth].nodes[i]
	}
	return place{}, nil
}

// index returns -1 if no node has the name.
func (r *run) index(name string) int {
	const tooFewToHash = 4
	if len(r.nodes) <= tooFewToHash {
		return slices.IndexFunc(r.nodes, func(n *Node) bool { return n.name() == name })
	}
	for i, hash := 0, hashOf(name); ; i++ {
		skipped := bytes.IndexByte(r.hashes[i:], hash)
		if skipped < 0 {
			return -1
		}
		if i += skipped; r.nodes[i].name() == name {
			return i
		}
	}
}

// after returns the place of the first child whose name sorts after the given one.
func (c *children) after(name string) place {
	if c.count == 0 {
		return place{}
	}
	nth := c.runFor(name)
	nodes := c.runs[nth].nodes
	if nodes[len(nodes)-1].name() <= name {
		return place{nth, len(nodes)}
	}
	return place{nth, sort.Search(len(nodes)-1, func(i int) bool { return name < nodes[i].name() })}
}

// lastName returns "" if there are no children.
func (c *children) lastName() string {
	if c.count == 0 {
		return ""
	}
	nodes := c.runs[len(c.runs)-1].nodes
	return nodes[len(nodes)-1].name()
}

// thaw returns the nth run, ready to be changed.
func (c *children) thaw(nth int) *run {
	r := &c.runs[nth]
	if r.frozen {
		*r = r.part(r.floor, 0, len(r.nodes))
	}
	return r
}

func (c *children) replace(at place, n *Node) { c.thaw(at.run).nodes[at.index] = n }

// insert adds a child whose name is not taken.
func (c *children) insert(n *Node) {
	at := c.after(n.name())
	if c.count++; c.count == 1 {
		c.runs = []run{{}}
	}
	r := c.thaw(at.run)
	r.nodes, r.hashes = slices.Insert(r.nodes, at.index, n), slices.Insert(r.hashes, at.index, hashOf(n.name()))
	if len(r.nodes) == maxRun {
		middle := strings.Clone(r.nodes[maxRun/2].name()) // It must not keep the node's data in memory.
		c.runs = slices.Replace(c.runs, at.run, at.run+1, r.part(r.floor, 0, maxRun/2), r.part(middle, maxRun/2, maxRun))
	}
}

func (c *children) remove(at place) {
	c.count--
	r := c.thaw(at.run)
	r.nodes, r.hashes = slices.Delete(r.nodes, at.index, at.index+1), slices.Delete(r.hashes, at.index, at.index+1)
	switch {
	case c.count == 0:
		c.runs = nil
	case len(r.nodes) == 0:
		c.runs = slices.Delete(c.runs, at.run, at.run+1)
	default:
		c.joinIfShort(at.run)
		c.joinIfShort(at.run - 1)
	}
}

// joinIfShort makes one run of the nth and the next, so that the few survivors
// of a large family do not keep all its memory.
func (c *children) joinIfShort(nth int) {
	if nth < 0 || nth+1 >= len(c.runs) {
		return
	}
	if left, right := &c.runs[nth], &c.runs[nth+1]; len(left.nodes)+len(right.nodes) < maxRun/2 {
		joined := run{floor: left.floor, nodes: slices.Concat(left.nodes, right.nodes), hashes: slices.Concat(left.hashes, right.hashes)}
		c.runs = slices.Replace(c.runs, nth, nth+2, joined)
	}
}

// thawed returns a copy that shares each run with c until it changes that run.
func (c *children) thawed() children {
	runs := slices.Clone(c.runs)
	for i := range runs {
		runs[i].frozen = true
	}
	return children{runs, c.count}
}

// from yields the children from a place on.
func (c *children) from(at place) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		skipped := at.index
		for _, r := range c.runs[at.run:] {
			for _, n := range r.nodes[skipped:] {
				if !yield(n) {
					return
				}
			}
			skipped = 0
		}
	}
}

// nth returns nil if there are too few.
func (c *children) nth(position int) *Node {
	for _, r := range c.runs {
		if 0 <= position && position < len(r.nodes) {
			return r.nodes[position]
		}
		position -= len(r.nodes)
	}
	return nil
}
