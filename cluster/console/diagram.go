package console

import (
	"fmt"
	"slices"
)

// The measures of a diagram, in pixels.
const (
	boxWidth, boxHeight = 148, 52
	gapX, gapY          = 104, 30
	diagramMargin       = 8
	// loopDepth is how far an arrow that goes back, or skips, swings out.
	loopDepth = 34
)

// A diagram is a state machine, for the template "diagram".
type diagram struct {
	Title         string
	Width, Height int
	Boxes         []box
	Arrows        []arrow
}

type box struct {
	Name, Caption, Link string
	// Class is "current", "final", "trouble" or empty.
	Class string
	X, Y  int
}

type arrow struct {
	From, To, Label string
	Path            string
	X, Y            int // of the label
}

// layOut places each box one column after the nearest that leads to it. The
// first box is the start.
func (d *diagram) layOut() *diagram {
	columns := d.columns()
	rows, placed := map[int]int{}, map[string]*box{}
	for i := range d.Boxes {
		b, column := &d.Boxes[i], columns[d.Boxes[i].Name]
		b.X, b.Y = diagramMargin+column*(boxWidth+gapX), diagramMargin+rows[column]*(boxHeight+gapY)
		rows[column]++
		placed[b.Name] = b
		d.Width, d.Height = max(d.Width, b.X+boxWidth+diagramMargin), max(d.Height, b.Y+boxHeight+diagramMargin)
	}
	d.Arrows = slices.DeleteFunc(d.Arrows, func(a arrow) bool { return placed[a.From] == nil || placed[a.To] == nil })
	for i := range d.Arrows {
		a := &d.Arrows[i]
		a.route(placed[a.From], placed[a.To])
		d.Height = max(d.Height, a.Y+diagramMargin)
	}
	return d
}

func (d *diagram) columns() map[string]int {
	columns := map[string]int{}
	for _, start := range d.Boxes {
		if _, reached := columns[start.Name]; reached {
			continue
		}
		columns[start.Name] = 0
		for queue := []string{start.Name}; len(queue) > 0; queue = queue[1:] {
			for _, a := range d.Arrows {
				if _, reached := columns[a.To]; a.From == queue[0] && !reached {
					columns[a.To], queue = columns[a.From]+1, append(queue, a.To)
				}
			}
		}
	}
	return columns
}

func (a *arrow) route(from, to *box) {
	const curve = "M%d %dC%d %d %d %d %d %d"
	switch {
	case to.X > from.X:
		x0, y0, x1, y1 := from.X+boxWidth, from.Y+boxHeight/2, to.X, to.Y+boxHeight/2
		a.Path, a.X, a.Y = fmt.Sprintf(curve, x0, y0, x0+gapX/3, y0, x0, y1, x1, y1), x0+gapX/2, y1-7
		if y1 > y0 {
			a.Y = y1 + 15
		}
	case to.X == from.X && to.Y != from.Y:
		x, y0, y1 := from.X+24, from.Y+boxHeight, to.Y
		if to.Y < from.Y {
			x, y0, y1 = from.X+12, from.Y, to.Y+boxHeight
		}
		a.Path, a.X, a.Y = fmt.Sprintf("M%d %dV%d", x, y0, y1), from.X+boxWidth/2+8, (y0+y1)/2+4
	default:
		x0, x1 := from.X+boxWidth/3, to.X+2*boxWidth/3
		y0, y1 := from.Y+boxHeight, to.Y+boxHeight
		low := max(y0, y1) + loopDepth + (from.X-to.X)/(boxWidth+gapX)*18 - 18
		a.Path, a.X, a.Y = fmt.Sprintf(curve, x0, y0, x0, low, x1, low, x1, y1), (x0+x1)/2, (y0+y1+6*low)/8+14
	}
}
