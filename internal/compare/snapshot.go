package compare

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/coordd/coordd/classic"
	"github.com/coordd/coordd/classic/check"
	"github.com/coordd/coordd/classic/snapshot"
	"github.com/coordd/coordd/classic/snapshot/bank"
	"github.com/coordd/coordd/classic/snapshot/garbage"
	"github.com/coordd/coordd/classic/workload"
)

const (
	// noFault is for the methods that go wrong all by themselves.
	noFault = "no-fault"
	crash   = "crash"
)

// Snapshot compares ways to read the state of a running group.
var Snapshot = Family{
	Name: "snapshot", Summary: "Compare a snapshot with simpler ways to read a running system", MaxNodes: 1000, unit: "markers",
	Faults: []string{noFault, crash, partition},
	algorithms: []algorithm{
		{"bank-clocks", "0", func(Options) int { return 0 }, snapshotRunner[bank.Transfer, bank.Cents]{newBranch, audit, true}},
		{"bank-snapshot", "channels", channels, snapshotRunner[bank.Transfer, bank.Cents]{newBranch, audit, false}},
		{"gc-heaps-only", "channels", channels, snapshotRunner[garbage.Ref, garbage.Heap]{newMutator, collectFromHeaps, false}},
		{"gc-snapshot", "channels", channels, snapshotRunner[garbage.Ref, garbage.Heap]{newMutator, collect, false}},
	},
	setting: func(o Options) string {
		return fmt.Sprintf("%d channels, begun by %d, clocks off by up to %v", channels(o), o.Initiators, o.Skew)
	},
	columns: []column{
		{"time", func(r Row) string { return r.Snapshot.Time.String() }},
		{"cut", func(r Row) string { return r.Snapshot.Cut }},
		{"orphans", func(r Row) string { return fmt.Sprint(r.Snapshot.Orphans) }},
		{"in transit", func(r Row) string { return fmt.Sprint(r.Snapshot.InTransit) }},
		{"result", func(r Row) string { return r.Snapshot.Result }},
	},
}

// SnapshotFigures is what is measured of a snapshot beside its markers.
type SnapshotFigures struct {
	// Time is from the first peer's recording until the last has finished.
	Time      Millis `json:"timeMillis"`
	Cut       string `json:"cut"`
	Orphans   int    `json:"orphans"`
	InTransit int    `json:"inTransit"`
	Result    string `json:"result"`
}

// graph gives each peer two or three channels on average, however many there are.
func (o Options) graph() snapshot.Graph {
	return snapshot.RandomGraph(o.Nodes, 2/float64(o.Nodes), o.Seed)
}

func channels(o Options) int { return o.graph().Channels() }

// readingTime is when the state is read, half way through the applications' work.
func (o Options) readingTime() time.Duration { return 6*o.Delay + o.Skew }

func newBranch(o Options, self classic.ID, graph snapshot.Graph) snapshot.Application[bank.Transfer, bank.Cents] {
	return bank.NewBranch(self, graph, 6, o.readingTime()/3, o.Seed)
}

func newMutator(o Options, self classic.ID, graph snapshot.Graph) snapshot.Application[garbage.Ref, garbage.Heap] {
	return garbage.NewMutator(self, graph, 32, o.readingTime()/16, o.Seed)
}

// A reading is the parts that the peers reported, and the messages that the
// trace shows were still to be received then.
type reading[M classic.Message, S any] struct {
	parts  map[classic.ID]snapshot.Part[M, S]
	toCome []M
}

func audit(r reading[bank.Transfer, bank.Cents]) (result string, right bool) {
	total, truth := bank.Total(r.parts), bank.Cents(len(r.parts))*bank.OpeningBalance
	result = fmt.Sprintf("%s interest on %s", dollars(bank.Interest(total)), dollars(total))
	if total != truth {
		result += ", not " + dollars(truth)
	}
	return result, total == truth
}

func dollars(c bank.Cents) string {
	return message.NewPrinter(language.English).Sprintf("$%.2f", float64(c)/100)
}

// collect knows an object to be in use if a reference that is still to come leads to it.
func collect(r reading[garbage.Ref, garbage.Heap]) (result string, right bool) {
	freed := garbage.Find(r.parts)
	r.parts[classic.Nobody] = snapshot.Part[garbage.Ref, garbage.Heap]{State: garbage.Heap{Roots: r.toCome}}
	inUse := len(freed) - len(garbage.Find(r.parts))
	return fmt.Sprintf("%d objects freed, %d of them in use", len(freed), inUse), inUse == 0
}

func collectFromHeaps(r reading[garbage.Ref, garbage.Heap]) (result string, right bool) {
	for id, part := range r.parts {
		r.parts[id] = snapshot.Part[garbage.Ref, garbage.Heap]{State: part.State}
	}
	return collect(r)
}

type snapshotRunner[M classic.Message, S any] struct {
	application func(Options, classic.ID, snapshot.Graph) snapshot.Application[M, S]
	conclude    func(reading[M, S]) (result string, right bool)
	// byClock has each peer report its state when its own clock says so.
	byClock bool
}

func (r snapshotRunner[M, S]) machines(o Options) func(classic.Place) classic.Machine[snapshot.Message[M, S]] {
	type message = snapshot.Message[M, S]
	graph := o.graph()
	return func(p classic.Place) classic.Machine[message] {
		application := r.application(o, p.Self, graph)
		peer := snapshot.New(p.Self, graph, application)
		switch {
		case r.byClock:
			skew := time.Duration(rand.New(rand.NewPCG(o.Seed, ^uint64(p.Self))).Int64N(int64(2*o.Skew)+1)) - o.Skew
			return workload.Script(peer, workload.Cue[message]{At: o.readingTime() + skew, Do: func(out *classic.Output[message]) {
				part := &snapshot.Part[M, S]{State: application.State()}
				out.Report(classic.Event[message]{Kind: classic.Recorded, Number: 1})
				out.Report(classic.Event[message]{Kind: classic.Delivered, Peer: p.Self, Number: 1, Message: message{Part: part}})
			}})
		case int(p.Self) < o.Initiators:
			return workload.Script(peer, workload.Cue[message]{At: o.readingTime(), Do: func(out *classic.Output[message]) {
				if peer.Latest() == 0 {
					peer.Begin(out)
				}
			}})
		default:
			return peer
		}
	}
}

func (r snapshotRunner[M, S]) measure(ctx context.Context, o Options, row *Row) (run, error) {
	// What crosses the cut should be seen to arrive.
	trace, err := record(ctx, o, r.machines(o), count[snapshot.Message[M, S]](classic.Delivered, o.Nodes), 2*o.Delay)
	markers := map[string]int{snapshot.MarkerKind: trace.Messages()[snapshot.MarkerKind]}
	row.countMessages(markers, "", 1)
	row.Snapshot = new(SnapshotFigures)
	return r.judge(trace, o, row.Snapshot), err
}

func (r snapshotRunner[M, S]) suffer(ctx context.Context, o Options, fault string, trial int) (run, error) {
	s := simulate(ctx, o, r.machines(o))
	s.wait(o.readingTime() - o.Skew - 1)
	switch victims := peersFrom(trial, o.Nodes); fault {
	case crash:
		s.Crash(victims[0])
	case partition:
		s.Partition(victims[:minoritySize(o.Nodes)]...)
	}
	s.reach(count[snapshot.Message[M, S]](classic.Delivered, o.Nodes))
	return r.judge(s.Trace(), o, new(SnapshotFigures)).showing(s.split), s.err
}

func (r snapshotRunner[M, S]) judge(full classic.Trace[snapshot.Message[M, S]], o Options, f *SnapshotFigures) run {
	trace := full.Without(snapshot.MarkerKind)
	read := reading[M, S]{parts: snapshot.Gather(trace, 1)}
	if len(read.parts) < o.Nodes {
		f.Cut, f.Result = "-", "unfinished"
		return run{Stalled, draw(full, o.Nodes)}
	}
	cut, _ := check.RecordedCut(trace, o.Nodes, 1)
	crossings := check.Cross(trace, cut)
	for _, e := range crossings.InTransit {
		read.toCome = append(read.toCome, e.Message.Body)
	}
	for i, e := range trace {
		if e.Kind == classic.Sent && i >= cut[e.Node] {
			read.toCome = append(read.toCome, e.Message.Body)
		} else if e.Kind == classic.Delivered {
			f.Time = millis(e.At - trace[slices.Min(cut)].At)
		}
	}
	f.Cut, f.Orphans, f.InTransit = crossings.Consistency().String(), len(crossings.Orphans), len(crossings.InTransit)
	var right bool
	f.Result, right = r.conclude(read)
	return run{judge(!right, true), func() drawing {
		d := draw(full, o.Nodes)()
		d.caption = fmt.Sprintf("The cut is %s: %s", f.Cut, f.Result)
		mark(&d, orphan, crossings.Orphans)
		mark(&d, inTransit, crossings.InTransit)
		return d
	}}
}
