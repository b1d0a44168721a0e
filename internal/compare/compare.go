// Package compare measures what the classic algorithms and coordd's recipes cost,
// and how they fail.
package compare

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coordd/coordd/classic"
)

// Options describes the runs. The command line documents and checks them.
type Options struct {
	Nodes int
	Seed  uint64
	// Algorithms and Faults choose by name. Nil means all.
	Algorithms, Faults []string
	// Trials is how many runs each fault gets. Zero means as many as are quick.
	Trials int

	// TCP measures costs over loopback. Faults are simulated all the same.
	// The recipes always run over TCP, but show their times only with this.
	TCP bool
	// A simulated message takes from half to one and a half times Delay.
	Delay   time.Duration
	Reorder bool
	Loss    float64

	// Contenders peers each enter a mutex Entries times. Zero means all.
	Contenders, Entries int
	Think, Hold         time.Duration
	// Initiators peers begin an election or a snapshot.
	Initiators int
	// Skew is how far a bank's clocks may be from the true time.
	Skew time.Duration

	// skipIdle saves the time that it takes to watch an idle ensemble.
	skipIdle bool
}

// A Family is the algorithms that solve one problem.
type Family struct {
	Name, Summary string
	MaxNodes      int
	Faults        []string
	algorithms    []algorithm
	// unit is what a row's Messages counts.
	unit string
	// setting describes the run that measures the costs.
	setting func(Options) string
	columns []column
}

// Families lists them all.
var Families = []*Family{&Mutex, &Election, &Snapshot}

type algorithm struct {
	name string
	// formula is the textbook cost, and predict its value.
	formula string
	predict func(o Options) int
	runner
}

// A runner hides an algorithm's type of message.
type runner interface {
	// measure runs the algorithm with no fault but the network's own.
	measure(ctx context.Context, o Options, row *Row) (run, error)
	// suffer runs it through one fault. Which peer suffers may depend on
	// the number of the trial.
	suffer(ctx context.Context, o Options, fault string, trial int) (run, error)
}

// A run has an outcome, and can be drawn.
type run struct {
	outcome Outcome
	drawing func() drawing
}

// A split is when a partition began, and whom it cut off. A trace does not say.
type split struct {
	at   time.Duration
	side []classic.ID
}

// showing returns the run with a partition, if there was one, in its drawing.
func (r run) showing(s split) run {
	return run{r.outcome, func() drawing {
		d := r.drawing()
		d.split = s
		return d
	}}
}

// An Outcome is what became of a run. A worse one is greater.
type Outcome uint8

// The outcomes.
const (
	CarriedOn Outcome = iota
	Stalled
	BrokeSafety
)

func (o Outcome) String() string { return [...]string{"carried on", "stalled", "broke safety"}[o] }

// MarshalText gives the outcome its name in JSON.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// A Report is the comparison of one family.
type Report struct {
	Family  string `json:"family"`
	Nodes   int    `json:"nodes"`
	Seed    uint64 `json:"seed"`
	Network string `json:"network"`
	Rows    []Row  `json:"algorithms"`

	family  *Family
	options Options
}

// A Row is what was measured of one algorithm.
type Row struct {
	Algorithm string `json:"algorithm"`
	Formula   string `json:"formula"`
	Predicted int    `json:"predicted"`
	// Messages and ByKind are for one entry, election or snapshot. A recipe's are its clients'.
	Messages float64            `json:"messages"`
	ByKind   map[string]float64 `json:"messagesByKind"`
	// Outcome is that of the measured run, which had no fault but the network's own.
	Outcome Outcome `json:"outcome"`

	Mutex    *MutexFigures    `json:"mutex,omitempty"`
	Election *ElectionFigures `json:"election,omitempty"`
	Snapshot *SnapshotFigures `json:"snapshot,omitempty"`
	Ensemble *EnsembleFigures `json:"ensemble,omitempty"`

	Faults []Tally `json:"faults"`
}

// A Tally counts the outcomes of the trials of one fault.
type Tally struct {
	Fault       string `json:"fault"`
	CarriedOn   int    `json:"carriedOn"`
	Stalled     int    `json:"stalled"`
	BrokeSafety int    `json:"brokeSafety"`
}

// Algorithms returns the names of the family's algorithms.
func (f *Family) Algorithms() (names []string) {
	for _, a := range f.algorithms {
		names = append(names, a.name)
	}
	return names
}

// Compare measures the algorithms and tries them under the faults.
func (f *Family) Compare(ctx context.Context, o Options) (*Report, error) {
	report := &Report{Family: f.Name, Nodes: o.Nodes, Seed: o.Seed, Network: "simulated", family: f, options: o}
	if o.TCP {
		report.Network = "tcp"
	}
	chosen, faults := f.chosen(o), f.chosenFaults(o)
	report.Rows = make([]Row, len(chosen))
	// Runs on an ensemble mostly wait, so they go together, after any that are timed.
	var alone, together []func(context.Context) error
	for i, a := range chosen {
		row := &report.Rows[i]
		*row = Row{Algorithm: a.name, Formula: a.formula, Predicted: a.predict(o), Faults: make([]Tally, len(faults))}
		measurements, trials := &alone, &alone
		if a.onEnsemble() {
			if trials = &together; !o.TCP {
				measurements = &together
			}
		}
		*measurements = append(*measurements, func(ctx context.Context) error {
			measured, err := a.measure(ctx, o, row)
			if err != nil {
				return fmt.Errorf("measure %s: %w", a.name, err)
			}
			row.Outcome = measured.outcome
			return nil
		})
		for j, fault := range faults {
			*trials = append(*trials, func(ctx context.Context) (err error) {
				row.Faults[j], _, err = a.try(ctx, o, fault)
				return err
			})
		}
	}
	if err := runAll(ctx, alone, 1); err != nil {
		return nil, err
	}
	if err := runAll(ctx, together, maxEnsembles); err != nil {
		return nil, err
	}
	return report, nil
}

// chosen leaves the recipes out on a network that only the simulator has.
func (f *Family) chosen(o Options) []algorithm {
	return slices.DeleteFunc(slices.Clone(f.algorithms), func(a algorithm) bool {
		return !chooses(o.Algorithms, a.name) || a.onEnsemble() && o.Unreliable()
	})
}

// Unreliable reports whether the network loses or reorders messages.
func (o Options) Unreliable() bool { return o.Reorder || o.Loss > 0 }

func (f *Family) chosenFaults(o Options) []string {
	return slices.DeleteFunc(slices.Clone(f.Faults), func(fault string) bool { return !chooses(o.Faults, fault) })
}

func chooses(names []string, name string) bool { return names == nil || slices.Contains(names, name) }

// try runs the trials of a fault, and returns the first of the worst too.
func (a algorithm) try(ctx context.Context, o Options, fault string) (tally Tally, worst run, err error) {
	tally.Fault, o.TCP = fault, false
	if a.onEnsemble() {
		o = o.forEnsemble()
	}
	for trial := range o.trials() {
		r, err := a.suffer(ctx, o, fault, trial)
		if err != nil {
			return tally, worst, fmt.Errorf("try %s with the fault %s: %w", a.name, fault, err)
		}
		*[...]*int{&tally.CarriedOn, &tally.Stalled, &tally.BrokeSafety}[r.outcome]++
		if trial == 0 || r.outcome > worst.outcome {
			worst = r
		}
		o.Seed++
	}
	return tally, worst, nil
}

// trials shrinks as the runs grow, which most do with the square of the nodes.
func (o Options) trials() int {
	if o.Trials > 0 {
		return o.Trials
	}
	return min(100, max(1, 10_000/(o.Nodes*o.Nodes)))
}

func (o Options) network() string {
	if o.TCP {
		return "over loopback TCP"
	}
	traits := []string{fmt.Sprintf("simulated, %v a message", o.Delay)}
	if o.Reorder {
		traits = append(traits, "reordered")
	}
	if o.Loss > 0 {
		traits = append(traits, fmt.Sprintf("%.3g%% lost", 100*o.Loss))
	}
	return strings.Join(traits, ", ")
}
