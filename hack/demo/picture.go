package main

import (
	"bytes"
	"fmt"
	"time"
)

// The picture's layout, in pixels.
const (
	pictureWidth = 880
	plotLeft     = 20
	plotRight    = pictureWidth - plotLeft
	// A panel has its name above the plot, and a scene its title above and its time axis below.
	nameHeight  = 46
	titleHeight = 52
	axisHeight  = 28
	// These are the plots' heights.
	resizeHeight = 80
	tuneHeight   = 190
)

const (
	inkColor    = "#1f2328"
	faintColor  = "#59636e"
	workColor   = "#54aeff"
	queuedColor = "#f5d491"
	limitColor  = "#cf222e"
)

// picture is an SVG in the making, from the top down.
type picture struct {
	bytes.Buffer
	// bottom is where what has been drawn ends.
	bottom float64
	// samples are those of the present scene.
	samples []sample
}

// draw returns an SVG of the work and its limits over time.
func draw(resizing, tuning []sample) []byte {
	const height = 2*(titleHeight+axisHeight) + 3*nameHeight + 2*resizeHeight + tuneHeight
	p := &picture{}
	p.add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" height="%[2]d" font-family="sans-serif" font-size="13">`,
		pictureWidth, height)
	p.add(`<title>The work of one running operator follows the limits that kubectl apply sets, and then autoConcurrency follows the capacity of a service</title>`)
	p.add(`<rect width="%d" height="%d" rx="8" fill="#fff"/>`, pictureWidth, height)

	p.add(`<path d="M460 23h22" stroke="%s" stroke-width="2"/><text x="488" y="28" fill="%s">limit</text>`, limitColor, inkColor)
	p.swatch(536, workColor, "running, counted at the simulated cloud")
	p.scene(resizing, "One process, resized by kubectl apply",
		"After a cut, running work finishes first. Halfway, reconciles become instant and async calls set the pace.")
	p.resizePanel("maxConcurrentReconciles", func(s sample) gauge { return s.reconciles })
	p.resizePanel("maxInFlightAsync", func(s sample) gauge { return s.async })
	p.axis()

	p.swatch(536, queuedColor, "waiting inside the cloud, to no gain")
	p.scene(tuning, "The same process, with no number to guess",
		"The cloud's capacity moves twice, and nobody is told. The short steps away from it are trials.")
	p.tunePanel("autoConcurrency: {max: 64}")
	p.axis()
	p.add(`</svg>`)
	return p.Bytes()
}

func (p *picture) add(format string, args ...any) {
	fmt.Fprintf(&p.Buffer, format+"\n", args...)
}

func (p *picture) swatch(x int, color, text string) {
	p.add(`<rect x="%d" y="%.0f" width="22" height="12" fill="%s"/>`, x, p.bottom+17, color)
	p.add(`<text x="%d" y="%.0f" fill="%s">%s</text>`, x+28, p.bottom+28, inkColor, text)
}

func (p *picture) scene(samples []sample, title, caption string) {
	p.add(`<text x="%d" y="%.0f" font-size="16" font-weight="bold" fill="%s">%s</text>`, plotLeft, p.bottom+28, inkColor, title)
	p.add(`<text x="%d" y="%.0f" fill="%s">%s</text>`, plotLeft, p.bottom+50, faintColor, caption)
	p.samples = samples
	p.bottom = p.bottom + titleHeight
}

func (p *picture) length() time.Duration { return p.samples[len(p.samples)-1].at }

func (p *picture) x(at time.Duration) float64 {
	return plotLeft + (plotRight-plotLeft)*float64(at)/float64(p.length())
}

func (p *picture) axis() {
	tick := 5 * time.Second * (p.length()/time.Minute + 1)
	for at := time.Duration(0); at < p.length()-tick/2; at += tick {
		p.add(`<text x="%.1f" y="%.0f" fill="%s">%v</text>`, p.x(at), p.bottom+18, faintColor, at)
	}
	p.bottom += axisHeight
}

// plot draws counts over time, standing on the picture's bottom.
type plot struct {
	*picture
	// scale is the height of a count of one.
	scale float64
}

// panel starts a plot that is high enough for a gauge.
func (p *picture) panel(name string, height float64, gaugeOf func(sample) gauge) plot {
	p.add(`<text x="%d" y="%.0f" font-family="monospace" fill="%s">%s</text>`, plotLeft, p.bottom+nameHeight-16, inkColor, name)
	p.bottom += nameHeight + height
	p.add(`<path d="M%d %.0fH%d" stroke="%s"/>`, plotLeft, p.bottom, plotRight, faintColor)
	top := 1
	for _, s := range p.samples {
		top = max(top, gaugeOf(s).running, gaugeOf(s).limit)
	}
	return plot{p, height / float64(top)}
}

func (p *picture) resizePanel(name string, gaugeOf func(sample) gauge) {
	plot := p.panel(name, resizeHeight, gaugeOf)
	limit := func(s sample) int { return gaugeOf(s).limit }
	plot.area(workColor, func(s sample) int { return gaugeOf(s).running })
	plot.line(limitColor, "none", limit)
	plot.labels(limitColor, "%d", limit)
}

func (p *picture) tunePanel(name string) {
	plot := p.panel(name, tuneHeight, func(s sample) gauge { return s.reconciles })
	capacity := func(s sample) int { return s.capacity }
	plot.area(queuedColor, func(s sample) int { return s.reconciles.running })
	plot.area(workColor, func(s sample) int { return min(s.reconciles.running, s.capacity) })
	plot.line(limitColor, "none", func(s sample) int { return s.reconciles.limit })
	plot.line(inkColor, "5 4", capacity)
	plot.labels(inkColor, "capacity %d", capacity)
}

func (p plot) y(count int) float64 { return p.bottom - p.scale*float64(count) }

// changes calls a function wherever a count differs from the one before, which at first is zero.
func (p plot) changes(countOf func(sample) int, at func(x float64, before, count int)) {
	before := 0
	for _, s := range p.samples {
		if count := countOf(s); count != before {
			at(p.x(s.at), before, count)
			before = count
		}
	}
}

func (p plot) area(color string, countOf func(sample) int) {
	var path bytes.Buffer
	p.changes(countOf, func(x float64, _, count int) { fmt.Fprintf(&path, "H%.1fV%.1f", x, p.y(count)) })
	p.add(`<path d="M%d %.0f%sH%dV%.0fZ" fill="%s"/>`, plotLeft, p.bottom, &path, plotRight, p.bottom, color)
}

// line starts at the first count that is not zero.
func (p plot) line(color, dashes string, countOf func(sample) int) {
	var path bytes.Buffer
	p.changes(countOf, func(x float64, _, count int) {
		if path.Len() == 0 {
			fmt.Fprintf(&path, "M%.1f %.1f", x, p.y(count))
		}
		fmt.Fprintf(&path, "H%.1fV%.1f", x, p.y(count))
	})
	p.add(`<path d="%sH%d" fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"/>`, &path, plotRight, color, dashes)
}

func (p plot) labels(color, format string, countOf func(sample) int) {
	var texts bytes.Buffer
	p.changes(countOf, func(x float64, before, count int) {
		indent := 6.0
		if count < before {
			indent = 54 // clear of the work that is still finishing
		}
		fmt.Fprintf(&texts, `<text x="%.1f" y="%.1f">`+format+`</text>`, x+indent, p.y(count)-6, count)
	})
	p.add(`<g font-weight="bold" fill="%s" stroke="#fff" stroke-width="3" paint-order="stroke">%s</g>`, color, &texts)
}
