package consensus

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

// freshLookupWait is how long a dial waits for a fresh answer when it has an old one.
const freshLookupWait = 50 * time.Millisecond

// A dialer looks a name up at every dial, and remembers the answer. A slow or
// failed name server then does not stop elections, whose calls cannot wait.
type dialer struct {
	// ctx bounds the lookups, which outlive the dials that start them.
	ctx        context.Context
	lookupHost func(ctx context.Context, host string) ([]string, error)
	lookups    singleflight.Group

	mu    sync.Mutex
	known map[string][]string
}

func newDialer(ctx context.Context) *dialer {
	return &dialer{ctx: ctx, lookupHost: net.DefaultResolver.LookupHost, known: map[string][]string{}}
}

func (d *dialer) dial(ctx context.Context, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ips, failures := d.resolve(ctx, host)
	for _, ip := range ips {
		tcp := net.Dialer{Timeout: callTimeout / time.Duration(len(ips))}
		conn, err := tcp.DialContext(ctx, "tcp", net.JoinHostPort(ip, port))
		if err == nil {
			return conn, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

// resolve returns the last good answer, and the reason if it is not fresh.
func (d *dialer) resolve(ctx context.Context, host string) (ips []string, err error) {
	if d.lastAnswer(host) != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, freshLookupWait)
		defer cancel()
	}
	select {
	case result := <-d.lookups.DoChan(host, func() (any, error) { return nil, d.refresh(host) }):
		err = result.Err
	case <-ctx.Done():
		err = &net.DNSError{Name: host, Err: "no answer yet", IsTimeout: true}
	}
	return d.lastAnswer(host), err
}

func (d *dialer) refresh(host string) error {
	ips, err := d.lookupHost(d.ctx, host)
	if err == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.known[host] = ips
	}
	return err
}

func (d *dialer) lastAnswer(host string) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.known[host]
}
