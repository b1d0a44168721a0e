package compare

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/client"
	"github.com/coordd/coordd/server"
)

const (
	// measuredSession is the shortest that a server grants by default.
	measuredSession = server.DefaultMinSessionTimeout
	// trialSession is shorter still, since most trials wait for an expiry.
	trialSession = time.Second
	// maxTrialClients bounds the pings that such short sessions cost.
	maxTrialClients = 9
	// maxEnsembles run at once for a family, which is all that it needs by default.
	// Each reserves about 50 MB of disk.
	maxEnsembles = 14
	// servicePatience is many times what an election and an expiry take.
	servicePatience = 20 * time.Second
)

// A recipe is how clients of the service get a lock or the lead.
type recipe struct {
	acquire  func(ctx context.Context, c *client.Client, self classic.ID) (grant, error)
	patience time.Duration
}

func (recipe) usesEnsemble() {}

// OnEnsemble reports whether the named algorithm is one of coordd's recipes,
// which are never simulated.
func (f *Family) OnEnsemble(name string) bool {
	return slices.ContainsFunc(f.algorithms, func(a algorithm) bool { return a.name == name && a.onEnsemble() })
}

func (a algorithm) onEnsemble() bool {
	_, ok := a.runner.(interface{ usesEnsemble() })
	return ok
}

// forEnsemble returns the options for a recipe's trials, which take seconds each.
func (o Options) forEnsemble() Options {
	o.Trials, o.Nodes = (o.trials()+99)/100, min(o.Nodes, maxTrialClients)
	return o
}

// EnsembleFigures is what is measured of a recipe beside its clients' messages.
type EnsembleFigures struct {
	// Replication is the messages between members, for one entry or election.
	Replication              float64 `json:"replicationMessages"`
	IdleReplicationPerSecond float64 `json:"idleReplicationMessagesPerSecond,omitzero"`
	// TrialNodes is how many clients went through the faults.
	TrialNodes int `json:"trialNodes"`
}

// countTraffic leaves pings out, as the bully's heartbeats are.
func (r *Row) countTraffic(o Options, t traffic, units int) {
	r.countMessages(map[string]int{"request": int(t.requests), "reply": int(t.replies), "event": int(t.events)}, "", units)
	r.Ensemble = &EnsembleFigures{Replication: float64(t.replication) / float64(max(1, units)), TrialNodes: o.forEnsemble().Nodes}
}

// shown withholds a real time that would stand beside simulated ones.
func (o Options) shown(measured Millis) Millis {
	if o.TCP {
		return measured
	}
	return Millis(math.NaN())
}

func drawClients(trace classic.Trace[label], nodes int) func() drawing {
	return func() drawing {
		const most = 3 * maxDrawnMessages
		d := drawing{nodes: nodes, trace: trace, caption: "The ensemble and its messages are not drawn"}
		if len(trace) > most {
			d.trace, d.caption = trace[:most], fmt.Sprintf("The first %d events. %s", most, d.caption)
		}
		return d
	}
}
