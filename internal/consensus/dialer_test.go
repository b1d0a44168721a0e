package consensus

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"
)

func TestDialerFollowsANameAndOutlastsItsNameServer(t *testing.T) {
	_, port, err := net.SplitHostPort(listen(t).Addr().String())
	must(t, err)
	answers := make(chan []string, 1)
	d := newDialer(t.Context())
	d.lookupHost = func(ctx context.Context, host string) ([]string, error) {
		select {
		case ips := <-answers:
			if ips != nil {
				return ips, nil
			}
		case <-ctx.Done():
		}
		return nil, &net.DNSError{Name: host, IsNotFound: true}
	}
	dial := func(patience time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		conn, err := d.dial(ctx, net.JoinHostPort("member.test", port))
		if err != nil {
			return err
		}
		return conn.Close()
	}

	if err := dial(time.Millisecond); !errors.As(err, new(*net.DNSError)) {
		t.Fatalf("before any answer: got %v", err)
	}
	answers <- []string{"127.0.0.1"} // Too late for that dial, but not wasted.
	must(t, dial(time.Minute))
	answers <- nil
	must(t, dial(time.Minute)) // The name server fails,
	must(t, dial(time.Minute)) // and then hangs.

	answers <- []string{"::1"} // Nothing listens there.
	eventually(t, "the name to move", func() bool { return dial(time.Minute) != nil })
}
