package server

import (
	"io"

	"github.com/coordd/coordd/internal/consensus"
)

// replicated is the replica as consensus is given it: it also lists the
// members, and notes each snapshot for monitoring.
type replicated struct {
	*replica
	server *Server
}

var _ consensus.Lister = replicated{}

func (r replicated) Listing() (version int64, members []consensus.Member) {
	listed := r.server.listing()
	for _, m := range listed.members {
		members = append(members, memberChange{Member: m}.request().Member)
	}
	return int64(listed.version), members
}

func (r replicated) Snapshot() func(io.Writer) error {
	zxid, encode := r.zxid(), r.replica.Snapshot()
	return func(w io.Writer) error {
		err := encode(w)
		if err == nil {
			r.server.snapshotZxid.Store(int64(zxid))
		}
		return err
	}
}

func (r replicated) Restore(snapshot io.Reader) error {
	err := r.replica.Restore(snapshot)
	if err == nil {
		r.server.snapshotZxid.Store(int64(r.zxid()))
	}
	return err
}
