package operations_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/test/ensemble"
)

// keepBusy has a Go client, which starts on m and knows all of e, write until the
// returned function is called. That reports any error. Each write names the
// version that it follows, so one that is lost, repeated or overtaken is an error.
func keepBusy(t *testing.T, e *ensemble.Ensemble, m *ensemble.Member) (stop func() error) {
	t.Helper()
	var mayMove, stopped atomic.Bool
	c, err := client.Connect(t.Context(), e.ConnectString(), client.WithSessionTimeout(30*time.Second),
		client.WithDialer(func(ctx context.Context, address string) (net.Conn, error) {
			if address != m.Addr && !mayMove.Load() {
				return nil, errors.New("not yet")
			}
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}))
	must(t, err)
	mayMove.Store(true)
	path := fmt.Sprint("/busy-", c.SessionID())
	_, err = c.Create(t.Context(), path, nil, client.Ephemeral)
	must(t, err)

	failure := make(chan error, 1)
	go func() {
		// Some write is always on its way.
		const depth = 4
		var pending []*client.Future[client.Stat]
		var err error
		for version := int32(0); err == nil && !stopped.Load(); version++ {
			if pending = append(pending, c.SetAsync(t.Context(), path, nil, version)); len(pending) == depth {
				_, err = pending[0].Wait()
				pending = pending[1:]
			}
		}
		for _, write := range pending {
			_, late := write.Wait()
			err = cmp.Or(err, late)
		}
		failure <- errors.Join(err, c.Close())
	}()
	stop = sync.OnceValue(func() error {
		stopped.Store(true)
		return <-failure
	})
	t.Cleanup(func() { _ = stop() }) // The test has failed already, or has looked.
	return stop
}
