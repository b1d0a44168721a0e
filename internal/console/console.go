// Package console is the read-only web console: a page, and the JSON that it
// asks for once a second. It leaves keeping other sites out to package admin.
package console

import (
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/netip"
	"time"

	"golang.org/x/time/rate"

	"github.com/coordd/coordd/internal/admin"
	"github.com/coordd/coordd/session"
	"github.com/coordd/coordd/watch"
	"github.com/coordd/coordd/znode"
)

// policy lets the page load only its own files, and has the browser refuse any
// assignment of a string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// questionsPerSecond bounds what all open pages together can ask of the member.
const questionsPerSecond = 100

//go:embed page
var embedded embed.FS

// A Source is the member that is shown.
type Source interface {
	Status() admin.Status
	Ensemble() admin.Ensemble
	// Freeze returns the tree as it stands, to be read without holding up writes.
	Freeze() (znode.View, znode.Zxid)
	SessionIDs() []session.ID
	// Session looks at as many of a session's watches as fit in room, by
	// watch.Weight, and returns those that the asker could find in the tree.
	Session(id session.ID, asker *znode.Caller, room int) (found Session, ok bool)
}

// A Session is one of the ensemble's.
type Session struct {
	// Left is the time until it would lapse, by this member's count.
	Timeout, Left time.Duration
	// The rest is known only to the member that has its connection.
	Client     netip.AddrPort
	WatchCount int
	Watches    []Watch
}

// A Watch is all of a session's watches on one path.
type Watch struct {
	Path string
	Mode watch.Mode
}

type console struct {
	source    Source
	asker     *znode.Caller
	questions *rate.Limiter
	survey    cache[survey]
	ensemble  cache[ensemble]
}

// New returns the handler of /console/, which redirects there from the root. It
// shows a node only if the asker may read every node on the way to it. A nil
// asker may read none.
func New(source Source, asker *znode.Caller) http.Handler {
	c := &console{source: source, asker: asker, questions: rate.NewLimiter(questionsPerSecond, questionsPerSecond)}
	c.survey.fetch, c.ensemble.fetch = c.takeSurvey, c.askMembers
	files, _ := fs.Sub(embedded, "page") // It fails only for a malformed name.
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.RedirectHandler("/console/", http.StatusFound))
	mux.Handle("GET /console/", http.StripPrefix("/console", http.FileServerFS(files)))
	mux.Handle("GET /console/api/status", answer(c, c.status))
	mux.Handle("GET /console/api/members", answer(c, c.members))
	mux.Handle("GET /console/api/node", answer(c, c.node))
	mux.Handle("GET /console/api/locks", answer(c, c.locks))
	mux.Handle("GET /console/api/busiest", answer(c, c.busiest))
	mux.Handle("GET /console/api/sessions", answer(c, c.sessions))
	mux.Handle("GET /console/api/session", answer(c, c.session))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		mux.ServeHTTP(w, r)
	})
}

// A refusal is an answer that the page shows as it is.
type refusal struct {
	status int
	reason string
}

func (r refusal) Error() string { return r.reason }

func answer[T any](c *console, ask func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if c.questions.Wait(r.Context()) != nil {
			return // The asker has gone.
		}
		value, err := ask(r)
		if err != nil {
			refused := refusal{status: http.StatusServiceUnavailable}
			errors.As(err, &refused)
			http.Error(w, err.Error(), refused.status)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value) // It fails only if the asker has gone.
	}
}

func (c *console) mayRead(n *znode.Node) bool {
	return c.asker != nil && n.Policy().Allows(c.asker, znode.PermRead)
}
