package znode

import (
	"fmt"
	"strconv"
	"strings"
)

// A quota on /p is two nodes that a client creates under /zookeeper/quota/p.
const (
	limitsName  = "zookeeper_limits"
	statsSuffix = "/zookeeper_stats"
	// maxLimitsBytes is several times what zkCli writes. Limits are parsed at
	// each write below them, so no more than this is looked at.
	maxLimitsBytes = 512
)

// A Usage counts nodes, and the bytes of their data.
type Usage struct{ Nodes, Bytes int64 }

func (u *Usage) add(more Usage) { u.Nodes, u.Bytes = u.Nodes+more.Nodes, u.Bytes+more.Bytes }

// Usage returns that of the node and all below it.
func (n *Node) Usage() Usage {
	usage := Usage{1, int64(len(n.Data()))}
	if n.family != nil {
		usage.add(n.family.below)
	}
	return usage
}

// Usage returns that of the whole tree.
func (t *Tree) Usage() Usage { return t.root.Usage() }

// IsQuotaStats reports whether a node at path reads as QuotaStats.
func IsQuotaStats(path string) bool {
	return strings.HasSuffix(path, statsSuffix) && strings.HasPrefix(path, quotaPath+"/")
}

// QuotaStats returns the data of a node for which IsQuotaStats holds, if the
// caller may read the node that it describes.
func (t *Tree) QuotaStats(path string, caller *Caller) ([]byte, error) {
	var usage Usage
	if n := t.Lookup(path[len(quotaPath) : len(path)-len(statsSuffix)]); n != nil {
		if !n.policy.Allows(caller, PermRead) {
			return nil, ErrNoAuth
		}
		usage = n.Usage()
	}
	return fmt.Appendf(nil, "count=%d,bytes=%d", usage.Nodes, usage.Bytes), nil
}

// CheckQuotas judges a write to the node at path, given the tree's Usage before
// it. It fails if the write added to what is over a hard limit, and otherwise
// names a quota whose soft limit it is over, if any.
func (t *Tree) CheckQuotas(path string, before Usage) (overSoft string, err error) {
	grewInNodes, grewInBytes := t.Usage().Nodes > before.Nodes, t.Usage().Bytes > before.Bytes
	if !grewInNodes && !grewInBytes {
		return "", nil
	}
	n, quota, end := t.root, t.Lookup(quotaPath), 0
	for name := range strings.SplitSeq(path[1:], "/") {
		if quota == nil {
			break
		}
		n, quota, end = n.Child(name), quota.Child(name), end+1+len(name)
		if quota == nil || quota.Child(limitsName) == nil {
			continue
		}
		usage := n.Usage()
		exceeds := func(limit Usage) bool {
			return grewInNodes && 0 <= limit.Nodes && limit.Nodes < usage.Nodes ||
				grewInBytes && 0 <= limit.Bytes && limit.Bytes < usage.Bytes
		}
		if soft, hard := parseLimits(quota.Child(limitsName).Data()); exceeds(hard) {
			return "", ErrQuotaExceeded
		} else if exceeds(soft) {
			overSoft = path[:end]
		}
	}
	return overSoft, nil
}

// parseLimits reads "count=5,bytes=-1=;byteHardLimit=-1;countHardLimit=9", whose
// stray "=" is ZooKeeper's. A limit that is missing or unreadable is -1.
func parseLimits(data []byte) (soft, hard Usage) {
	soft, hard = Usage{-1, -1}, Usage{-1, -1}
	text := string(data[:min(len(data), maxLimitsBytes)])
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ';' }) {
		key, value, _ := strings.Cut(strings.Trim(pair, "= \t\r\n"), "=")
		limit, err := strconv.ParseInt(value, 10, 64)
		if err != nil {
			continue
		}
		switch key {
		case "count":
			soft.Nodes = limit
		case "bytes":
			soft.Bytes = limit
		case "countHardLimit":
			hard.Nodes = limit
		case "byteHardLimit":
			hard.Bytes = limit
		}
	}
	return soft, hard
}
