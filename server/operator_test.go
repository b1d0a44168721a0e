package server_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/coordd/coordd/internal/admin"
	"github.com/coordd/coordd/internal/operator"
	"github.com/coordd/coordd/server"
)

const clusterSecret = "the secret of this ensemble"

func TestStatusNeedsTheSecretWhereClientsMustAuthenticate(t *testing.T) {
	t.Parallel()
	e := start(t, 1, func(cfg *server.Config) { cfg.RequiredSchemes, cfg.ClusterSecret = []string{"digest"}, clusterSecret })
	target := operator.Target{Addresses: e.Addrs()}
	if status, err := target.Status(t.Context()); !errors.Is(err, operator.ErrSecretNeeded) || status.Members != nil {
		t.Errorf("without the secret: %+v, %v", status, err)
	}
	target.Secret = clusterSecret
	if status, err := target.Status(t.Context()); err != nil || !status.Quorum || status.Members[0].Mode != admin.Standalone {
		t.Errorf("with the secret: %+v, %v", status, err)
	}
}

func TestStatusPrefersAMemberThatSeesAQuorum(t *testing.T) {
	t.Parallel()
	e := start(t, 3, func(cfg *server.Config) { cfg.ClusterSecret = clusterSecret })
	e.Isolate(0)
	eventually(t, "the view of the majority", func() bool {
		status, err := operator.Target{Addresses: e.Addrs()}.Status(t.Context())
		return err == nil && status.Quorum && status.Self != 0 && !status.Members[0].Answered
	})
	eventually(t, "the member to miss its leader", func() bool { return e.Mode(0) == "" })
	_, err := operator.Target{Addresses: e.Addrs()[:1], Secret: clusterSecret}.Change(t.Context(), operator.Change{ID: 1, Remove: true})
	if err == nil || errors.Is(err, operator.ErrOutcomeUnknown) || !strings.Contains(err.Error(), "has no leader") {
		t.Errorf("a change without a leader: %v", err)
	}
}
