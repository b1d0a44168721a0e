// Package console_test tests the web console of real members: its answers and,
// with the tag external, its page in Chromium.
package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/recipes"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/server/servertest"
	"github.com/coordd/coordd/znode"
)

const patience = 30 * time.Second

var (
	ownerOnly = []client.ACL{{Perms: znode.PermAll, Identity: znode.Digest("owner:password")}}
	owner     = client.ProtectedBy(ownerOnly...)
)

// A site is an ensemble, and the console of its first member.
type site struct {
	*testing.T
	ensemble *servertest.Ensemble
	url      string
	client   *client.Client
	// waiters are the goroutines that wait for locks, or for the test to end.
	waiters sync.WaitGroup
}

func newSite(t *testing.T, voters int, configure ...func(*server.Config)) *site {
	urls := make(chan string, 1)
	s := &site{T: t, ensemble: servertest.New(t, servertest.Options{Voters: voters, Configure: func(member int, cfg *server.Config) {
		for _, change := range configure {
			change(cfg)
		}
		if member == 0 {
			cfg.Admin.Address = "127.0.0.1:0"
			cfg.Logger = slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
				if a.Key == "console" {
					urls <- a.Value.String()
				}
				return a
			}}))
		}
	}})}
	select {
	case s.url = <-urls:
	case <-time.After(patience):
		t.Fatal("the log does not give the console's address")
	}
	t.Cleanup(s.waiters.Wait)
	s.client = s.connect(0)
	return s
}

func (s *site) connect(member int) *client.Client {
	c := must(client.Connect(s.Context(), s.ensemble.Addr(member), client.WithDigest("owner", "password")))
	s.waiters.Go(func() {
		<-s.Context().Done()
		_ = c.Close() // Its member may have been stopped.
	})
	return c
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func (s *site) create(path, data string, options ...client.CreateOption) {
	must(s.client.CreateWithParents(s.Context(), path, []byte(data), options...))
}

// fill gives path the children n000000, n000001 and so on.
func (s *site) fill(path string, children int) {
	s.create(path, "")
	var tx client.Txn
	for i := range children {
		if tx.Create(fmt.Sprintf("%s/n%06d", path, i), nil); i%5000 == 4999 || i == children-1 {
			check(s.client.Commit(s.Context(), &tx))
			tx = client.Txn{}
		}
	}
}

// join calls acquire, which may wait until the test ends, and returns once that
// has a place in the line under path.
func join[G any](s *site, path string, acquire func(context.Context) (G, error)) {
	length := func() int { return len(must(recipes.Contenders(s.Context(), s.client, path))) }
	before := length()
	s.waiters.Go(func() { _, _ = acquire(s.Context()) })
	s.await("a place in line", func() (string, bool) { return "none", length() > before })
}

func (s *site) lock(c *client.Client, path, label string) {
	l := recipes.NewLock(c, path)
	l.SetLabel(label)
	join(s, path, l.Lock)
}

func (s *site) campaign(c *client.Client, path, value string) {
	join(s, path, func(ctx context.Context) (*recipes.Leadership, error) {
		return recipes.NewElection(c, path).Campaign(ctx, []byte(value))
	})
}

func (s *site) await(what string, look func() (seen string, ok bool)) {
	s.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		if seen, ok := look(); ok {
			return
		} else if time.Now().After(deadline) {
			s.Fatalf("waited for %s, and saw:\n%s", what, seen)
		}
	}
}

func send(request *http.Request) (status int, body string) {
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func (s *site) get(question string) (status int, body string) {
	return send(must(http.NewRequest(http.MethodGet, s.url+"api/"+question, nil)))
}

func ask[T any](s *site, question string) (answer T) {
	s.Helper()
	status, body := s.get(question)
	if status != http.StatusOK {
		s.Fatalf("%s: %d %s", question, status, body)
	}
	check(json.Unmarshal([]byte(body), &answer))
	return answer
}
