package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"runtime/pprof"
	"strconv"
	"time"
)

const longestProfileSeconds = 300

// probes routes what is for Prometheus, a supervisor or a profiler.
func probes(source Source, profiling bool) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metricsHandler(source))
	// A restart does not cure a lost quorum, so liveness must not depend on one.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if mode := source.Mode(); mode.Serving() {
			fmt.Fprintln(w, mode)
		} else {
			http.Error(w, "this member has no leader, or has not caught up", http.StatusServiceUnavailable)
		}
	})
	if profiling {
		// Importing net/http/pprof would publish profiles, and the command line, on
		// the default mux of every program that embeds a server.
		mux.HandleFunc("GET /debug/pprof/profile", serveCPUProfile)
		mux.HandleFunc("GET /debug/pprof/{name}", serveProfile)
	}
	return mux
}

func serveProfile(w http.ResponseWriter, r *http.Request) {
	profile := pprof.Lookup(r.PathValue("name"))
	if profile == nil {
		http.Error(w, "there is no such profile; try profile, heap, allocs or goroutine", http.StatusNotFound)
		return
	}
	debug, _ := strconv.Atoi(r.FormValue("debug")) // Zero is the binary form.
	_ = profile.WriteTo(w, debug)                  // It fails only if the client has gone.
}

func serveCPUProfile(w http.ResponseWriter, r *http.Request) {
	seconds, err := strconv.Atoi(cmp.Or(r.FormValue("seconds"), "30"))
	if err != nil || seconds < 1 || seconds > longestProfileSeconds {
		http.Error(w, fmt.Sprint("seconds must be from 1 to ", longestProfileSeconds), http.StatusBadRequest)
		return
	}
	duration := time.Duration(seconds) * time.Second
	if err = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(duration + patience)); err == nil {
		err = pprof.StartCPUProfile(w)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	defer pprof.StopCPUProfile()
	select {
	case <-time.After(duration):
	case <-r.Context().Done():
	}
}
