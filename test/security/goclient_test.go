//go:build external

package security_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/test/ensemble"
	"github.com/coordd/coordd/znode"
)

func runGoProbe(t *testing.T, l login, task string) string {
	ctx, cancel := context.WithTimeout(t.Context(), ensemble.Patience)
	defer cancel()
	// The client would try for ever. A second dial shows that the first was refused.
	var dials atomic.Int32
	options := []client.Option{client.WithDialer(func(ctx context.Context, address string) (net.Conn, error) {
		if dials.Add(1) > 1 {
			cancel()
			return nil, context.Canceled
		}
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	})}
	if l.trust != "" {
		options = append(options, client.WithTLS(l.tlsConfig(t)))
	}
	if l.user != "" {
		options = append(options, client.WithSASL(l.user, l.password))
	}
	if user, password, ok := strings.Cut(l.digest, ":"); ok {
		options = append(options, client.WithDigest(user, password))
	}

	switch answer, err := goTask(ctx, l.address, task, options); {
	case err == nil:
		return answer
	case errors.Is(err, client.ErrInvalidACL):
		return anonymous
	case errors.Is(err, client.ErrNoAuth):
		return denied
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "no answer"
	default:
		return refused + ": " + err.Error()
	}
}

func goTask(ctx context.Context, address, task string, options []client.Option) (string, error) {
	c, err := client.Connect(ctx, address, options...)
	if err != nil {
		return "", err
	}
	defer c.Close()
	verb, path, _ := strings.Cut(task, "=")
	if verb == "read" {
		_, err := c.Get(ctx, path)
		return allowed, err
	}
	creator := client.ACL{Perms: znode.PermAll, Identity: znode.Identity{Scheme: znode.SchemeAuth}}
	if _, err := c.Create(ctx, path, nil, client.ProtectedBy(creator)); err != nil {
		return "", err
	}
	acl, err := c.ACL(ctx, path)
	var ids []string
	for _, entry := range acl.Entries {
		ids = append(ids, entry.Scheme+":"+entry.ID)
	}
	slices.Sort(ids)
	return strings.Join(ids, " & "), err
}
