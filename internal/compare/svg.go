package compare

import (
	"bytes"
	"fmt"
	"html"
)

// palette can be told apart with any common kind of colour blindness.
var palette = []string{"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", ink, "#882255"}

const (
	ink   = "#222222"
	faint = "#dddddd"
)

// A canvas is an SVG picture on white, so that it reads on any page.
type canvas struct{ bytes.Buffer }

func newCanvas(width, height float64, title string) *canvas {
	c := new(canvas)
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]g" height="%[2]g" viewBox="0 0 %[1]g %[2]g" `+
		`font-family="sans-serif" font-size="13" fill="%[3]s">`+"\n", width, height, ink)
	fmt.Fprintf(c, "<title>%s</title>\n", html.EscapeString(title))
	c.box(0, 0, width, height, "white")
	c.text(20, 28, `font-size="16" font-weight="bold"`, title)
	return c
}

func (c *canvas) finish() []byte {
	c.WriteString("</svg>\n")
	return c.Bytes()
}

func (c *canvas) text(x, y float64, attributes, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
}

func (c *canvas) box(x, y, width, height float64, fill string) {
	fmt.Fprintf(c, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", x, y, width, height, fill)
}

type point struct{ x, y float64 }

func (c *canvas) dot(at point, radius float64, fill string) {
	fmt.Fprintf(c, `<circle cx="%.1f" cy="%.1f" r="%g" fill="%s"/>`+"\n", at.x, at.y, radius, fill)
}

func (c *canvas) line(stroke, attributes string, points ...point) {
	fmt.Fprintf(c, `<polyline fill="none" stroke="%s" %s points="`, stroke, attributes)
	for _, p := range points {
		fmt.Fprintf(c, "%.1f,%.1f ", p.x, p.y)
	}
	c.WriteString("\"/>\n")
}

// legend lays out its entries from left to right.
type legend struct {
	*canvas
	at point
}

func (l *legend) add(name string, sample func(from, to point)) {
	sample(point{l.at.x, l.at.y - 4}, point{l.at.x + 24, l.at.y - 4})
	l.text(l.at.x+30, l.at.y, "", name)
	// The font is the viewer's, so this is a generous guess at its width.
	l.at.x += 46 + 7*float64(len(name))
}
