package compare

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

type column struct {
	heading string
	cell    func(Row) string
}

// String lays the report out as tables.
func (r *Report) String() string {
	f, o := r.family, r.options
	var text strings.Builder
	fmt.Fprintf(&text, "%s: %s among %d peers, %s\n%s\n\n", f.Name, f.unit, o.Nodes, o.network(), f.setting(o))

	columns := []column{
		{"formula", func(row Row) string { return row.Formula }},
		{"predicted", func(row Row) string { return fmt.Sprint(row.Predicted) }},
		{"counted", func(row Row) string { return brief(row.Messages) }},
	}
	hasRecipes := slices.ContainsFunc(r.Rows, func(row Row) bool { return row.Ensemble != nil })
	if hasRecipes {
		columns = append(columns, column{"replication", func(row Row) string {
			if row.Ensemble == nil {
				return "-"
			}
			return brief(row.Ensemble.Replication)
		}})
	}
	columns = append(columns, f.columns...)
	if o.Unreliable() || slices.ContainsFunc(r.Rows, func(row Row) bool { return row.Ensemble != nil && row.Outcome != CarriedOn }) {
		columns = append(columns, column{"outcome", func(row Row) string { return row.Outcome.String() }})
	}
	r.tabulate(&text, "algorithm", columns)

	if faults := f.chosenFaults(o); len(faults) > 0 {
		columns = nil
		for i, fault := range faults {
			columns = append(columns, column{fault, func(row Row) string { return row.Faults[i].String() }})
		}
		text.WriteString("\n")
		r.tabulate(&text, fmt.Sprintf("worst of %d", o.trials()), columns)
	}
	if hasRecipes {
		text.WriteString("\n" + r.recipeNote() + "\n")
	}
	return text.String()
}

// recipeNote says how the recipes' rows differ from what the headings say.
func (r *Report) recipeNote() string {
	note := "coordd-*: real clients of a three-member ensemble"
	if o := r.options.forEnsemble(); len(r.family.chosenFaults(o)) > 0 {
		note += fmt.Sprintf(", worst of %d among %d peers", o.Trials, o.Nodes)
	}
	if !r.options.TCP {
		note += "; --tcp shows their times"
	}
	return note
}

func brief(messages float64) string { return strings.TrimSuffix(fmt.Sprintf("%.1f", messages), ".0") }

func (r *Report) tabulate(text *strings.Builder, corner string, columns []column) {
	columns = slices.Insert(columns, 0, column{corner, func(row Row) string { return row.Algorithm }})
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	line := func(cell func(column) string) {
		var cells []string
		for _, c := range columns {
			cells = append(cells, cell(c))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	line(func(c column) string { return c.heading })
	for _, row := range r.Rows {
		line(func(c column) string { return c.cell(row) })
	}
	table.Flush()
}

// String gives the worst outcome, and how many trials had it unless all did.
func (t Tally) String() string {
	worst, n := CarriedOn, t.CarriedOn
	if t.BrokeSafety > 0 {
		worst, n = BrokeSafety, t.BrokeSafety
	} else if t.Stalled > 0 {
		worst, n = Stalled, t.Stalled
	}
	if n == t.CarriedOn+t.Stalled+t.BrokeSafety {
		return worst.String()
	}
	return fmt.Sprintf("%v (%d)", worst, n)
}
