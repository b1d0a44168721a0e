package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/coordd/coordd/internal/compare"
)

// maxTCPNodes keeps the connections, two for each pair, within the usual limit on open files.
const maxTCPNodes = 32

type compareFlags struct {
	compare.Options
	json           bool
	diagram, chart string
}

func compareCommand(p Process) *cobra.Command {
	cmd := comparisonCommand(p, compare.Families...)
	cmd.Use = "compare"
	cmd.Short = "Measure what the classic peer algorithms and coordd cost, and how they fail"
	cmd.Long = cmd.Short + `.

It needs no server. Without a subcommand it compares every family. The classic
algorithms are simulated, and repeat exactly for a seed, unless --tcp is given.
coordd's locks and election run on a real ensemble inside this process.`
	for _, family := range compare.Families {
		sub := comparisonCommand(p, family)
		sub.Use, sub.Short = family.Name, family.Summary
		cmd.AddCommand(sub)
	}
	return cmd
}

func comparisonCommand(p Process, families ...*compare.Family) *cobra.Command {
	f := compareFlags{Options: compare.Options{
		Nodes: 5, Seed: 1, Delay: time.Millisecond,
		Entries: 20, Think: 10 * time.Millisecond, Hold: 2 * time.Millisecond,
		Initiators: 1, Skew: 3 * time.Millisecond,
	}}
	cmd := &cobra.Command{Args: cobra.NoArgs}
	cmd.RunE = func(*cobra.Command, []string) error {
		if err := f.check(cmd, families); err != nil {
			return err
		}
		return f.run(cmd.Context(), p, families)
	}

	flags := cmd.Flags()
	flags.SortFlags = false
	flags.IntVar(&f.Nodes, "nodes", f.Nodes, "`number` of peers")
	flags.Uint64Var(&f.Seed, "seed", f.Seed, "`number` that decides every random choice")
	flags.BoolVar(&f.json, "json", false, "print JSON instead of tables")
	flags.BoolVar(&f.TCP, "tcp", false, "measure over real TCP on loopback, and show coordd's times too")
	flags.DurationVar(&f.Delay, "delay", f.Delay, "average `time` that a simulated message takes")
	flags.BoolVar(&f.Reorder, "reorder", false, "let simulated messages overtake each other")
	flags.Float64Var(&f.Loss, "loss", 0, "`probability` that a simulated message is lost")
	flags.IntVar(&f.Trials, "trials", 0, "`number` of runs for each fault (default 100, and fewer above 10 peers); coordd gets one in 100")
	if len(families) > 1 {
		return cmd
	}

	family := families[0]
	flags.StringSliceVar(&f.Faults, "fault", nil, "try only these `faults`: "+strings.Join(family.Faults, ", ")+", or none")
	flags.StringSliceVar(&f.Algorithms, "algorithm", nil, "run only these `algorithms`: "+strings.Join(family.Algorithms(), ", "))
	if family == &compare.Mutex {
		flags.IntVar(&f.Contenders, "contenders", 0, "`number` of peers that want the mutex (default all)")
		flags.IntVar(&f.Entries, "entries", f.Entries, "`number` of times that each enters")
		flags.DurationVar(&f.Hold, "hold", f.Hold, "`time` for which each entry lasts")
		flags.DurationVar(&f.Think, "think", f.Think, "average `time` before each request")
	} else {
		flags.IntVar(&f.Initiators, "initiators", f.Initiators, "`number` of peers that begin it")
	}
	if family == &compare.Snapshot {
		flags.DurationVar(&f.Skew, "skew", f.Skew, "`time` by which a branch's clock may be off")
	}
	flags.StringVar(&f.diagram, "diagram", "", "draw a run of one algorithm in this SVG `file`; with one --fault, its worst trial")
	flags.StringVar(&f.chart, "chart", "", "chart messages against the number of peers in this SVG `file`")
	return cmd
}

func (f *compareFlags) check(cmd *cobra.Command, families []*compare.Family) error {
	maxNodes := slices.MinFunc(families, func(a, b *compare.Family) int { return a.MaxNodes - b.MaxNodes }).MaxNodes
	errs := []error{
		within("--nodes", f.Nodes, 2, maxNodes),
		within("--delay", f.Delay, time.Microsecond, time.Minute),
		within("--loss", f.Loss, 0, 1),
		within("--trials", f.Trials, 0, 100_000),
		within("--contenders", f.Contenders, 0, f.Nodes),
		within("--entries", f.Entries, 1, 100_000),
		within("--hold", f.Hold, 0, time.Minute),
		within("--think", f.Think, 0, time.Minute),
		within("--initiators", f.Initiators, 1, f.Nodes),
		within("--skew", f.Skew, 0, time.Minute),
		among("--algorithm", f.Algorithms, families[0].Algorithms()),
		among("--fault", f.Faults, append(slices.Clone(families[0].Faults), "none")),
	}
	if f.TCP {
		errs = append(errs, within("with --tcp, --nodes", f.Nodes, 2, maxTCPNodes))
		for _, name := range []string{"delay", "reorder", "loss"} {
			if cmd.Flags().Changed(name) {
				errs = append(errs, usagef("--%s is for the simulator; leave it out, or leave out --tcp", name))
			}
		}
	}
	if i := slices.IndexFunc(f.Algorithms, families[0].OnEnsemble); i >= 0 && f.Unreliable() {
		errs = append(errs, usagef("--loss and --reorder are for the simulator, and %s runs over real TCP", f.Algorithms[i]))
	}
	if f.diagram != "" {
		errs = append(errs, within("with --diagram, --nodes", f.Nodes, 2, compare.MaxDiagramNodes))
		if len(f.Algorithms) != 1 {
			errs = append(errs, usagef("--diagram needs one --algorithm, of %s", strings.Join(families[0].Algorithms(), ", ")))
		}
		if f.diagram == f.chart {
			errs = append(errs, usagef("--diagram and --chart name the same file"))
		}
	}
	return cmp.Or(errs...)
}

func within[T int | float64 | time.Duration](flag string, value, least, most T) error {
	if least <= value && value <= most {
		return nil
	}
	return usagef("%s must be from %v to %v, not %v", flag, least, most, value)
}

func among(flag string, given, known []string) error {
	if given != nil && len(given) == 0 {
		return usagef("%s is empty; choose from %s", flag, strings.Join(known, ", "))
	}
	for _, name := range given {
		if !slices.Contains(known, name) {
			return usagef("%s: %q is not one of %s", flag, name, strings.Join(known, ", "))
		}
	}
	return nil
}

func (f *compareFlags) run(ctx context.Context, p Process, families []*compare.Family) error {
	encoder := json.NewEncoder(p.Stdout)
	encoder.SetIndent("", "  ")
	reports, err := compare.All(ctx, families, f.Options)
	if err != nil {
		return err
	}
	var tables []string
	for _, report := range reports {
		tables = append(tables, report.String())
	}
	if f.json {
		err = encoder.Encode(reports)
	} else {
		_, err = fmt.Fprint(p.Stdout, strings.Join(tables, "\n"))
	}
	return cmp.Or(err, f.draw(ctx, f.diagram, families[0].Diagram), f.draw(ctx, f.chart, families[0].Chart))
}

func (f *compareFlags) draw(ctx context.Context, path string, picture func(context.Context, compare.Options) ([]byte, error)) error {
	if path == "" {
		return nil
	}
	svg, err := picture(ctx, f.Options)
	if err != nil {
		return err
	}
	return os.WriteFile(path, svg, 0o666)
}
