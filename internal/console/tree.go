package console

import (
	"cmp"
	"encoding/hex"
	"net/http"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/coordd/coordd/znode"
)

var (
	errBadPath = refusal{http.StatusBadRequest, "No node can have this path. A path looks like /app/config."}
	errNoNode  = refusal{http.StatusNotFound, "There is no such node."}
	errNoAuth  = refusal{http.StatusForbidden, "An ACL keeps this from world:anyone, which is all that the console can claim to be."}
	errNoAsker = refusal{http.StatusForbidden, "This member's clients must authenticate or use TLS, so the console shows no nodes."}
)

var kinds = [...]string{znode.Persistent: "persistent", znode.Ephemeral: "ephemeral", znode.Container: "container", znode.TTL: "TTL"}

// A summary is what a list shows of a node. Ids go as strings, here and in the
// other answers, since JavaScript's numbers have only 53 bits.
type summary struct {
	Kind     string `json:"kind"`
	Bytes    int32  `json:"bytes"`
	Children int32  `json:"children"`
	Modified int64  `json:"modified"`
}

type child struct {
	Name string `json:"name"`
	// Summary is nil for one that may not be read.
	Summary *summary `json:"summary"`
}

type node struct {
	summary
	Created     int64  `json:"created"`
	Czxid       string `json:"czxid"`
	Mzxid       string `json:"mzxid"`
	Version     int32  `json:"version"`
	Descendants int    `json:"descendants"`
	Owner       string `json:"owner,omitempty"`
	// Data is a hex dump if Binary is set.
	Data      string      `json:"data"`
	Binary    bool        `json:"binary"`
	Truncated bool        `json:"truncated"`
	ACL       []grant     `json:"acl"`
	Page      page[child] `json:"page"`
}

type grant struct {
	Identity string      `json:"identity"`
	Perms    znode.Perms `json:"perms"`
}

func (c *console) node(r *http.Request) (shown node, err error) {
	from, err := position(r)
	if err != nil {
		return shown, err
	}
	view, _ := c.source.Freeze()
	path := cmp.Or(r.FormValue("path"), "/")
	n, err := c.descend(view.Root(), path)
	if err != nil {
		return shown, err
	}
	stat, data := n.Stat(), n.Data()
	if znode.IsQuotaStats(path) {
		if data, err = view.QuotaStats(path, c.asker); err != nil {
			return shown, errNoAuth
		}
	}
	shown = node{
		summary: *summarize(n), Created: stat.Ctime, Czxid: stat.Czxid.String(), Mzxid: stat.Mzxid.String(),
		Version: stat.Version, Descendants: n.Descendants(),
		Data: head(data, maxDataBytes), Truncated: len(data) > maxDataBytes,
	}
	shown.Bytes = int32(len(data))
	if !utf8.ValidString(shown.Data) {
		shown.Data, shown.Binary = hex.Dump([]byte(shown.Data)), true
	}
	if stat.EphemeralOwner != 0 {
		shown.Owner = stat.EphemeralOwner.String()
	}
	for _, e := range n.Policy().EntriesFor(c.asker) {
		if e.Scheme == znode.SchemeDigest { // A hash helps to guess a password, and nobody to read a page.
			e.ID, _, _ = strings.Cut(e.ID, ":")
		}
		shown.ACL = append(shown.ACL, grant{clip(e.Scheme+":"+e.ID, maxLabelBytes), e.Perms})
	}
	if start := r.FormValue("start"); start != "" {
		from = sort.Search(int(stat.NumChildren), func(i int) bool {
			name, _ := n.ChildAt(i)
			return name >= start
		})
	}
	shown.Page = pageOf(from, int(stat.NumChildren), func(i int) child { return c.child(n.ChildAt(i)) })
	return shown, nil
}

func (c *console) child(name string, n *znode.Node) child {
	listed := child{Name: clip(name, maxPathBytes)}
	if c.mayRead(n) {
		listed.Summary = summarize(n)
	}
	return listed
}

// descend stops at the first node that may not be read, so that its answer
// tells nothing of what is below that.
func (c *console) descend(n *znode.Node, path string) (*znode.Node, error) {
	if c.asker == nil {
		return nil, errNoAsker
	} else if !znode.ValidPath(path) {
		return nil, errBadPath
	}
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if !c.mayRead(n) {
			break
		}
		if n = n.Child(name); n == nil {
			return nil, errNoNode
		}
	}
	if !c.mayRead(n) {
		return nil, errNoAuth
	}
	return n, nil
}

func summarize(n *znode.Node) *summary {
	stat := n.Stat()
	return &summary{Kind: kinds[n.Kind()], Bytes: stat.DataLength, Children: stat.NumChildren, Modified: stat.Mtime}
}
