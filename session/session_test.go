package session_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/coordd/coordd/session"
)

func TestASessionLapsesExactlyWhenEveryLeaseGrantedHasRunOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var table session.Table
		var now session.Instant
		type model struct {
			timeout, longest time.Duration
			deadline         session.Instant
		}
		models := map[session.ID]*model{}
		ids, durations := rapid.Int64Range(1, 6), rapid.Int64Range(1, 50)
		pick := func(t *rapid.T) (*session.Lease, *model) {
			id := session.ID(ids.Draw(t, "id"))
			if models[id] == nil {
				t.Skip()
			}
			return table.Get(id), models[id]
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				id, timeout := session.ID(ids.Draw(t, "id")), time.Duration(durations.Draw(t, "timeout"))
				added := table.Add(session.Session{ID: id, Timeout: timeout, LongestTimeout: timeout}, now)
				if added != (models[id] == nil) {
					t.Fatalf("Add returned %v", added)
				} else if added {
					models[id] = &model{timeout, timeout, now.Add(timeout)}
				}
			},
			"renew": func(t *rapid.T) {
				lease, m := pick(t)
				lease.Renew(now)
				m.deadline = max(m.deadline, now.Add(m.timeout))
			},
			"resume": func(t *rapid.T) {
				lease, m := pick(t)
				m.timeout = time.Duration(durations.Draw(t, "timeout"))
				lease.Resume(1, m.timeout, now)
				m.longest, m.deadline = max(m.longest, m.timeout), max(m.deadline, now.Add(m.timeout))
			},
			"remove": func(t *rapid.T) {
				lease, _ := pick(t)
				table.Remove(lease)
				delete(models, lease.ID)
			},
			"postpone": func(t *rapid.T) {
				by := time.Duration(durations.Draw(t, "by"))
				table.Postpone(by, now)
				for _, m := range models {
					m.deadline = min(m.deadline.Add(by), now.Add(m.longest))
				}
			},
			"wait": func(t *rapid.T) {
				now = now.Add(time.Duration(durations.Draw(t, "wait")))
				var got, want []session.ID
				for s := range table.Lapsed(now, 0) {
					got = append(got, s.ID)
				}
				for _, id := range slices.Sorted(maps.Keys(models)) {
					if models[id].deadline < now {
						want = append(want, id)
					}
				}
				if slices.Sort(got); !slices.Equal(got, want) {
					t.Fatalf("lapsed %v, want %v", got, want)
				}
			},
		})
	})
}
