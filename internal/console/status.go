package console

import (
	"net/http"
	"strconv"
	"time"

	"github.com/coordd/coordd/internal/admin"
)

// ensembleLife spaces out the questions that this member puts to the others.
const ensembleLife = 900 * time.Millisecond

// A status has running totals, from which the page works out rates.
type status struct {
	Mode         admin.Mode `json:"mode"`
	UptimeMillis int64      `json:"uptimeMillis"`
	Zxid         string     `json:"zxid"`
	Received     int64      `json:"received"`
	Answered     int64      `json:"answered"`
	BusyMicros   int64      `json:"busyMicros"`
	Nodes        int        `json:"nodes"`
	Ephemerals   int        `json:"ephemerals"`
	TreeBytes    int64      `json:"treeBytes"`
	Sessions     int        `json:"sessions"`
	Connections  int        `json:"connections"`
	Watches      int        `json:"watches"`
}

func (c *console) status(*http.Request) (status, error) {
	s := c.source.Status()
	return status{
		Mode: s.Mode, UptimeMillis: s.Uptime.Milliseconds(), Zxid: s.Zxid.String(),
		Received: s.Received, Answered: s.LatencyMicros.Count, BusyMicros: s.LatencyMicros.Total,
		Nodes: s.Nodes, Ephemerals: s.Ephemerals, TreeBytes: s.TreeBytes,
		Sessions: s.Sessions, Connections: s.Connections, Watches: s.Watches,
	}, nil
}

type ensemble struct {
	Quorum  bool     `json:"quorum"`
	Members []member `json:"members"`
}

type member struct {
	ID      string `json:"id"`
	Self    bool   `json:"self"`
	Address string `json:"address"`
	Problem string `json:"problem"`
	// The rest is known only if it answered.
	Answered    bool       `json:"answered"`
	Mode        admin.Mode `json:"mode"`
	Zxid        string     `json:"zxid"`
	Lag         int64      `json:"lag"`
	Connections int        `json:"connections"`
	Version     string     `json:"version"`
}

func (c *console) members(*http.Request) (*ensemble, error) { return c.ensemble.get(), nil }

func (c *console) askMembers() (*ensemble, time.Duration) {
	e := c.source.Ensemble()
	shown := &ensemble{Quorum: e.Quorum, Members: []member{}}
	for _, m := range e.Members {
		shown.Members = append(shown.Members, member{
			ID: strconv.FormatInt(m.ID, 10), Self: m.ID == e.Self, Address: m.Address, Problem: m.Problem,
			Answered: m.Answered, Mode: m.Mode, Zxid: m.Zxid.String(), Lag: m.Lag, Connections: m.Connections, Version: m.Version,
		})
	}
	return shown, ensembleLife
}
