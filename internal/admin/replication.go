package admin

import (
	"fmt"
	"slices"

	"github.com/coordd/coordd/internal/serverline"
)

func (q *inquiry) digests() {
	digests := append([]Digest{}, q.source.Digests()...) // An empty list is not null.
	for _, d := range digests {
		q.printf("%x: %d\n", d.Zxid, d.Sum)
	}
	q.fields["digests"] = digests
}

func (q *inquiry) lastSnapshot() {
	q.fields["zxid"], q.fields["timestamp"] = "ffffffffffffffff", -1
	if zxid, written := q.source.LastSnapshot(); !written.IsZero() {
		q.fields["zxid"], q.fields["timestamp"] = fmt.Sprintf("%x", int64(zxid)), written.Unix()
	}
}

func (q *inquiry) observers() {
	observers := []object{}
	if q.status.Mode == Leader {
		for _, m := range q.source.Observers() {
			observers = append(observers, object{"sid": m.Number, "remote_socket_address": m.Address})
		}
	}
	q.fields["synced_observers"], q.fields["observers"] = len(observers), observers
}

// zabState has the two of Zab's phases that Raft has too.
func (q *inquiry) zabState() {
	mode, s := q.status.Mode, q.source.Settings()
	q.fields["voting"], q.fields["zabstate"] = false, ""
	i := slices.IndexFunc(s.Members, func(m serverline.Member) bool { return m.ID == s.ID })
	if i < 0 {
		return
	}
	self := s.Members[i]
	q.fields["myid"], q.fields["is_leader"] = s.ID, mode == Leader
	q.fields["quorum_address"], q.fields["client_address"] = self.Address, self.ClientAddress
	q.fields["voting"], q.fields["zabstate"] = !self.Observer && mode != Observer, "election"
	if mode.Serving() {
		q.fields["zabstate"], q.fields["last_zxid"] = "broadcast", q.source.Status().Zxid.String()
	}
}

// The trace mask selects what goes into ZooKeeper's trace log. There is none
// here, so it selects nothing.
func (q *inquiry) traceMask() {
	q.printf("0")
	q.fields["tracemask"] = 0
}

func (q *inquiry) setTraceMask() {
	q.traceMask()
	q.fields["error"] = "coordd has no trace log, so the mask stays 0; use --log-level or audit.enable"
}
