package compare

import (
	"context"
	"fmt"
	"math"
	"slices"
)

// Chart draws each algorithm's simulated messages against the number of
// peers, from 2 to the chosen number but at least to 32. Both scales are
// logarithmic, so a cost's power of N is its slope.
func (f *Family) Chart(ctx context.Context, o Options) ([]byte, error) {
	var sizes []int
	for n := 2; n < max(32, o.Nodes); n *= 2 {
		sizes = append(sizes, n)
	}
	sizes = append(sizes, max(32, o.Nodes))

	o.TCP, o.Faults = false, []string{}
	var reports []*Report
	most := 10.0
	for _, n := range sizes {
		sized := o
		sized.Nodes, sized.Contenders, sized.Initiators = n, min(n, o.Contenders), min(n, o.Initiators)
		report, err := f.Compare(ctx, sized)
		if err != nil {
			return nil, fmt.Errorf("chart %d peers: %w", n, err)
		}
		reports = append(reports, report)
		for _, row := range report.Rows {
			most = max(most, row.Messages)
		}
	}

	const width, height, left, right, top, bottom = 760, 440, 80, 590, 60, 380
	decades := math.Ceil(math.Log10(most))
	place := func(nodes int, messages float64) point {
		return point{
			left + (right-left)*math.Log(float64(nodes)/2)/math.Log(float64(slices.Max(sizes))/2),
			bottom - (bottom-top)*math.Log10(max(1, messages))/decades,
		}
	}
	c := newCanvas(width, height, fmt.Sprintf("%s: %s, %s", f.Name, f.unit, o.network()))
	for decade := range int(decades) + 1 {
		y, name := place(2, math.Pow10(decade)).y, fmt.Sprintf("%.0f", math.Pow10(decade))
		if decade == 0 {
			name = "≤ 1"
		}
		c.line(faint, "", point{left, y}, point{right, y})
		c.text(left-10, y+4, `text-anchor="end"`, name)
	}
	for _, n := range sizes {
		x := place(n, 0).x
		c.line(faint, "", point{x, top}, point{x, bottom})
		c.text(x, bottom+20, `text-anchor="middle"`, fmt.Sprint(n))
	}
	c.text((left+right)/2, bottom+44, `text-anchor="middle"`, "peers")

	// The legend is in the order of the lines' right ends.
	last := reports[len(reports)-1].Rows
	for i, row := range last {
		colour, rank := palette[i%len(palette)], 0
		var points []point
		for _, report := range reports {
			points = append(points, place(report.Nodes, report.Rows[i].Messages))
			c.dot(points[len(points)-1], 3.5, colour)
		}
		c.line(colour, `stroke-width="2"`, points...)
		for j, other := range last {
			if other.Messages > row.Messages || other.Messages == row.Messages && j < i {
				rank++
			}
		}
		key := legend{c, point{right + 20, float64(top + 10 + 24*rank)}}
		key.add(row.Algorithm, func(from, to point) { c.line(colour, `stroke-width="3"`, from, to) })
	}
	return c.finish(), nil
}
