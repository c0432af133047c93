package console

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// The plot's place in a chart's view box, which the template gives as 720×210.
const (
	plotLeft, plotRight = 56.0, 708.0
	plotTop, plotBottom = 10.0, 184.0
	// maxSeries is the number of colours in the style sheet.
	maxSeries = 6
	maxBars   = 30
	// minRange is the least that labels can tell apart. Far below it, the step
	// between ticks would round to zero.
	minRange = 1e-4
)

type point struct{ X, Y float64 }

type series struct {
	Name   string
	Points []point
}

// A chart is laid out, and ready for the template "chart".
type chart struct {
	Title          string
	XTicks, YTicks []tick
	Lines          []line
	Bars           []bar
}

type tick struct {
	At            float64
	Label, Anchor string
}

type line struct{ Name, Path string }

type bar struct {
	X, Y, Width, Height float64
	Label               string
}

// scaleY adds round ticks that cover values and zero, and returns where a
// value is drawn.
func (c *chart) scaleY(low, high float64) func(float64) float64 {
	if low, high = min(low, 0), max(high, 0); high-low < minRange {
		high = 1
	}
	step := math.Pow(10, math.Floor(math.Log10((high-low)/4)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > 5 {
			step *= factor
		}
	}
	first, last := math.Floor(low/step), math.Ceil(high/step)
	y := func(v float64) float64 {
		return math.Round(plotBottom - (v/step-first)/(last-first)*(plotBottom-plotTop))
	}
	for i := first; i <= last; i++ {
		label := humanize.FtoaWithDigits(i*step, 4)
		if step >= 1000 {
			label = strings.ReplaceAll(humanize.SIWithDigits(i*step, 1, ""), " ", "")
		}
		c.YTicks = append(c.YTicks, tick{At: y(i * step), Label: label})
	}
	return y
}

// timeChart draws series whose X is in Unix milliseconds. It returns nil if
// there are no points.
func timeChart(title string, all ...series) *chart {
	all = all[:min(len(all), maxSeries)]
	from, to, low, high := math.Inf(1), math.Inf(-1), 0.0, 0.0
	for _, s := range all {
		for _, p := range s.Points {
			from, to, low, high = min(from, p.X), max(to, p.X), min(low, p.Y), max(high, p.Y)
		}
	}
	if from > to {
		return nil
	}
	from = min(from, to-10_000)
	c := &chart{Title: title}
	y := c.scaleY(low, high)
	layout := time.TimeOnly
	if to-from > float64((24 * time.Hour).Milliseconds()) {
		layout = "2006-01-02 15:04"
	}
	for i, anchor := range []string{"start", "middle", "end"} {
		share := float64(i) / 2
		c.XTicks = append(c.XTicks, tick{plotLeft + share*(plotRight-plotLeft), time.UnixMilli(int64(from + share*(to-from))).UTC().Format(layout), anchor})
	}
	for _, s := range all {
		var path strings.Builder
		for _, p := range s.Points {
			fmt.Fprintf(&path, "%.1f,%.0f ", plotLeft+(p.X-from)/(to-from)*(plotRight-plotLeft), y(p.Y))
		}
		c.Lines = append(c.Lines, line{s.Name, strings.Repeat(path.String(), 1+1/max(len(s.Points), 1))}) // a lone point needs a length
	}
	return c
}

// barChart draws a bar for each label. It returns nil if there are too many.
func barChart(title string, labels []string, values []float64) *chart {
	if len(values) == 0 || len(values) > maxBars {
		return nil
	}
	low, high := 0.0, 0.0
	for _, v := range values {
		low, high = min(low, v), max(high, v)
	}
	c := &chart{Title: title}
	y, slot := c.scaleY(low, high), math.Floor((plotRight-plotLeft)/float64(len(values)))
	width := math.Round(min(slot*0.7, 80))
	for i, v := range values {
		middle := plotLeft + slot*(float64(i)+0.5)
		c.Bars = append(c.Bars, bar{middle - width/2, min(y(v), y(0)), width, math.Abs(y(v) - y(0)), labels[i] + ": " + humanize.Ftoa(v)})
		c.XTicks = append(c.XTicks, tick{middle, clip(max(int(slot/7), 2), labels[i]), "middle"})
	}
	return c
}
