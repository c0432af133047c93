package analysis

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/governance/collection"
	"github.com/tuplegrid/tuplegrid/space"
)

// GraphActivities is how many of the newest activities a graph is made from.
const GraphActivities = 50_000

// A Graph says which operations call which others. Both lists are sorted.
type Graph struct {
	Operations   []Operation  `json:"operations"`
	Dependencies []Dependency `json:"dependencies"`
}

// An Endpoint names one operation of a service.
type Endpoint struct {
	Service   string `json:"service"`
	Operation string `json:"operation"`
}

func (e Endpoint) String() string { return localName(e.Service) + " " + e.Operation }

func endpointOf(request *activity.Activity) Endpoint {
	return Endpoint{request.ServiceType, request.Operation}
}

func (e Endpoint) compare(other Endpoint) int {
	return cmp.Or(strings.Compare(e.Service, other.Service), strings.Compare(e.Operation, other.Operation))
}

// An Operation has the timings that its server saw or, where that reports no
// activity, its clients.
type Operation struct {
	Endpoint
	Timings
	// Severity is the highest of its current situations, if it has any.
	Severity string `json:"severity,omitempty"`
}

// A Dependency is the requests that were sent while another was being served,
// with the timings that their sender saw.
type Dependency struct {
	From Endpoint `json:"from"`
	To   Endpoint `json:"to"`
	Timings
}

// Timings sum up calls. The times are milliseconds, of those that were answered.
type Timings struct {
	Count   int64   `json:"count"`
	Faults  int64   `json:"faults"`
	Average float64 `json:"average"`
	Min     int64   `json:"min"`
	Max     int64   `json:"max"`

	answered, total int64
}

func (t *Timings) add(s side) {
	t.Count++
	millis, answered := s.duration()
	if !answered {
		return
	} else if t.answered == 0 {
		t.Min, t.Max = millis, millis
	}
	if s.response.Fault != "" {
		t.Faults++
	}
	t.answered, t.total = t.answered+1, t.total+millis
	t.Min, t.Max, t.Average = min(t.Min, millis), max(t.Max, millis), float64(t.total)/float64(t.answered)
}

// A Scope narrows a graph. Each part may be zero.
type Scope struct {
	// From and To bound the activities' timestamps.
	From, To time.Time
	// Service keeps one service, with those that it calls and that call it.
	Service string
}

// GraphOf returns the graph of the newest stored activity in a scope. Its
// severities come from the collection Situations, if the caller can read one.
func GraphOf(ctx context.Context, s space.Space, scope Scope) (Graph, error) {
	v, err := archive.Open(ctx, s)
	if err != nil {
		return Graph{}, err
	}
	units, err := v.Units(ctx, archive.Query{From: scope.From, To: scope.To, Max: GraphActivities})
	if err != nil {
		return Graph{}, err
	}
	g := GraphUnits(units)
	if scope.Service != "" {
		g.focus(scope.Service)
	}
	situations, err := collection.Read(ctx, s, Situations, collection.Query{})
	if errors.Is(err, space.ErrNotFound) || errors.Is(err, space.ErrDenied) {
		return g, nil
	}
	for _, item := range situations {
		g.mark(item.Fields.Get("subject").Text(), item.Fields.Get("severity").Text())
	}
	return g, err
}

// GraphUnits returns the graph of the given units.
func GraphUnits(units []activity.Unit) Graph {
	operations, dependencies := map[Endpoint]Operation{}, map[[2]Endpoint]Dependency{}
	for _, call := range grow(units).calls {
		to := endpointOf(call.named())
		o := operations[to]
		o.add(cmp.Or(call.server, call.client))
		o.Endpoint = to
		operations[to] = o
		if call.parent != nil {
			from := endpointOf(call.parent.named())
			d := dependencies[[2]Endpoint{from, to}]
			d.add(cmp.Or(call.client, call.server))
			d.From, d.To = from, to
			dependencies[[2]Endpoint{from, to}] = d
		}
	}
	g := Graph{slices.AppendSeq([]Operation{}, maps.Values(operations)), slices.AppendSeq([]Dependency{}, maps.Values(dependencies))}
	slices.SortFunc(g.Operations, func(a, b Operation) int { return a.compare(b.Endpoint) })
	slices.SortFunc(g.Dependencies, func(a, b Dependency) int { return cmp.Or(a.From.compare(b.From), a.To.compare(b.To)) })
	return g
}

func (g *Graph) focus(service string) {
	near := map[Endpoint]bool{}
	g.Dependencies = slices.DeleteFunc(g.Dependencies, func(d Dependency) bool { return d.From.Service != service && d.To.Service != service })
	for _, d := range g.Dependencies {
		near[d.From], near[d.To] = true, true
	}
	g.Operations = slices.DeleteFunc(g.Operations, func(o Operation) bool { return o.Service != service && !near[o.Endpoint] })
}

var severities = []string{"", "Low", "Medium", "High", "Critical"}

func worse(a, b string) string {
	return severities[max(0, slices.Index(severities, a), slices.Index(severities, b))]
}

// mark notes a situation, whose subject is a service, then perhaps an operation,
// then perhaps a fault, joined by |.
func (g *Graph) mark(subject, severity string) {
	for i := range g.Operations {
		if o := &g.Operations[i]; subject == o.Service || strings.HasPrefix(subject+"|", o.Service+"|"+o.Operation+"|") {
			o.Severity = worse(o.Severity, severity)
		}
	}
}
