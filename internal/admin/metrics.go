package admin

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func metricsHandler(source Source) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{source}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// A collector measures when it is scraped, and so costs nothing in between.
type collector struct{ source Source }

// Describe describes nothing, since the only way to would be to measure.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	s, settings := c.source.Status(), c.source.Settings()
	gauge := func(name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(describe(name, help, nil), prometheus.GaugeValue, value)
	}
	counter := func(name, help string, value int64) {
		out <- prometheus.MustNewConstMetric(describe(name, help, nil), prometheus.CounterValue, float64(value))
	}
	identity := prometheus.Labels{"version": settings.Release, "member": strconv.FormatInt(settings.ID, 10)}
	out <- prometheus.MustNewConstMetric(describe("info", "The member's id and version.", identity), prometheus.GaugeValue, 1)
	gauge("serving", "Whether the member can serve reads and writes.", oneIf(s.Mode.Serving()))
	gauge("leader", "Whether the member leads.", oneIf(s.Mode == Leader || s.Mode == Standalone))

	for op, label := range operationLabels {
		out <- s.Latencies[op].metric(describe("request_duration_seconds",
			"Time from reading a request to having its reply.", prometheus.Labels{"operation": label}))
	}
	out <- s.Fsyncs.metric(describe("fsync_duration_seconds", "Time to append to the log and sync it.", nil))
	gauge("outstanding_requests", "Requests that wait for the log.", float64(s.Outstanding))
	gauge("connections", "Open client connections.", float64(s.Connections))
	counter("auth_failures_total", "Failed attempts to authenticate.", s.AuthFailures)
	gauge("backlog_bytes", "Replies and events that wait to be written.", float64(s.BacklogBytes))
	gauge("watches", "Watches on this member.", float64(s.Watches))

	gauge("sessions", "Sessions in the ensemble.", float64(s.Sessions))
	counter("sessions_expired_total", "Sessions that this member has seen expire.", s.Expiries)
	gauge("zxid", "The last transaction applied.", float64(s.Zxid))
	gauge("znodes", "Nodes in the tree.", float64(s.Nodes))
	gauge("ephemerals", "Ephemeral nodes in the tree.", float64(s.Ephemerals))
	gauge("tree_bytes", "About how much memory the tree takes.", float64(s.TreeBytes))
	gauge("tree_limit_bytes", "The setting maxTreeBytes.", float64(settings.MaxTreeBytes))
	counter("digests_confirmed_total", "Digests of this member's state that a majority shared.", s.Confirmed)
	gauge("digest_disputed", "Whether another member's digest differs, with no majority to settle it.", oneIf(s.Disputed))

	gauge("raft_term", "Raft's term, which each election raises.", float64(s.Raft.Term))
	gauge("raft_last_index", "The last entry in this member's log.", float64(s.Raft.Logged))
	gauge("raft_commit_index", "The last entry that this member knows to be committed.", float64(s.Raft.Committed))
	gauge("raft_applied_index", "The last entry that this member has applied.", float64(s.Raft.Applied))
	gauge("raft_voters", "Voters in the stored membership.", float64(s.Voters))
	if s.Mode == Leader {
		gauge("raft_reachable_voters", "Voters that answer the leader, itself included.", float64(s.Followers+1))
	}
}

func describe(name, help string, labels prometheus.Labels) *prometheus.Desc {
	return prometheus.NewDesc("coordd_"+name, help, nil, labels)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (h *Histogram) metric(desc *prometheus.Desc) prometheus.Metric {
	var count uint64
	atMost := map[float64]uint64{}
	for i, bound := range buckets {
		count += h.counts[i].Load()
		atMost[bound.Seconds()] = count
	}
	return prometheus.MustNewConstHistogram(desc, count+h.counts[len(buckets)].Load(), float64(h.sumMicros.Load())/1e6, atMost)
}
