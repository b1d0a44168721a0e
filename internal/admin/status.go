package admin

import (
	"fmt"
	"math"
	"net"
	"runtime"
	"runtime/metrics"
	"slices"

	"github.com/coordd/coordd/internal/serverline"
)

func (q *inquiry) areYouOK() {
	if q.printf("imok"); q.status.Mode == NotServing {
		q.fields["error"] = notServing
	}
}

func (q *inquiry) isReadOnly() {
	switch q.fields["read_only"] = q.status.Mode == ReadOnly; q.status.Mode {
	case NotServing:
		q.printf("null")
		q.fields["error"] = notServing
	case ReadOnly:
		q.printf("ro")
	default:
		q.printf("rw")
	}
}

func (q *inquiry) resetStats() {
	q.source.ResetStats()
	q.printf("Server stats reset.\n")
}

// millis returns a Series of microseconds as ZooKeeper gives latencies.
func (s Series) millis() (least int64, average float64, most int64) {
	return s.Least / 1000, math.Round(float64(s.Total)/float64(max(1, s.Count))*10) / 10_000, s.Most / 1000
}

// nodeCount counts the root twice, as ZooKeeper does.
func (s *Status) nodeCount() int { return s.Nodes + 1 }

func (q *inquiry) serverStats(withClients bool) {
	s, version := &q.status, q.source.Settings().Version
	q.printf("Zookeeper version: %s\n", version)
	if withClients {
		q.printf("Clients:\n")
		q.listConnections(false)
	}
	least, average, most := s.LatencyMicros.millis()
	q.printf("Latency min/avg/max: %d/%.4f/%d\n", least, average, most)
	q.printf("Received: %d\nSent: %d\nConnections: %d\nOutstanding: %d\n", s.Received, s.Sent, s.Connections, s.Outstanding)
	q.printf("Zxid: %v\nMode: %s\nNode count: %d\n", s.Zxid, s.Mode, s.nodeCount())
	q.fields["version"], q.fields["read_only"], q.fields["node_count"] = version, s.Mode == ReadOnly, s.nodeCount()
	q.fields["server_stats"] = object{
		"min_latency": least, "avg_latency": average, "max_latency": most,
		"packets_received": s.Received, "packets_sent": s.Sent, "outstanding_requests": s.Outstanding,
		"num_alive_client_connections": s.Connections, "auth_failed_count": s.AuthFailures,
		"server_state": s.Mode, "last_processed_zxid": int64(s.Zxid), "uptime": s.Uptime.Milliseconds(),
	}
	if p := s.Proposals; s.Mode == Leader {
		q.printf("Proposal sizes last/min/max: %d/%d/%d\n", p.Last, p.Least, p.Most)
		q.fields["proposal_stats"] = object{"last_buffer_size": p.Last, "min_buffer_size": p.Least, "max_buffer_size": p.Most}
	}
}

func (q *inquiry) monitor() {
	s, settings := &q.status, q.source.Settings()
	add := func(key string, value any) {
		q.printf("zk_%s\t%v\n", key, value)
		q.fields[key] = value
	}
	add("version", settings.Version)
	add("server_state", s.Mode)
	if state, ok := map[Mode]string{Leader: "leading", Follower: "following", Observer: "observing"}[s.Mode]; ok {
		add("peer_state", state+" - broadcast")
		add("quorum_size", len(slices.DeleteFunc(settings.Members, func(m serverline.Member) bool { return m.Observer })))
	}
	least, average, most := s.LatencyMicros.millis()
	q.printf("zk_avg_latency\t%.4f\n", average)
	q.fields["avg_latency"] = average
	add("min_latency", least)
	add("max_latency", most)
	add("packets_received", s.Received)
	add("packets_sent", s.Sent)
	add("num_alive_connections", s.Connections)
	add("outstanding_requests", s.Outstanding)
	add("auth_failed_count", s.AuthFailures)
	add("global_sessions", s.Sessions)
	add("znode_count", s.nodeCount())
	add("watch_count", s.Watches)
	add("ephemerals_count", s.Ephemerals)
	add("approximate_data_size", s.TreeBytes)
	if open, limit := q.source.Descriptors(); open > 0 {
		add("open_file_descriptor_count", open)
		add("max_file_descriptor_count", limit)
	}
	add("uptime", s.Uptime.Milliseconds())
	if s.Mode == Leader {
		add("learners", s.Followers+s.Observers)
		add("synced_followers", s.Followers)
		add("synced_observers", s.Observers)
		add("last_proposal_size", s.Proposals.Last)
		add("min_proposal_size", s.Proposals.Least)
		add("max_proposal_size", s.Proposals.Most)
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	add("coordd_backlog_bytes", s.BacklogBytes)
	add("coordd_heap_bytes", heap[0].Value.Uint64())
	add("coordd_goroutines", runtime.NumGoroutine())
}

func (q *inquiry) leader() {
	host := ""
	for _, m := range q.source.Settings().Members {
		if m.ID == q.status.Leader {
			host, _, _ = net.SplitHostPort(m.Address)
		}
	}
	q.fields["is_leader"] = q.status.Mode == Leader || q.status.Mode == Standalone
	q.fields["leader_id"], q.fields["leader_ip"] = q.status.Leader, host
}

func (q *inquiry) votingView() {
	voters := object{}
	for _, m := range q.source.Settings().Members {
		if !m.Observer {
			voters[fmt.Sprint(m.ID)] = object{
				"server_addresses": []string{m.Address}, "client_address": m.ClientAddress, "learner_type": "participant",
			}
		}
	}
	q.fields["current_config"] = voters
}
