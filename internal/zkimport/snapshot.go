package zkimport

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/adler32"
	"io"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

const (
	fileHeaderBytes = 16
	fileVersion     = 2
)

// checkFileHeader reads what starts both kinds of file.
func checkFileHeader(c *jute.Codec, magic string) error {
	header := make([]byte, fileHeaderBytes)
	jute.Fixed(c, header)
	switch version := binary.BigEndian.Uint32(header[len(magic):]); {
	case c.Err() != nil:
		return errors.New("it is empty or cut short")
	case !bytes.HasPrefix(header, []byte(magic)):
		return fmt.Errorf("it does not start with ZooKeeper's mark, %s", magic)
	case version != fileVersion:
		return fmt.Errorf("it has format %d, and ZooKeeper 3.5 to 3.9 write %d", version, fileVersion)
	}
	return nil
}

func readSnapshot(r io.Reader, f file) (_ *tree, err error) {
	suffix := filepath.Ext(f.path)
	if suffix == ".gz" {
		if r, err = gzip.NewReader(r); err != nil {
			return nil, fmt.Errorf("decompress: %w", err)
		}
	}
	// The nodes' data is used where it lies, so this is the only copy.
	buffer := bytes.NewBuffer(make([]byte, 0, f.size+bytes.MinRead))
	if _, err := buffer.ReadFrom(r); err != nil {
		return nil, err
	}
	contents := buffer.Bytes()
	if suffix == ".snappy" {
		if contents, err = decodeSnappy(contents); err != nil {
			return nil, fmt.Errorf("decompress: %w", err)
		}
	}
	return decodeSnapshot(contents)
}

// decodeSnappy reads snappy-java's own stream, not snappy's standard framing:
// a header, then blocks that each have their length in front.
func decodeSnappy(stream []byte) (contents []byte, err error) {
	const maxBlockBytes = 1 << 20 // It writes 32 KiB.
	c, header := jute.Decoder(stream), make([]byte, 16)
	if jute.Fixed(&c, header); !bytes.HasPrefix(header, []byte("\x82SNAPPY\x00")) {
		return nil, snappy.ErrCorrupt
	}
	var block, decoded []byte
	for len(c.Buffer()) > 0 {
		jute.Bytes(&c, &block)
		if size, err := snappy.DecodedLen(block); err != nil || size > maxBlockBytes {
			return nil, snappy.ErrCorrupt
		}
		if decoded, err = snappy.Decode(decoded[:cap(decoded)], block); err != nil {
			return nil, err
		}
		contents = append(contents, decoded...)
	}
	return contents, nil
}

type snapshotDecoder struct {
	c    *jute.Codec
	tree *tree
	// sum covers all that comes before unsummed.
	sum      hash.Hash32
	unsummed []byte
}

func decodeSnapshot(contents []byte) (*tree, error) {
	d := snapshotDecoder{c: new(jute.Decoder(contents)), tree: newTree(), sum: adler32.New(), unsummed: contents}
	if err := checkFileHeader(d.c, "ZKSN"); err != nil {
		return nil, err
	}
	d.sessions()
	if err := d.nodes(d.policies()); err != nil {
		return nil, err
	}
	d.seal()
	d.trailers()
	if d.c.Err() != nil || d.tree.root == nil {
		return nil, errors.New("it is cut short, or fails its checksum")
	}
	return d.tree, nil
}

// repeat calls item as often as the count ahead says, or until the input fails.
func repeat(c *jute.Codec, item func()) {
	var count int32
	for jute.Int(c, &count); count > 0 && c.Err() == nil; count-- {
		item()
	}
}

func (d *snapshotDecoder) sessions() {
	repeat(d.c, func() {
		var id session.ID
		var timeoutMillis int32
		jute.Long(d.c, &id)
		jute.Int(d.c, &timeoutMillis)
		d.tree.timeoutMillis[id] = timeoutMillis
	})
}

func (d *snapshotDecoder) policies() map[int64]*znode.Policy {
	const openKey = -1
	policies := map[int64]*znode.Policy{openKey: znode.NewPolicy(znode.OpenACL())}
	repeat(d.c, func() {
		var key int64
		var acl []znode.ACL
		jute.Long(d.c, &key)
		wire.CodeACL(d.c, &acl)
		policies[key] = znode.NewPolicy(acl)
	})
	return policies
}

// nodes reads up to the path "/", which ends the list. The root's own is "".
func (d *snapshotDecoder) nodes(policies map[int64]*znode.Policy) error {
	for c := d.c; ; {
		var path string
		if jute.String(c, &path); path == "/" || c.Err() != nil {
			return nil
		}
		var aclKey int64
		n := new(node)
		jute.Bytes(c, &n.data)
		jute.Long(c, &aclKey)
		jute.Long(c, &n.czxid)
		jute.Long(c, &n.mzxid)
		jute.Long(c, &n.ctime)
		jute.Long(c, &n.mtime)
		jute.Int(c, &n.version)
		jute.Int(c, &n.creations)
		jute.Int(c, &n.aversion)
		jute.Long(c, &n.owner)
		jute.Long(c, &n.pzxid)
		// An ACL that is newer than the table is missing from it, until the log supplies it.
		n.policy = policies[aclKey]
		d.tree.saw(max(n.czxid, n.mzxid, n.pzxid))
		if path == "" && d.tree.root == nil {
			d.tree.root = n
		} else if c.Err() == nil && d.tree.put(path, n) == nil {
			return fmt.Errorf("it is damaged: node %.200q has no parent", path)
		}
	}
}

// seal checks a checksum of everything so far.
func (d *snapshotDecoder) seal() {
	rest := d.c.Buffer()
	_, _ = d.sum.Write(d.unsummed[:len(d.unsummed)-len(rest)]) // It never fails.
	d.unsummed = rest
	var stored int64
	var end string
	jute.Long(d.c, &stored)
	if jute.String(d.c, &end); stored != int64(d.sum.Sum32()) || end != "/" {
		d.c.Fail()
	}
}

// trailers reads a digest, which 3.6 added, and the last zxid, which 3.9 did.
// Either can be turned off, and only their sizes tell them apart. Both say how
// far the tree had got when the snapshot ended.
func (d *snapshotDecoder) trailers() {
	const sealBytes, zxidBytes = 13, 8
	for len(d.c.Buffer()) > 0 {
		hasDigest := len(d.c.Buffer()) > zxidBytes+sealBytes
		var zxid znode.Zxid
		if jute.Long(d.c, &zxid); hasDigest {
			jute.Fixed(d.c, make([]byte, digestBytes))
		}
		d.seal()
		d.tree.saw(zxid)
	}
}
