package mirror

import (
	"cmp"
	"context"
	"fmt"

	"github.com/coordd/coordd/client"
)

// DiffOptions say what counts as a difference, beside names, data, ACLs and the
// owners of ephemeral nodes.
type DiffOptions struct {
	// Stats adds versions, zxids and times, which only an import keeps.
	Stats bool
	// SkipEphemerals leaves out the nodes that a Mirror does.
	SkipEphemerals bool
	// Progress, if set, is called for each node compared.
	Progress func()
}

// A Difference is how two trees differ at one place. It never shows data or
// the identities in an ACL.
type Difference struct {
	// Path is the node's below the root, which is "/".
	Path string
	// OnlyLeft and OnlyRight stand for the node's descendants too.
	OnlyLeft, OnlyRight bool
	// Hidden means that an ACL kept the node and its descendants from being compared.
	Hidden bool
	// Aspects are what differs in a node that both trees have.
	Aspects []string
}

// Diff reports each difference, in order of path, and returns the number of
// nodes compared. It reads as it goes, so trees that are changing will differ.
func Diff(ctx context.Context, left, right Tree, options DiffOptions, report func(Difference) error) (nodes int, err error) {
	var covered *name
	for p, err := range pairs(ctx, left, right) {
		if err != nil {
			return nodes, err
		}
		if options.SkipEphemerals {
			p = p.withoutEphemerals()
		}
		if p.left == nil && p.right == nil || covered != nil && p.name.within(*covered) {
			continue
		}
		if nodes++; options.Progress != nil {
			options.Progress()
		}
		d := Difference{Path: cmp.Or(string(p.name), "/"), OnlyLeft: p.right == nil, OnlyRight: p.left == nil}
		if d.OnlyLeft || d.OnlyRight {
			covered = &p.name
		} else if d.Hidden = p.left.hidden || p.right.hidden; d.Hidden {
			covered = &p.name
		} else if d.Aspects = p.aspects(options.Stats); len(d.Aspects) == 0 {
			continue
		}
		if err := report(d); err != nil {
			return nodes, err
		}
	}
	if nodes == 0 {
		return 0, fmt.Errorf("neither %q nor %q is there to compare: %w", left.Root, right.Root, client.ErrNoNode)
	}
	return nodes, nil
}

func (p pair) aspects(stats bool) (aspects []string) {
	l, r := p.left.Stat, p.right.Stat
	if !p.sameData() {
		aspects = append(aspects, "data")
	}
	if !p.sameACL() {
		aspects = append(aspects, "ACL")
	}
	note := func(field string, left, right any) {
		if left != right {
			aspects = append(aspects, fmt.Sprintf("%s (%v, %v)", field, left, right))
		}
	}
	if note("ephemeralOwner", l.EphemeralOwner, r.EphemeralOwner); stats {
		note("czxid", l.Czxid, r.Czxid)
		note("mzxid", l.Mzxid, r.Mzxid)
		note("pzxid", l.Pzxid, r.Pzxid)
		note("ctime", l.Ctime, r.Ctime)
		note("mtime", l.Mtime, r.Mtime)
		note("version", l.Version, r.Version)
		note("cversion", l.Cversion, r.Cversion)
		note("aversion", l.Aversion, r.Aversion)
	}
	return aspects
}
