package server

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/coordd/coordd/internal/admin"
	"github.com/coordd/coordd/internal/consensus"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/watch"
	"github.com/coordd/coordd/znode"
)

// maxListedPaths bounds what one monitoring command looks at, since writes wait for it.
const maxListedPaths = 100_000

// A monitor is a Server as an admin.Source.
type monitor struct{ *Server }

// fourLetterWord answers the first four bytes of a connection, if they are a
// monitoring command.
func (c *conn) fourLetterWord(word string) (answer string, ok bool) {
	var asker *znode.Caller
	if c.admitted {
		asker = &c.identity.Load().Caller
	}
	return admin.Answer(monitor{c.server}, word, c.server.cfg.FourLetterWords, asker)
}

func (m monitor) Mode() admin.Mode {
	switch role := m.node.Role(); {
	case role == consensus.Unavailable && m.readOnly():
		return admin.ReadOnly
	case role == consensus.Unavailable:
		return admin.NotServing
	case m.members(nil) == nil:
		return admin.Standalone
	default:
		return [...]admin.Mode{consensus.Leader: admin.Leader, consensus.Follower: admin.Follower, consensus.Observer: admin.Observer}[role]
	}
}

func (m monitor) Status() admin.Status {
	s := admin.Status{
		Mode: m.Mode(), Uptime: time.Since(m.started), Leader: -1, Traffic: m.stats.summary(),
		Connections: m.admission.count(), AuthFailures: m.stats.authFailures.Load(),
		Proposals: m.stats.batchBytes.summary(), BacklogBytes: m.backlog.bytes.Load(),
		Latencies: &m.stats.latencies, Fsyncs: &m.stats.fsyncs, Expiries: m.stats.expiries.Load(), Raft: m.node.Progress(),
		Confirmed: m.digests.confirmed.Load(), Disputed: m.digests.disputed.Load(),
	}
	for _, member := range m.node.Members() {
		if member.Voting {
			s.Voters++
		}
	}
	if leader, ok := m.node.Leader(); ok {
		s.Leader = leader
	}
	if s.Mode == admin.Leader {
		s.Followers, s.Observers = m.node.Followers()
	}
	for _, c := range m.sessionConns() {
		s.Outstanding += c.pipeline.outstanding()
	}
	r := m.replica
	r.mu.RLock()
	defer r.mu.RUnlock()
	tree := r.machine.Tree
	s.Zxid, s.Sessions = r.machine.Zxid(), r.machine.Sessions.Len()
	s.Nodes, s.Ephemerals, s.TreeBytes = tree.Len(), tree.EphemeralCount(), tree.Bytes()
	r.watching.Lock()
	defer r.watching.Unlock()
	s.Watchers, s.WatchedPaths, s.Watches = r.watches.Size()
	return s
}

func (m monitor) Descriptors() (open, limit int) {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return 0, 0
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // None, if it fails.
	return len(names), descriptorLimit()
}

func (m monitor) Settings() admin.Settings {
	port := func(listener net.Listener) int {
		if listener == nil {
			return -1
		}
		return int(addrPort(listener.Addr()).Port())
	}
	cfg := &m.cfg
	s := admin.Settings{
		Version: zooKeeperVersion(), ID: cfg.ID, ClientPort: port(m.listener), SecurePort: port(m.secureListener),
		DataDir: cfg.DataDir, LogDir: cfg.LogDir, MaxConnectionsPerIP: cfg.MaxConnectionsPerIP,
		MinSessionTimeout: cfg.MinSessionTimeout, MaxSessionTimeout: cfg.MaxSessionTimeout,
		Release: Version, MaxTreeBytes: cfg.MaxTreeBytes,
	}
	s.Members, s.Configured = m.members(nil), cfg.lines()
	return s
}

func (m monitor) Digests() (all []admin.Digest) {
	for _, d := range slices.Backward(m.digests.list()) {
		start, _ := strconv.ParseUint(d.Sum[:16], 16, 64) // It is in hex.
		all = append(all, admin.Digest{Zxid: int64(d.Zxid), Sum: int64(start)})
	}
	return all
}

func (m monitor) LastSnapshot() (znode.Zxid, time.Time) {
	written := m.node.SnapshotTime() // The zxid is noted before the file is there.
	return znode.Zxid(m.snapshotZxid.Load()), written
}

func (m monitor) Observers() []consensus.Member { return m.node.Observers() }

func (m monitor) Membership(asker *znode.Caller) string {
	m.replica.mu.RLock()
	defer m.replica.mu.RUnlock()
	tree := m.replica.machine.Tree
	if n := tree.Lookup(znode.ConfigPath); n != nil && asker != nil && n.Policy().Allows(asker, znode.PermRead) {
		return string(n.Data())
	}
	return ""
}

func (m monitor) sessionConns() []*conn {
	return slices.DeleteFunc(slices.Collect(m.replica.allConns()), func(c *conn) bool { return !c.established.Load() })
}

func (m monitor) Connections() (all []admin.Connection) {
	for _, c := range m.sessionConns() {
		_, secure := c.socket.(*tls.Conn)
		last, traffic := c.out.lastReply(), c.traffic.summary()
		traffic.Outstanding = c.pipeline.outstanding()
		all = append(all, admin.Connection{
			Client: addrPort(c.socket.RemoteAddr()), Secure: secure, Reading: !c.heldBack.Load(),
			Session: c.session, Timeout: c.timeout, Established: wallTime(c.opened), Traffic: traffic,
			LastOpcode: last.opcode, LastXid: last.xid, LastZxid: last.zxid, LastReply: wallTime(last.written),
		})
	}
	return all
}

func (m monitor) Watches(asker *znode.Caller) (all []admin.Watch) {
	r := m.replica
	r.mu.RLock()
	defer r.mu.RUnlock()
	r.watching.Lock()
	defer r.watching.Unlock()
	room := maxListedPaths
	for c, paths := range r.watches.All() {
		for path := range paths {
			if room -= watch.Weight(path); room < 0 {
				return all
			}
			if discoverable(r.machine.Tree, path, asker) {
				all = append(all, admin.Watch{Session: c.session, Path: path})
			}
		}
	}
	return all
}

func (m monitor) Sessions(asker *znode.Caller) (all []admin.Session) {
	m.replica.mu.RLock()
	defer m.replica.mu.RUnlock()
	machine, room := m.replica.machine, maxListedPaths
	for lease := range machine.Sessions.All() {
		paths := machine.Tree.Ephemerals(lease.ID, "")
		room--
		paths = slices.DeleteFunc(paths, func(path string) bool {
			room -= watch.Weight(path)
			return room < 0 || !discoverable(machine.Tree, path, asker)
		})
		if all = append(all, admin.Session{ID: lease.ID, Expiry: wallTime(lease.Deadline()), Ephemerals: paths}); room <= 0 {
			break
		}
	}
	return all
}

// discoverable reports whether the asker may read every node there is on the
// way to path. A path that no node could have may hold anything, so is not.
func discoverable(tree *znode.Tree, path string, asker *znode.Caller) bool {
	if asker == nil || !znode.ValidPath(path) {
		return false
	}
	n := tree.Lookup("/")
	for name := range strings.SplitSeq(path[1:], "/") {
		if n == nil || !n.Policy().Allows(asker, znode.PermRead) {
			break
		}
		n = n.Child(name)
	}
	return n == nil || n.Policy().Allows(asker, znode.PermRead)
}

func (m monitor) ResetStats() {
	m.stats.reset()
	m.stats.batchBytes.reset()
}

func (m monitor) ResetConnectionStats() {
	for _, c := range m.sessionConns() {
		c.traffic.reset()
	}
}

func wallTime(at session.Instant) time.Time { return time.Now().Add(time.Duration(at - now())) }

// zooKeeperVersion starts with the version whose protocol coordd speaks, since
// clients choose features by it. The date has the only form that go-zookeeper
// can parse, and is that of the commit, when the build recorded it.
var zooKeeperVersion = sync.OnceValue(func() string {
	built := time.Unix(0, 0)
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if committed, err := time.Parse(time.RFC3339, setting.Value); err == nil && setting.Key == "vcs.time" {
				built = committed
			}
		}
	}
	return fmt.Sprintf("3.9.5-coordd-%s, built on %s UTC", Version, built.UTC().Format("01/02/2006 15:04"))
})
