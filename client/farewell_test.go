package client_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/server/servertest"
)

// Each write names the version that it follows, so one that is lost, repeated or
// overtaken is an error. One request at a time takes another path than many do.
func TestRestartsNeitherLoseRepeatNorReorderRequests(t *testing.T) {
	t.Parallel()
	e := servertest.New(t, servertest.Options{})
	running, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	var clients []*client.Client
	for _, depth := range []int{1, 8, 100} {
		c, err := client.Connect(t.Context(), e.ConnectString())
		if err != nil {
			t.Fatal(err)
		}
		clients = append(clients, c)
		writers.Go(func() {
			if err := errors.Join(countUp(t.Context(), running, c, depth), c.Close()); err != nil {
				t.Errorf("with %d under way: %v", depth, err)
			}
		})
	}
	for range 5 {
		if err := e.Restart(0); err != nil {
			t.Fatal(err)
		}
		for _, c := range clients {
			if err := c.Sync(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
	}
}

// countUp sets a node and reads it back, depth times at once, until running ends.
func countUp(ctx, running context.Context, c *client.Client, depth int) error {
	path := fmt.Sprint("/", depth)
	_, err := c.Create(ctx, path, nil)
	for version := int32(0); err == nil && running.Err() == nil; version += int32(depth) {
		var futures []*client.Future[client.Stat]
		for i := range int32(depth) {
			if futures = append(futures, c.SetAsync(ctx, path, nil, version+i)); depth == 1 {
				<-futures[0].Done()
			}
			futures = append(futures, c.StatAsync(ctx, path))
		}
		for i, future := range futures {
			stat, err := future.Wait()
			if want := version + int32(i/2) + 1; err != nil || stat.Version != want {
				return errors.Join(err, fmt.Errorf("version %d, want %d", stat.Version, want))
			}
		}
	}
	return err
}
