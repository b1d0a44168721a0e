package tcp

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/coordd/coordd/classic"
)

// Record runs a whole group in this process, over loopback, and returns its
// trace. It shows each event to stop, one at a time, and ends once that is
// satisfied; the trace may go on a little further. If ctx ends first, Record
// returns the trace so far with the error.
//
// The machines start together once all are connected, and time counts from then.
func Record[M classic.Message](
	ctx context.Context, size int, newMachine func(classic.Place) classic.Machine[M], stop func(classic.Event[M]) bool,
) (trace classic.Trace[M], err error) {
	configs, addresses := make([]Config, size), make([]string, size)
	for id := range configs {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses[id] = listener.Addr().String()
		configs[id] = Config{Peers: addresses, Self: classic.ID(id), Listener: listener, Logger: slog.New(slog.DiscardHandler)}
	}

	var (
		mu      sync.Mutex
		began   time.Time
		waiting = size
	)
	errStopped, allConnected := errors.New("stopped"), make(chan struct{})
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	awaitAll := func() {
		mu.Lock()
		if waiting--; waiting == 0 {
			began = time.Now()
			close(allConnected)
		}
		mu.Unlock()
		select {
		case <-allConnected:
		case <-ctx.Done():
		}
	}
	observe := func(event classic.Event[M]) {
		mu.Lock()
		defer mu.Unlock()
		event.At = time.Since(began)
		if trace = append(trace, event); ctx.Err() == nil && stop(event) {
			end(errStopped)
		}
	}

	var nodes sync.WaitGroup
	for _, config := range configs {
		node := start(config, gated[M]{newMachine(config.Place()), awaitAll}, observe)
		nodes.Go(func() {
			select {
			case <-ctx.Done():
			case <-node.Done():
				end(node.Err())
			}
			_ = node.Close() // Any fault that matters has ended ctx.
		})
	}
	nodes.Wait()
	if err := context.Cause(ctx); !errors.Is(err, errStopped) {
		return trace, err
	}
	return trace, nil
}

// A gated machine waits before it starts.
type gated[M classic.Message] struct {
	classic.Machine[M]
	wait func()
}

func (g gated[M]) Start(out *classic.Output[M]) {
	g.wait()
	g.Machine.Start(out)
}
