package zkimport

import (
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/coordd/coordd/internal/state"
	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/znode"
)

const configPath = "/zookeeper/config"

// convert turns ZooKeeper's state into coordd's.
func (im *importer) convert() error {
	t := im.tree
	orphans := 0
	for owner := range t.ephemerals {
		if _, live := t.timeoutMillis[owner]; !live {
			orphans += t.endSession(owner, im.LastZxid)
		}
	}
	if orphans > 0 {
		im.warnf("left out %d ephemeral nodes whose sessions had ended, as ZooKeeper would at its next start", orphans)
	}
	t.addReservedNodes()

	loaded, err := znode.Load(im.records())
	if err != nil {
		return err
	}
	var sessions []session.Session
	for id, millis := range t.timeoutMillis {
		timeout := time.Duration(millis) * time.Millisecond
		sessions = append(sessions, session.Session{
			ID: id, Password: session.HashPassword(password(id)), Timeout: timeout, LongestTimeout: timeout,
		})
	}
	// A client may have seen the zxid with which a leader began an epoch, or one
	// that this server had yet to log, and refuses a server that is behind it.
	epoch := max(im.files.epoch, epochOf(im.LastZxid)) + 1
	if epoch > math.MaxInt32 {
		return fmt.Errorf("there is no epoch after ZooKeeper's last, %d", epoch-1)
	}
	im.Machine = state.Assemble(loaded, sessions, znode.Zxid(epoch<<counterBits), time.Now())
	return nil
}

// password returns what ZooKeeper gave the session's client. It stores none,
// but draws it from a java.util.Random seeded with the id and a constant.
func password(id session.ID) (password []byte) {
	const secret, multiplier, increment = 0xb3415c00, 0x5deece66d, 0xb
	for seed := uint64(id) ^ secret ^ multiplier; len(password) < wire.PasswordBytes; {
		seed = seed*multiplier + increment
		password = binary.LittleEndian.AppendUint32(password, uint32(seed>>16))
	}
	return password
}

// addReservedNodes supplies what data from an older ZooKeeper lacks, and drops
// the list of ZooKeeper's members. An ensemble publishes its own there.
func (t *tree) addReservedNodes() {
	var names []string
	for r := range znode.NewTree().Freeze().Records() {
		names = append(names[:r.Depth], r.Name)
		if path := strings.Join(names, "/"); r.Depth > 0 && (path == configPath || t.lookup(path) == nil) {
			t.put(path, &node{data: r.Data, policy: r.Policy, version: r.Version, aversion: r.Aversion})
		}
	}
}

// records yields the nodes in the order that znode.Load wants, and lets go of
// each subtree that is done.
func (im *importer) records() iter.Seq2[*znode.Record, error] {
	return func(yield func(*znode.Record, error) bool) {
		var record znode.Record
		var names []string
		var visit func(name string, n *node, depth int32) bool
		visit = func(name string, n *node, depth int32) bool {
			names = append(names[:depth], name)
			record = znode.Record{
				Name: name, Depth: depth, Data: n.data, Policy: n.policy,
				Czxid: n.czxid, Mzxid: n.mzxid, Pzxid: n.pzxid, Ctime: n.ctime, Mtime: n.mtime,
				Version: n.version, Aversion: n.aversion, Creations: int64(uint32(n.creations)),
			}
			record.Kind, record.Lifetime = n.kind()
			err := im.ctx.Err()
			if n.policy == nil {
				err = fmt.Errorf("the ACL of %.200q is in neither the snapshot nor the log", "/"+strings.Join(names[1:], "/"))
			} else if depth > 0 && !znode.ValidPath("/"+name) {
				err = fmt.Errorf("%.200q is not a valid path", strings.Join(names, "/"))
			}
			if !yield(&record, err) {
				return false
			}
			if len(n.children) == 0 {
				return true
			}
			for _, name := range slices.Sorted(maps.Keys(n.children)) {
				if !visit(name, n.children[name], depth+1) {
					return false
				}
			}
			n.children = nil
			return true
		}
		visit("", im.tree.root, 0)
	}
}
