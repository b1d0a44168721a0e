package zkimport

import (
	"hash/crc32"
	"strings"
	"unicode"

	"github.com/coordd/coordd/internal/jute"
)

// hasDigest reports whether ZooKeeper would compute this digest for the tree.
// It encodes paths in the JVM's default character set, which before Java 18 is
// ASCII for a service started without a locale.
func (t *tree) hasDigest(digest uint64) bool {
	asASCII := func(r rune) rune {
		if r > unicode.MaxASCII {
			return '?'
		}
		return r
	}
	return t.digest(func(name string) string { return name }) == digest ||
		t.digest(func(name string) string { return strings.Map(asASCII, name) }) == digest
}

// digest is the sum of a CRC-32 of each node's path, data and Stat. It leaves
// out what is below /zookeeper, and knows the root as "".
func (t *tree) digest(encode func(name string) string) (sum uint64) {
	var scratch []byte
	system := t.lookup("/zookeeper")
	var visit func(n *node, pathCRC uint32)
	visit = func(n *node, pathCRC uint32) {
		c := jute.Encoder(scratch[:0])
		jute.Fixed(&c, n.data)
		jute.Long(&c, &n.czxid)
		jute.Long(&c, &n.mzxid)
		jute.Long(&c, &n.pzxid)
		jute.Long(&c, &n.ctime)
		jute.Long(&c, &n.mtime)
		jute.Int(&c, &n.version)
		jute.Int(&c, &n.creations)
		jute.Int(&c, &n.aversion)
		jute.Long(&c, &n.owner)
		scratch = c.Buffer()
		if sum += uint64(crc32.Update(pathCRC, crc32.IEEETable, scratch)); n == system {
			return
		}
		for name, child := range n.children {
			scratch = append(append(scratch[:0], '/'), encode(name)...)
			visit(child, crc32.Update(pathCRC, crc32.IEEETable, scratch))
		}
	}
	visit(t.root, 0)
	return sum
}
