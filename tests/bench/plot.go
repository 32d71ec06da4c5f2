package main

import (
	"bytes"
	"fmt"
	"html"
)

const (
	panelWidth, panelHeight = 440, 190
	accent, muted           = "#0c7c59", "#9aa5b1"
)

// canvas draws one panel at a time, on a grid of two columns.
type canvas struct {
	bytes.Buffer
	panels int
}

func (r *report) plot() []byte {
	c := &canvas{}
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">`+"\n", 2*panelWidth, 2*panelHeight)
	c.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	c.bars(reviewCPU, r.Measurements)
	c.bars(createReserved, r.Measurements)
	c.line("idle RSS (MiB) by stored VMs", r.MemoryByVMs)
	c.line("RSS (MiB) by seconds of churn", r.MemoryInChurn)
	c.WriteString("</svg>\n")
	return c.Bytes()
}

func (c *canvas) panel(title string) (end func()) {
	fmt.Fprintf(c, `<g transform="translate(%d %d)"><text x="16" y="24" font-weight="bold">%s</text>`+"\n",
		c.panels%2*panelWidth, c.panels/2*panelHeight, html.EscapeString(title))
	c.panels++
	return func() { c.WriteString("</g>\n") }
}

func (c *canvas) label(x, y float64, anchor, text string) {
	fmt.Fprintf(c, `<text x="%.0f" y="%.0f" text-anchor="%s">%s</text>`+"\n", x, y, anchor, html.EscapeString(text))
}

// bars shows each server's median, with a whisker over the range.
func (c *canvas) bars(measure string, all []*series) {
	defer c.panel(measure)()
	const left, width = 100, 270
	var longest float64
	for _, s := range all {
		if s.Measure == measure {
			longest = max(longest, s.Max)
		}
	}
	y := 42.0
	for _, s := range all {
		if s.Measure != measure || longest == 0 {
			continue
		}
		colour, scale := muted, width/longest
		if s.Server == ours {
			colour = accent
		}
		c.label(left-8, y+15, "end", s.Server)
		fmt.Fprintf(c, `<rect x="%d" y="%.0f" width="%.1f" height="22" fill="%s"/><path d="M%.1f %.0fH%.1f" stroke="black"/>`+"\n",
			left, y, s.Median*scale, colour, left+s.Min*scale, y+11, left+s.Max*scale)
		c.label(left+s.Max*scale+6, y+15, "start", fmt.Sprintf("%.3g", s.Median))
		y += 32
	}
}

func (c *canvas) line(title string, points []point) {
	if len(points) < 2 {
		return
	}
	defer c.panel(title)()
	const left, bottom, width, height = 50, 160, 360, 120
	last, top := points[len(points)-1].X, 0.0
	for _, p := range points {
		top = max(top, p.Y)
	}
	fmt.Fprintf(c, `<path d="M%d %dV%dH%d" fill="none" stroke="%s"/><polyline fill="none" stroke="%s" stroke-width="2" points="`,
		left, bottom-height, bottom, left+width, muted, accent)
	for _, p := range points {
		fmt.Fprintf(c, "%.1f,%.1f ", left+p.X/last*width, bottom-p.Y/top*height)
	}
	c.WriteString(`"/>` + "\n")
	c.label(left-6, bottom-height+4, "end", fmt.Sprintf("%.0f", top))
	c.label(left-6, bottom+4, "end", "0")
	c.label(left+width, bottom+16, "end", fmt.Sprintf("%.0f", last))
}
