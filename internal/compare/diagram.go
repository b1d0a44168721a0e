package compare

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/coordd/coordd/classic"
)

const (
	// MaxDiagramNodes is as many as a diagram can show legibly.
	MaxDiagramNodes = 12
	// maxDrawnMessages is where a diagram of a longer run ends.
	maxDrawnMessages = 200
)

// Diagram draws a space-time diagram of a run of the first chosen algorithm. If
// one fault is chosen it is the worst trial of that, and otherwise the measured run.
func (f *Family) Diagram(ctx context.Context, o Options) ([]byte, error) {
	a := f.chosen(o)[0]
	var title string
	var r run
	var err error
	if faults := f.chosenFaults(o); len(faults) == 1 {
		_, r, err = a.try(ctx, o, faults[0])
		title = fmt.Sprintf("%s, %s: %v", a.name, faults[0], r.outcome)
	} else {
		o.TCP, o.skipIdle = o.TCP || a.onEnsemble(), true
		r, err = a.measure(ctx, o, new(Row))
		title = fmt.Sprintf("%s, %s", a.name, o.network())
	}
	if err != nil {
		return nil, err
	}
	return r.drawing().render(title), nil
}

const (
	diagramWidth = 960
	diagramLeft  = 70
	diagramRight = diagramWidth - 30
	diagramTop   = 100
	laneHeight   = 70

	waitingFill = "#d9d9d9"
	holdingFill = ink
	cutOffFill  = "#fbe5d6"
	alarm       = "#d55e00"
)

// A diagram is a drawing being rendered. Each node has a lane, along which time runs to the right.
type diagram struct {
	drawing
	*canvas
	legend legend
	listed []string
	end    time.Duration
}

func (d drawing) render(title string) []byte {
	bottom := float64(diagramTop + laneHeight*(d.nodes-1))
	g := diagram{drawing: d, canvas: newCanvas(diagramWidth, bottom+90, title), end: 1}
	g.legend = legend{g.canvas, point{diagramLeft, bottom + 74}}
	if len(d.trace) > 0 {
		g.end = max(1, d.trace[len(d.trace)-1].At*21/20)
	}
	g.text(20, 50, "", d.caption)

	g.drawSplit()
	step := tickStep(g.end)
	for at := time.Duration(0); at <= g.end; at += step {
		x := g.place(0, at).x
		g.line(faint, "", point{x, diagramTop - 25}, point{x, bottom + 25})
		g.text(x, bottom+42, `text-anchor="middle"`, at.String())
	}
	for id := range classic.ID(d.nodes) {
		g.line(ink, "", g.place(id, 0), g.place(id, g.end))
		g.text(20, g.place(id, 0).y+4, "", fmt.Sprint("peer ", id))
	}
	g.drawSpans()
	g.drawMessages()
	g.drawMoments()
	return g.finish()
}

// tickStep returns 1, 2 or 5 times a power of ten, for at most ten ticks.
func tickStep(span time.Duration) time.Duration {
	for power := time.Duration(1); ; power *= 10 {
		for _, step := range []time.Duration{power, 2 * power, 5 * power} {
			if span/step < 10 {
				return step
			}
		}
	}
}

func (g *diagram) place(id classic.ID, at time.Duration) point {
	return point{diagramLeft + (diagramRight-diagramLeft)*float64(at)/float64(g.end), diagramTop + laneHeight*float64(id)}
}

// list adds a shape to the legend, unless it is there.
func (g *diagram) list(name string, shape func(from, to point)) {
	if !slices.Contains(g.listed, name) {
		g.listed = append(g.listed, name)
		g.legend.add(name, shape)
	}
}

// drawSplit shades the lanes of those who are cut off.
func (g *diagram) drawSplit() {
	if g.split.at >= g.end {
		return
	}
	for _, id := range g.split.side {
		g.list("cut off", func(from, to point) { g.box(from.x, from.y-7, to.x-from.x, 14, cutOffFill) })
		from := g.place(id, g.split.at)
		g.box(from.x, from.y-25, diagramRight-from.x, 50, cutOffFill)
	}
}

// drawSpans shows when each node waited, held the mutex or led.
func (g *diagram) drawSpans() {
	names, since := make([]string, g.nodes), make([]time.Duration, g.nodes)
	change := func(id classic.ID, at time.Duration, name string) {
		fill := holdingFill
		if names[id] == "waiting" {
			fill = waitingFill
		}
		if names[id] != "" {
			bar := func(from, to point) { g.box(from.x, from.y-5, max(2, to.x-from.x), 10, fill) }
			g.list(names[id], bar)
			bar(g.place(id, since[id]), g.place(id, at))
		}
		names[id], since[id] = name, at
	}
	for _, e := range g.trace {
		switch {
		case e.Kind == classic.Requested:
			change(e.Node, e.At, "waiting")
		case e.Kind == classic.Entered:
			change(e.Node, e.At, "holding")
		case e.Kind == classic.Followed && e.Peer == e.Node:
			change(e.Node, e.At, "leading")
		case e.Kind == classic.Exited, e.Kind == classic.Followed, e.Kind == classic.Crashed:
			change(e.Node, e.At, "")
		}
	}
	for id := range classic.ID(g.nodes) {
		change(id, g.end, "")
	}
}

func (g *diagram) drawMessages() {
	arrivals := map[messageID]time.Duration{}
	for _, e := range g.trace {
		if e.Kind == classic.Received {
			arrivals[messageID{e.Peer, e.Number}] = e.At
		}
	}
	var kinds []label
	for _, e := range g.trace {
		if e.Kind != classic.Sent || e.Peer == e.Node {
			continue
		}
		if !slices.Contains(kinds, e.Message) {
			kinds = append(kinds, e.Message)
		}
		id, kind := messageID{e.Node, e.Number}, slices.Index(kinds, e.Message)
		name, colour, width := string(e.Message), palette[kind%len(palette)], 1.2
		if marked := g.marks[id]; marked != "" {
			name, colour, width = marked, map[string]string{orphan: alarm, inTransit: palette[2]}[marked], 3
		}
		g.list(name, func(from, to point) { g.arrow(from, to, colour, width) })
		from := g.place(e.Node, e.At)
		if at, arrived := arrivals[id]; arrived {
			g.arrow(from, g.place(e.Peer, at), colour, width)
			continue
		}
		// Each kind has its own slope, so that two lost together both show.
		const dots = `stroke-width="2" stroke-dasharray="2 3"`
		g.list("not received", func(from, to point) { g.line(ink, dots, from, to) })
		g.line(colour, dots, from, point{from.x + float64(10+8*kind), from.y + math.Copysign(laneHeight/2, float64(e.Peer-e.Node))})
	}
}

func (g *diagram) arrow(from, to point, colour string, width float64) {
	style := fmt.Sprintf(`stroke-width="%g"`, width)
	angle := math.Atan2(to.y-from.y, to.x-from.x)
	barb := func(turn float64) point { return point{to.x - 9*math.Cos(angle+turn), to.y - 9*math.Sin(angle+turn)} }
	g.line(colour, style, from, to)
	g.line(colour, style, barb(0.35), to, barb(-0.35))
}

// drawMoments shows crashes, restarts and the cut of a snapshot.
func (g *diagram) drawMoments() {
	var cut []point
	for _, e := range g.trace {
		switch at := g.place(e.Node, e.At); e.Kind {
		case classic.Crashed:
			g.dot(at, 6, alarm)
			g.text(at.x, at.y-12, `text-anchor="middle" font-weight="bold" fill="`+alarm+`"`, "crash")
		case classic.Restarted:
			g.dot(at, 4, palette[2])
			g.text(at.x, at.y+22, `text-anchor="middle" font-weight="bold" fill="`+palette[2]+`"`, "restart")
		case classic.Recorded:
			g.dot(at, 5, ink)
			cut = append(cut, at)
		}
	}
	if len(cut) == g.nodes {
		const dashes = `stroke-width="2" stroke-dasharray="7 4"`
		slices.SortFunc(cut, func(a, b point) int { return int(a.y - b.y) })
		g.line(ink, dashes, cut...)
		g.legend.add("cut", func(from, to point) { g.line(ink, dashes, from, to) })
	}
}
