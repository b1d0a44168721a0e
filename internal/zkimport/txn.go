package zkimport

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/coordd/coordd/internal/jute"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

// The types of transaction that are not among the requests that coordd serves.
const (
	opCreateSession   wire.Opcode = -10
	opDeleteContainer wire.Opcode = 20
)

// A transaction may end with the digest of the tree that it leaves.
const digestVersion, digestBytes = 2, 12

type txnHeader struct {
	session session.ID
	zxid    znode.Zxid
	time    int64
	opcode  wire.Opcode
}

func (h *txnHeader) code(c *jute.Codec) {
	var xid int32
	jute.Long(c, &h.session)
	jute.Int(c, &xid)
	jute.Long(c, &h.zxid)
	jute.Long(c, &h.time)
	jute.Int(c, &h.opcode)
}

// apply replays a transaction, and returns its digest if it has one.
//
// A transaction holds results, not requests: final names and new versions. The
// tree may already show it, or later ones, so nothing is checked or counted up,
// and a change to a node that is not there is passed over.
func (t *tree) apply(h txnHeader, c *jute.Codec) (digest *uint64, err error) {
	switch h.opcode {
	case opCreateSession:
		var timeoutMillis int32
		jute.Int(c, &timeoutMillis)
		t.timeoutMillis[h.session] = timeoutMillis
	case wire.OpCloseSession:
		// The list of the session's nodes is optional. Those listed may have been
		// gone before the snapshot reached them, and their parents not.
		var paths []string
		if rest := c.Buffer(); len(rest) > 0 && !isDigest(rest) {
			jute.Strings(c, &paths)
		}
		for _, path := range paths {
			t.remove(path, h.zxid)
		}
		t.endSession(h.session, h.zxid)
	case wire.OpMulti:
		err = t.applyMulti(h, c)
	default:
		err = t.applyWrite(h, c)
	}
	if err != nil || c.Err() != nil || !isDigest(c.Buffer()) {
		return nil, cmp.Or(err, c.Err())
	}
	return new(binary.BigEndian.Uint64(c.Buffer()[4:])), nil
}

func isDigest(rest []byte) bool {
	return len(rest) == digestBytes && binary.BigEndian.Uint32(rest) == digestVersion
}

func (t *tree) applyMulti(h txnHeader, c *jute.Codec) error {
	type part struct {
		opcode wire.Opcode
		body   []byte
	}
	var parts []part
	failed := false
	for i := range jute.List(c, &parts, 8) {
		jute.Int(c, &parts[i].opcode)
		jute.Bytes(c, &parts[i].body)
		failed = failed || parts[i].opcode == wire.OpError
	}
	if failed {
		return nil
	}
	for _, p := range parts {
		h.opcode = p.opcode
		if err := t.applyWrite(h, new(jute.Decoder(p.body))); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) applyWrite(h txnHeader, c *jute.Codec) error {
	var path string
	var number int32
	if h.opcode != wire.OpError {
		jute.String(c, &path)
	}
	switch h.opcode {
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
		t.applyCreate(h, path, c)
	case wire.OpDelete, opDeleteContainer:
		t.remove(path, h.zxid)
	case wire.OpSetData, wire.OpReconfig:
		data := decodeData(c)
		jute.Int(c, &number)
		if n := t.lookup(path); n != nil {
			n.data, n.version, n.mzxid, n.mtime = data, number, h.zxid, h.time
		}
	case wire.OpSetACL:
		policy := t.decodePolicy(c)
		jute.Int(c, &number)
		if n := t.lookup(path); n != nil {
			n.policy, n.aversion = policy, number
		}
	case wire.OpCheck, wire.OpError:
		jute.Int(c, &number)
	default:
		return fmt.Errorf("its type, %d, is not one that ZooKeeper 3.5 to 3.9 write", h.opcode)
	}
	return c.Err()
}

// applyCreate replaces any node that the snapshot has at path. All that has
// happened to that node and below it is still to come in the log.
func (t *tree) applyCreate(h txnHeader, path string, c *jute.Codec) {
	n := &node{czxid: h.zxid, mzxid: h.zxid, pzxid: h.zxid, ctime: h.time, mtime: h.time}
	n.data = decodeData(c)
	n.policy = t.decodePolicy(c)
	var ephemeral bool
	if h.opcode == wire.OpCreate || h.opcode == wire.OpCreate2 {
		jute.Bool(c, &ephemeral)
	}
	var parentCreations int32
	jute.Int(c, &parentCreations)
	switch {
	case ephemeral:
		n.owner = int64(h.session)
	case h.opcode == wire.OpCreateContainer:
		n.owner = containerOwner
	case h.opcode == wire.OpCreateTTL:
		jute.Long(c, &n.owner)
		n.owner |= ttlOwner
	}
	if parent := t.put(path, n); parent != nil && parentCreations > parent.creations {
		parent.creations, parent.pzxid = parentCreations, h.zxid
	}
}

func decodeData(c *jute.Codec) (data []byte) {
	jute.Bytes(c, &data)
	return bytes.Clone(data)
}

// decodePolicy returns the same Policy for the same bytes.
func (t *tree) decodePolicy(c *jute.Codec) *znode.Policy {
	before := c.Buffer()
	wire.CodeACL(c, &t.acl)
	encoded := before[:len(before)-len(c.Buffer())]
	if t.policies[string(encoded)] == nil {
		t.policies[string(encoded)] = znode.NewPolicy(t.acl)
	}
	return t.policies[string(encoded)]
}
