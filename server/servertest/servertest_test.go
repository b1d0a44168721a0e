package servertest_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/server/servertest"
)

func TestControlsOverASession(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	e, ctx := servertest.New(t, servertest.Options{Voters: 3}), t.Context()
	c, err := client.Connect(ctx, e.ConnectString())
	must(err)
	defer c.Close()
	observer, err := client.Connect(ctx, e.ConnectString())
	must(err)
	defer observer.Close()
	states := c.States(ctx)

	if !e.DropConnection(c.SessionID()) || e.DropConnection(c.SessionID()+1) {
		t.Error("DropConnection did not tell a session from none")
	}
	must(c.Sync(ctx))
	_, err = c.Create(ctx, "/mine", nil, client.Ephemeral)
	must(err)

	// A session that is busy renewing itself expires all the same.
	go func() {
		for c.Sync(ctx) == nil {
		}
	}()
	must(e.ExpireSession(c.SessionID()))
	if _, err := observer.Stat(ctx, "/mine"); !errors.Is(err, client.ErrNoNode) {
		t.Errorf("after the expiry, its node gave %v", err)
	}
	want := []client.State{client.Connected, client.Disconnected, client.Connected, client.Disconnected, client.Expired}
	if got := slices.Collect(states); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
