package compare

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
)

// Chart draws each algorithm's messages against the number of
// peers, from 2 to the chosen number but at least to 32. Both scales are
// logarithmic, so a cost's power of N is its slope.
func (f *Family) Chart(ctx context.Context, o Options) ([]byte, error) {
	var sizes []int
	for n := 2; n < max(32, o.Nodes); n *= 2 {
		sizes = append(sizes, n)
	}
	sizes = append(sizes, max(32, o.Nodes))

	o.TCP, o.Faults, o.skipIdle = false, []string{}, true
	var curves []curve
	most := 10.0
	for i, n := range sizes {
		sized := o
		sized.Nodes, sized.Contenders, sized.Initiators = n, min(n, o.Contenders), min(n, o.Initiators)
		report, err := f.Compare(ctx, sized)
		if err != nil {
			return nil, fmt.Errorf("chart %d peers: %w", n, err)
		}
		for j, next := range report.curves() {
			if most = max(most, next.messages[0]); i == 0 {
				curves = append(curves, next)
			} else {
				curves[j].messages = append(curves[j].messages, next.messages...)
			}
		}
	}

	const width, height, left, right, top, bottom = 860, 450, 80, 590, 70, 390
	decades := math.Ceil(math.Log10(most))
	place := func(nodes int, messages float64) point {
		return point{
			left + (right-left)*math.Log(float64(nodes)/2)/math.Log(float64(slices.Max(sizes))/2),
			bottom - (bottom-top)*math.Log10(max(1, messages))/decades,
		}
	}
	c := newCanvas(width, height, fmt.Sprintf("%s: %s", f.Name, f.unit))
	caption := "Solid lines: " + o.network()
	if slices.ContainsFunc(f.chosen(o), algorithm.onEnsemble) {
		caption += ". Broken lines: on a real ensemble"
	}
	c.text(20, 48, "", caption)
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
	slices.SortStableFunc(curves, func(a, b curve) int { return cmp.Compare(b.messages[len(sizes)-1], a.messages[len(sizes)-1]) })
	for rank, curve := range curves {
		var points []point
		for i, n := range sizes {
			points = append(points, place(n, curve.messages[i]))
			c.dot(points[i], 3.5, curve.colour)
		}
		style := fmt.Sprintf(`stroke-width="2" stroke-dasharray="%s"`, curve.dashes)
		c.line(curve.colour, style, points...)
		key := legend{c, point{right + 20, float64(top + 10 + 24*rank)}}
		key.add(curve.name, func(from, to point) { c.line(curve.colour, style, from, to) })
	}
	return c.finish(), nil
}

type curve struct {
	name, colour, dashes string
	messages             []float64
}

// curves returns one point of each. A recipe has two curves of one colour.
func (r *Report) curves() (curves []curve) {
	for i, row := range r.Rows {
		colour := palette[i%len(palette)]
		if row.Ensemble == nil {
			curves = append(curves, curve{row.Algorithm, colour, "none", []float64{row.Messages}})
			continue
		}
		curves = append(curves,
			curve{row.Algorithm + ", clients", colour, "9 5", []float64{row.Messages}},
			curve{row.Algorithm + ", replication", colour, "2 3", []float64{row.Ensemble.Replication}})
	}
	return curves
}
