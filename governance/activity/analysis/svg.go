package analysis

import (
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"unicode"
)

// The measures of a drawing, in pixels.
const (
	boxWidth, rowHeight = 260, 24
	gapX, gapY, margin  = 110, 28, 16
	labelRunes          = 24
)

var colours = map[string]string{"": "#3f8f5a", "Low": "#b8a21a", "Medium": "#d9861c", "High": "#d9541c", "Critical": "#c21f30"}

type drawing struct {
	Width, Height, ShownWidth, ShownHeight int
	Boxes                                  []box
	Arrows                                 []arrow
}

type box struct {
	X, Y, Height        int
	Label, Name, Colour string
	Rows                []row
}

type row struct {
	Y                              int
	Label, Figure, Details, Colour string
}

type arrow struct {
	Path, Details, Colour string
	X, Y                  int
	Count                 int64
}

var svgTemplate = template.Must(template.New("graph").Parse(strings.ReplaceAll(
	`<svg xmlns="http://www.w3.org/2000/svg" width="{{.ShownWidth}}" height="{{.ShownHeight}}" viewBox="0 0 {{.Width}} {{.Height}}" font-family="sans-serif" font-size="12" role="img">
<title>Service dependencies</title>
<defs><marker id="head" markerWidth="8" markerHeight="8" refX="7" refY="4" orient="auto" markerUnits="userSpaceOnUse"><path d="M0 0L8 4L0 8z" fill="#667"/></marker></defs>
{{- range .Arrows}}
<g><title>{{.Details}}</title><path d="{{.Path}}" fill="none" stroke="{{.Colour}}" stroke-width="1.5" marker-end="url(#head)"/><text x="{{.X}}" y="{{.Y}}" text-anchor="end" fill="#667">{{.Count}}</text></g>
{{- end}}
{{- range .Boxes}}
<g transform="translate({{.X}} {{.Y}})"><title>{{.Name}}</title><rect width="BOX" height="{{.Height}}" rx="6" fill="#fff" stroke="{{.Colour}}" stroke-width="2"/><text x="10" y="17" font-weight="bold" fill="#223">{{.Label}}</text>
{{- range .Rows}}
<g transform="translate(0 {{.Y}})"><title>{{.Details}}</title><circle cx="14" cy="11" r="4" fill="{{.Colour}}"/><text x="24" y="15" fill="#223">{{.Label}}</text><text x="BOX" dx="-10" y="15" text-anchor="end" fill="#667">{{.Figure}}</text></g>
{{- end}}
</g>
{{- end}}
</svg>
`, "BOX", fmt.Sprint(boxWidth))))

// WriteSVG draws the graph, with callers to the left of what they call. A width
// above zero scales it to that many pixels.
func (g *Graph) WriteSVG(w io.Writer, width int) error {
	d := drawing{Width: 2 * margin, Height: 2 * margin}
	type anchor struct {
		x, y   int
		colour string
	}
	anchors, columns, filled := map[Endpoint]anchor{}, g.columns(), map[int]int{}
	for rest := g.Operations; len(rest) > 0; {
		service, severity := rest[0].Service, ""
		column := columns[service]
		b := box{X: margin + column*(boxWidth+gapX), Y: margin + filled[column], Height: rowHeight, Name: drawable(service), Label: label(localName(service))}
		for ; len(rest) > 0 && rest[0].Service == service; rest = rest[1:] {
			o := &rest[0]
			b.Rows = append(b.Rows, row{b.Height, label(o.Operation), fmt.Sprintf("%.0f ms", o.Average), o.describe(o.Operation), colours[o.Severity]})
			anchors[o.Endpoint] = anchor{b.X, b.Y + b.Height + rowHeight/2, colours[o.Severity]}
			b.Height, severity = b.Height+rowHeight, worse(severity, o.Severity)
		}
		b.Colour, filled[column] = colours[severity], filled[column]+b.Height+gapY
		d.Boxes, d.Width, d.Height = append(d.Boxes, b), max(d.Width, b.X+boxWidth+margin), max(d.Height, b.Y+b.Height+margin)
	}
	for _, dep := range g.Dependencies {
		from, to := anchors[dep.From], anchors[dep.To]
		path := fmt.Sprintf("M%d %dC%d %d %d %d %d %d", from.x+boxWidth, from.y, from.x+boxWidth+gapX/2, from.y, to.x-gapX/2, to.y, to.x, to.y)
		d.Arrows = append(d.Arrows, arrow{path, dep.describe(localName(dep.From.Service) + " to " + localName(dep.To.Service)), to.colour, to.x - 12, to.y - 6, dep.Count})
	}
	if d.ShownWidth, d.ShownHeight = d.Width, d.Height; width > 0 {
		d.ShownWidth, d.ShownHeight = width, d.Height*width/d.Width
	}
	return svgTemplate.Execute(w, d)
}

// columns puts each service to the right of its callers, as far as cycles allow.
func (g *Graph) columns() map[string]int {
	callers := map[string][]string{}
	for _, d := range g.Dependencies {
		if !slices.Contains(callers[d.To.Service], d.From.Service) {
			callers[d.To.Service] = append(callers[d.To.Service], d.From.Service)
		}
	}
	columns := map[string]int{}
	var place func(service string) int
	place = func(service string) int {
		if _, seen := columns[service]; !seen {
			columns[service] = -1 // a cycle that comes back here adds nothing
			column := 0
			for _, caller := range callers[service] {
				column = max(column, place(caller)+1)
			}
			columns[service] = column
		}
		return columns[service]
	}
	for i := range g.Operations {
		place(g.Operations[i].Service)
	}
	return columns
}

func (t *Timings) describe(name string) string {
	return fmt.Sprintf("%s: %d calls, %d faults; average %.1f ms, from %d to %d", drawable(name), t.Count, t.Faults, t.Average, t.Min, t.Max)
}

// localName drops the namespace of a name such as {urn:shop}Orders.
func localName(name string) string {
	if _, local, found := strings.Cut(name, "}"); found && strings.HasPrefix(name, "{") {
		return local
	}
	return name
}

func label(text string) string {
	if runes := []rune(drawable(text)); len(runes) > labelRunes {
		return string(runes[:labelRunes-1]) + "…"
	}
	return drawable(text)
}

// drawable replaces the characters that XML cannot hold.
func drawable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
