package admin

import (
	"encoding/json"
	"fmt"
	"html"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coordd/coordd/znode"
)

const (
	// maxConnections keeps monitoring from using up the process's descriptors.
	maxConnections = 64
	patience       = 10 * time.Second
)

// HTTPOptions describe an AdminServer.
type HTTPOptions struct {
	// Path is where the commands are, such as "/commands".
	Path string
	// Profiling serves Go's profiles under /debug/pprof/.
	Profiling bool
	// Hosts are the names by which it may be reached, beside localhost and IP addresses.
	Hosts []string
	// Asker is whom each request is taken to be from.
	Asker *znode.Caller
	// Console, if set, serves /console/, and leads there from the root.
	Console http.Handler
}

// NewHTTPServer returns a server of the commands, as JSON, and of the probes.
func NewHTTPServer(source Source, options HTTPOptions) *http.Server {
	var open atomic.Int64
	return &http.Server{
		Handler:     handler{source, probes(source, options.Profiling), options},
		ReadTimeout: patience, WriteTimeout: patience, MaxHeaderBytes: 64 << 10,
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				open.Add(-1)
			} else if state == http.StateNew && open.Add(1) > maxConnections {
				_ = conn.Close() // Nothing has been written.
			}
		},
	}
}

type handler struct {
	source Source
	probes *http.ServeMux
	HTTPOptions
}

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")
	root := strings.TrimSuffix(h.Path, "/")
	name, found := strings.CutPrefix(strings.TrimSuffix(r.URL.Path, "/")+"/", root+"/")
	name = strings.TrimSuffix(name, "/")
	c := commandNamed(name)
	_, probe := h.probes.Handler(r)
	switch {
	case !h.knowsHost(r.Host):
		http.Error(w, "this server is not known by that name; add it to admin.allowedHosts", http.StatusMisdirectedRequest)
	case fromAnotherSite(r):
		http.Error(w, "requests that come from another site are refused", http.StatusForbidden)
	case h.Console != nil && (strings.HasPrefix(r.URL.Path+"/", "/console/") || r.URL.Path == "/" && !found):
		h.Console.ServeHTTP(w, r)
	case probe != "":
		h.probes.ServeHTTP(w, r)
	case !found:
		http.Error(w, "the commands are at "+h.Path, http.StatusNotFound)
	case c != nil && c.refusal != "":
		// With the usual status, a script would keep this answer as its backup.
		writeJSON(w, http.StatusNotImplemented, object{"command": c.name(), "error": c.refusal})
	case r.Method != http.MethodGet:
		w.Header().Set("Allow", http.MethodGet)
		http.Error(w, "the commands take only GET", http.StatusMethodNotAllowed)
	case name == "":
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		for _, c := range commands {
			fmt.Fprintf(w, "<a href=\"%s/%s\">%[2]s</a>\n<br/>\n", html.EscapeString(root), c.name())
		}
	case c == nil: // As in ZooKeeper, a failure shows in the field "error" alone.
		writeJSON(w, http.StatusOK, object{"command": name, "error": "Unknown command: " + name})
	default:
		fields := c.ask(h.source, h.Asker).fields
		fields["command"] = c.name()
		writeJSON(w, http.StatusOK, fields)
	}
}

func (c *command) name() string { return strings.Fields(c.names)[0] }

func commandNamed(name string) *command {
	for i, c := range commands {
		if slices.Contains(strings.Fields(c.names+" "+c.word), name) {
			return &commands[i]
		}
	}
	return nil
}

func writeJSON(w http.ResponseWriter, status int, fields object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(fields) // It fails only if the client has gone.
}

// knowsHost defeats a site that points its own name at this machine, and would
// then be the same origin as far as a browser can tell.
func (h handler) knowsHost(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	host = strings.TrimSuffix(host, ".")
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	isHost := func(known string) bool { return strings.EqualFold(known, host) }
	return err == nil || host == "" || isHost("localhost") || slices.ContainsFunc(h.Hosts, isHost)
}

// fromAnotherSite is stricter than http.CrossOriginProtection, which lets every
// GET through, because ZooKeeper resets its statistics on one.
func fromAnotherSite(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return site != "" && site != "none" && site != "same-origin" || r.Header.Get("Origin") != ""
}
