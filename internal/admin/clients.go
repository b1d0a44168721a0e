package admin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/coordd/coordd/internal/wire"
	"github.com/coordd/coordd/session"
)

// operations are ZooKeeper's abbreviations. A connection starts with opcode 0.
var operations = map[wire.Opcode]string{
	0: "SESS", wire.OpPing: "PING", wire.OpMulti: "MULT", wire.OpMultiRead: "MLTR", wire.OpSync: "SYNC",
	wire.OpCreate: "CREA", wire.OpCreate2: "CREA", wire.OpCreateContainer: "CREA", wire.OpCreateTTL: "CREA",
	wire.OpDelete: "DELE", wire.OpSetData: "SETD", wire.OpSetACL: "SETA", wire.OpCloseSession: "CLOS",
	wire.OpExists: "EXIS", wire.OpGetData: "GETD", wire.OpGetACL: "GETA", wire.OpGetEphemerals: "GETE",
	wire.OpGetChildren: "GETC", wire.OpGetChildren2: "GETC", wire.OpGetAllChildrenNumber: "GETACN",
	wire.OpSetWatches: "SETW", wire.OpSetWatches2: "STW2", wire.OpAddWatch: "ADDW",
	wire.OpCheckWatches: "CHKW", wire.OpRemoveWatches: "REMW", wire.OpWhoAmI: "HOMI",
}

func (q *inquiry) resetConnectionStats() {
	q.source.ResetConnectionStats()
	q.printf("Connection stats reset.\n")
}

func (q *inquiry) connections() { q.listConnections(true) }

func (q *inquiry) listConnections(inFull bool) {
	lists := map[bool][]object{false: {}, true: {}}
	all := q.source.Connections()
	slices.SortFunc(all, func(a, b Connection) int { return a.Client.Compare(b.Client) })
	for _, c := range all {
		// The brackets around an IPv6 address would defeat zktop.
		address, interest := fmt.Sprintf("%v:%d", c.Client.Addr(), c.Client.Port()), map[bool]int{true: 1}[c.Reading]
		q.printf(" /%s[%d](queued=%d,recved=%d,sent=%d", address, interest, c.Outstanding, c.Received, c.Sent)
		fields := object{
			"remote_socket_address": address, "interest_ops": interest,
			"outstanding_requests": c.Outstanding, "packets_received": c.Received, "packets_sent": c.Sent,
		}
		if inFull {
			operation, last := cmp.Or(operations[c.LastOpcode], "NA"), c.LatencyMicros.Last/1000
			least, average, most := c.LatencyMicros.millis()
			q.printf(",sid=%v,lop=%s,est=%d,to=%d,lcxid=%#x,lzxid=%v,lresp=%d,llat=%d,minlat=%d,avglat=%d,maxlat=%d",
				c.Session, operation, c.Established.UnixMilli(), c.Timeout.Milliseconds(),
				c.LastXid, c.LastZxid, c.LastReply.UnixMilli(), last, least, int64(average), most)
			maps.Copy(fields, object{
				"session_id": c.Session.String(), "last_operation": operation, "established": c.Established.UnixMilli(),
				"session_timeout": c.Timeout.Milliseconds(), "last_cxid": c.LastXid, "last_zxid": int64(c.LastZxid),
				"last_response_time": c.LastReply.UnixMilli(), "last_latency": last,
				"min_latency": least, "avg_latency": int64(average), "max_latency": most,
			})
		}
		q.printf(")\n")
		lists[c.Secure] = append(lists[c.Secure], fields)
	}
	q.printf("\n")
	q.fields["connections"], q.fields["secure_connections"] = lists[false], lists[true]
}

func (q *inquiry) watchSummary() {
	s := &q.status
	q.printf("%d connections watching %d paths\nTotal watches:%d\n", s.Watchers, s.WatchedPaths, s.Watches)
	q.fields["num_connections"], q.fields["num_paths"], q.fields["num_total_watches"] = s.Watchers, s.WatchedPaths, s.Watches
}

func (q *inquiry) watchesBySession() {
	paths := map[session.ID][]string{}
	for _, w := range q.source.Watches(q.asker) {
		paths[w.Session] = append(paths[w.Session], w.Path)
	}
	printGroups(q, "%v\n", paths)
	q.printf("\n")
	q.fields["session_id_to_watched_paths"] = paths
}

func (q *inquiry) watchesByPath() {
	sessions := map[string][]session.ID{}
	for _, w := range q.source.Watches(q.asker) {
		sessions[w.Path] = append(sessions[w.Path], w.Session)
	}
	printGroups(q, "%v\n", sessions)
	q.printf("\n")
	q.fields["path_to_session_ids"] = sessions
}

func (q *inquiry) dump() {
	sessions := q.source.Sessions(q.asker)
	expiries, ephemerals := map[int64][]session.ID{}, map[session.ID][]string{}
	for _, s := range sessions {
		second := s.Expiry.Truncate(time.Second).Add(time.Second).UnixMilli()
		if expiries[second] = append(expiries[second], s.ID); len(s.Ephemerals) > 0 {
			ephemerals[s.ID] = s.Ephemerals
		}
	}
	q.printf("SessionTracker dump:\nSession Sets (%d)/(%d):\n", len(expiries), len(sessions))
	for _, at := range slices.Sorted(maps.Keys(expiries)) {
		q.printf("%d expire at %s:\n", len(expiries[at]), time.UnixMilli(at).UTC().Format(time.UnixDate))
		printItems(q, expiries[at])
	}
	q.printf("ephemeral nodes dump:\nSessions with Ephemerals (%d):\n", len(ephemerals))
	printGroups(q, "%v:\n", ephemerals)
	// A connection has no expiry of its own here, so this last part is empty.
	q.printf("Connections dump:\nConnections Sets (0)/(0):\n")
	q.fields["expiry_time_to_session_ids"], q.fields["session_id_to_ephemeral_paths"] = expiries, ephemerals
}

func printGroups[K, V cmp.Ordered](q *inquiry, heading string, groups map[K][]V) {
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		q.printf(heading, key)
		printItems(q, groups[key])
	}
}

func printItems[V cmp.Ordered](q *inquiry, items []V) {
	slices.Sort(items)
	for _, item := range items {
		q.printf("\t%v\n", item)
	}
}
