package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/recipes"
	"github.com/coordd/coordd/server"
	"github.com/coordd/coordd/znode"
)

type paged[T any] struct {
	Page struct {
		From, Total int
		Items       []T
	}
}

type lock struct {
	Path, Contest string
	paged[contender]
}

type contender struct {
	Label, Token, Session string
	Holds, Shared         bool
}

func TestLocksAreShownAsTheRecipesSeeThem(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	ctx, other := t.Context(), s.connect(0)
	for i := range 7 {
		s.lock(other, "/mutex", fmt.Sprint("worker ", i))
	}
	rw := recipes.NewRWLock(s.client, "/rw")
	join(s, "/rw", rw.RLock)
	join(s, "/rw", rw.RLock)
	join(s, "/rw", rw.Lock)
	join(s, "/rw", rw.RLock)
	for range 3 {
		join(s, "/pool", recipes.NewSemaphore(other, "/pool", 2).Acquire)
	}
	s.campaign(s.client, "/deep/election", "first")
	s.campaign(other, "/deep/election", "second")
	s.create("/kazoo/0f__lock__", "", client.Ephemeral, client.Sequential)
	simple := must(recipes.NewSimpleLock(other, "/simple").Lock(ctx))
	must(recipes.NewGroup(other, "/group").Join(ctx, nil))

	var found []string
	for _, l := range ask[paged[lock]](s, "locks").Page.Items {
		found = append(found, fmt.Sprint(l.Path, " ", l.Contest, " ", len(l.Page.Items), "/", l.Page.Total))
	}
	want := []string{"/deep/election election 2/2", "/kazoo lock 1/1", "/mutex lock 5/7", "/pool semaphore 3/3", "/rw lock 4/4", "/simple lock 1/1"}
	if !slices.Equal(found, want) {
		t.Errorf("found %q, want %q", found, want)
	}
	if got := ask[paged[lock]](s, "busiest").Page; got.Total != 6 || len(got.Items) != 5 || got.Items[0].Path != "/mutex" || got.Items[1].Path != "/rw" {
		t.Errorf("the busiest are %+v", got)
	}
	line := func(path string) []contender {
		return ask[paged[lock]](s, "locks?path="+path).Page.Items[0].Page.Items
	}
	for _, path := range []string{"/deep/election", "/kazoo", "/mutex", "/pool", "/rw"} {
		var want []contender
		for _, c := range must(recipes.Contenders(ctx, s.client, path)) {
			want = append(want, contender{string(c.Label), fmt.Sprint(int64(c.Token)), c.Session.String(), c.Holds, c.Shared})
		}
		if got := line(path); !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", path, got, want)
		}
	}
	if got := line("/simple")[0]; !got.Holds || got.Session != other.SessionID().String() || got.Token != fmt.Sprint(int64(simple.Token())) {
		t.Errorf("the simple lock has %+v", got)
	}
}

func TestNoAnswerHasWhatAnACLProtects(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.create("/closed", "SECRET", owner)
	s.create("/closed/SECRET", "SECRET")
	s.lock(s.client, "/closed/SECRET", "SECRET")
	s.create("/open", "")
	s.create("/open/lock-", "SECRET", client.Ephemeral, client.Sequential, owner)
	s.lock(s.client, "/open", "second in line")
	s.create("/zookeeper/quota/closed/zookeeper_stats", "")
	s.create("/zookeeper/quota/shared/zookeeper_stats", "")
	hashed := znode.Digest("owner:password")
	s.create("/shared", "", client.ProtectedBy(append(znode.OpenACL(), client.ACL{Perms: znode.PermAll, Identity: hashed})...))
	for _, path := range []string{"/closed/SECRET", "/closed/SECRET-to-be", "/shared"} {
		must(s.client.Watch(t.Context(), path))
	}

	for question, want := range map[string]string{
		"node?path=/":       `{"name":"closed","summary":null}`,
		"node?path=/open":   `"summary":null`,
		"node?path=/shared": `"digest:owner"`,
		"node?path=/closed": "ACL", "node?path=/closed/SECRET": "ACL", "node?path=/closed/missing": "ACL",
		"locks": `[{"holds":true,"shared":false,"hidden":true},{"holds":false,"shared":false,"label":"second in line"`,
		"node?path=/zookeeper/quota/closed/zookeeper_stats": "ACL",
		"node?path=/zookeeper/quota/shared/zookeeper_stats": "count=1,bytes=0",
		"busiest":                   `"total":1`,
		"locks?path=/closed/SECRET": `"total":0`,
		"sessions":                  `"ephemerals":1,`,
		"session?id=" + s.client.SessionID().String(): `"path":"/shared"`,
	} {
		if _, body := s.get(question); !strings.Contains(body, want) || strings.Contains(body, "SECRET") || strings.Contains(body, hashed.ID) {
			t.Errorf("%s should have %s and no secret: %s", question, want, body)
		}
	}
}

func TestNoNodeIsShownWhereClientsMustAuthenticate(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1, func(cfg *server.Config) { cfg.RequiredSchemes = []string{"digest"} })
	s.lock(s.client, "/SECRET", "SECRET")
	must(s.client.Watch(t.Context(), "/SECRET"))
	for question, want := range map[string]int{"node": 403, "locks": 403, "busiest": 403, "session?id=" + s.client.SessionID().String(): 200} {
		if status, body := s.get(question); status != want || strings.Contains(body, "SECRET") {
			t.Errorf("%s: %d %s", question, status, body)
		}
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	for question, want := range map[string]int{
		"node?path=relative": 400, "node?path=/a//b": 400, "node?path=/missing": 404, "node?from=-1": 400,
		"locks?from=x": 400, "sessions?from=99999999999": 400, "session?id=xyz": 400, "session?id=0x0": 404, "unknown": 404,
	} {
		if status, body := s.get(question); status != want {
			t.Errorf("%s: %d %s, want %d", question, status, body, want)
		}
	}
	for want, spoil := range map[int]func(*http.Request){
		http.StatusMethodNotAllowed:   func(r *http.Request) { r.Method = http.MethodPost },
		http.StatusForbidden:          func(r *http.Request) { r.Header.Set("Sec-Fetch-Site", "cross-site") },
		http.StatusMisdirectedRequest: func(r *http.Request) { r.Host = "rebound.example" },
	} {
		for _, path := range []string{"", "api/node"} {
			request := must(http.NewRequest(http.MethodGet, s.url+path, nil))
			spoil(request)
			if status, body := send(request); status != want {
				t.Errorf("%q: %d %s, want %d", path, status, body, want)
			}
		}
	}
}

func TestAnswersStaySmall(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.create("/big", "x"+strings.Repeat("é", 400_000))
	s.create("/big/"+strings.Repeat("n", 500_000), "", client.Ephemeral)
	s.lock(s.client, "/lock", strings.Repeat("l", 500_000))
	for _, question := range []string{"node?path=/big", "locks", "session?id=" + s.client.SessionID().String()} {
		if status, body := s.get(question); status != http.StatusOK || len(body) > 80_000 {
			t.Errorf("%s: %d, with %d bytes", question, status, len(body))
		}
	}
	if got := ask[struct{ Binary, Truncated bool }](s, "node?path=/big"); got.Binary || !got.Truncated {
		t.Errorf("text that was cut within a character is %+v", got)
	}
}

// Each transaction moves a node, so a torn reading would count one more or fewer.
func TestPagesAreWholeWhileTheTreeChanges(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	s.fill("/many", 250)
	s.lock(s.client, "/many/n000249", "")
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for i := range 100 {
			var tx client.Txn
			tx.Delete(fmt.Sprintf("/many/n%06d", i), client.AnyVersion)
			tx.Create(fmt.Sprintf("/many/m%06d", i), nil, client.Ephemeral)
			check(s.client.Commit(t.Context(), &tx))
		}
	})
	type listing = paged[struct{ Name string }]
	s.await("the last move", func() (string, bool) {
		ask[paged[lock]](s, "locks")
		page := ask[listing](s, "node?path=/many").Page
		if page.Total != 250 || len(page.Items) != 100 {
			t.Fatalf("%d of %d children", len(page.Items), page.Total)
		}
		return page.Items[99].Name, page.Items[99].Name == "m000099"
	})
	for query, want := range map[string]int{"from=120": 120, "from=250": 200, "start=n0001": 100, "start=n000249": 249, "start=z": 200} {
		page := ask[listing](s, "node?path=/many&"+query).Page
		if page.From != want || page.Items[0].Name != fmt.Sprintf("n%06d", want) || len(page.Items) != min(100, 250-want) {
			t.Errorf("%s gives %d from %d, starting with %s", query, len(page.Items), page.From, page.Items[0].Name)
		}
	}
}

func TestEverySessionIsListedOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, 1)
	want := make([]string, 1100) // more than the server lists at a time
	var connecting errgroup.Group
	connecting.SetLimit(50)
	for i := range want {
		connecting.Go(func() error {
			want[i] = s.connect(0).SessionID().String()
			return nil
		})
	}
	check(connecting.Wait())
	want = slices.Concat(want, []string{s.client.SessionID().String()})
	var got []string
	for len(got) < len(want) {
		for _, one := range ask[paged[struct{ ID string }]](s, fmt.Sprint("sessions?from=", len(got))).Page.Items {
			got = append(got, one.ID)
		}
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("%d sessions are listed, and are not the %d that were opened", len(got), len(want))
	}
}
