package znode

import "fmt"

// QuotaNodes returns the paths of the two nodes that make a quota on path.
func QuotaNodes(path string) (limits, stats string) {
	return quotaPath + path + "/" + limitsName, quotaPath + path + statsSuffix
}

// ParseQuota reads the data of either node. In that of the stats, the usage
// stands where the soft limits do. What is not set is -1.
func ParseQuota(data []byte) (soft, hard Usage) { return parseLimits(data) }

// FormatQuota is the reverse, and writes what zkCli does.
func FormatQuota(soft, hard Usage) []byte {
	data := fmt.Appendf(nil, "count=%d,bytes=%d", soft.Nodes, soft.Bytes)
	if hard != (Usage{-1, -1}) {
		data = fmt.Appendf(data, "=;byteHardLimit=%d;countHardLimit=%d", hard.Bytes, hard.Nodes)
	}
	return data
}
