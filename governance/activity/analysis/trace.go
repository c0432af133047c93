package analysis

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/activity"
	"github.com/tuplegrid/tuplegrid/governance/activity/archive"
	"github.com/tuplegrid/tuplegrid/space"
)

// MaxTraceUnits limits the units of one trace.
const MaxTraceUnits = 2000

// A Trace is what happened in one context, as a tree. Its JSON is RTGov's.
type Trace struct {
	Tasks []Node `json:"tasks"`
}

// A Node is a call to a service, or a task within one. Times are milliseconds.
type Node struct {
	// Type is "Call" or "Task".
	Type string `json:"type"`
	// Description is that of a task. The fields from Component to Tasks are
	// those of a call.
	Description     string `json:"description,omitempty"`
	Component       string `json:"component,omitempty"`
	Interface       string `json:"interface,omitempty"`
	Operation       string `json:"operation,omitempty"`
	Principal       string `json:"principal,omitempty"`
	Fault           string `json:"fault,omitempty"`
	Request         string `json:"request,omitempty"`
	Response        string `json:"response,omitempty"`
	RequestLatency  int64  `json:"requestLatency,omitempty"`
	ResponseLatency int64  `json:"responseLatency,omitempty"`
	Tasks           []Node `json:"tasks,omitempty"`

	Properties map[string]string `json:"properties,omitempty"`
	Duration   int64             `json:"duration,omitempty"`
	// Percentage is the node's share of its call or, at the top, of the trace.
	Percentage int    `json:"percentage,omitempty"`
	Status     Status `json:"status,omitempty"`
}

// A Status says how a node went.
type Status string

// The statuses. A call has a Warning if a node in it did not succeed.
const (
	Success Status = ""
	Warning Status = "Warning"
	Fail    Status = "Fail"
)

// TraceOf returns the trace of all the units that are tied to a context, directly
// or through the contexts of one another. It is empty if there are none.
func TraceOf(ctx context.Context, s space.Space, start activity.Context) (Trace, error) {
	v, err := archive.Open(ctx, s)
	if err != nil {
		return Trace{}, err
	}
	units, err := tiedUnits(ctx, v, start)
	return TraceUnits(units), err
}

// A link is one end of a Link context.
type link struct{ timestamp, timeframe int64 }

func (l link) reaches(target link) bool {
	return l.timeframe > 0 && target.timestamp >= l.timestamp && target.timestamp-l.timestamp <= l.timeframe
}

// A frontier holds the contexts to follow next, a Link with its known ends.
type frontier map[activity.Context][]link

func (f frontier) ties(a *activity.Activity) bool {
	return slices.ContainsFunc(a.Context, func(c activity.Context) bool {
		ends, wanted := f[c.Key()]
		own := link{a.Timestamp, c.Timeframe}
		return wanted && (ends == nil || slices.ContainsFunc(ends, func(end link) bool { return end.reaches(own) || own.reaches(end) }))
	})
}

func tiedUnits(ctx context.Context, v *archive.View, start activity.Context) (units []activity.Unit, _ error) {
	loaded, followed := map[string]bool{}, map[activity.Context]bool{start.Key(): true}
	for next := (frontier{start.Key(): nil}); len(next) > 0; {
		found, err := newUnits(ctx, v, next, loaded)
		if units = append(units, found...); err != nil {
			return nil, err
		}
		next = frontier{}
		for _, u := range found {
			for _, a := range u.Activities {
				for _, c := range a.Context {
					if c.Type == activity.Link {
						next[c.Key()] = append(next[c.Key()], link{a.Timestamp, c.Timeframe})
					} else if !followed[c.Key()] {
						next[c.Key()], followed[c.Key()] = nil, true
					}
				}
			}
		}
	}
	return units, nil
}

// newUnits returns the units that are tied to the frontier and not yet loaded.
func newUnits(ctx context.Context, v *archive.View, next frontier, loaded map[string]bool) (units []activity.Unit, _ error) {
	found, err := v.Find(ctx, archive.Query{Contexts: slices.Collect(maps.Keys(next))})
	var ids []string
	for _, a := range found {
		id := a.UnitID
		if id == "" {
			id = "\x00" + a.Type + a.Fields().Encoded()
		}
		if loaded[id] || !next.ties(&a) {
			continue
		} else if loaded[id] = true; a.UnitID == "" {
			units = append(units, activity.Unit{Activities: []activity.Activity{a}})
		} else {
			ids = append(ids, id)
		}
	}
	if len(loaded) > MaxTraceUnits {
		return nil, space.ErrTooLarge.Errorf("the context is tied to more than the limit of %d units", MaxTraceUnits)
	} else if len(ids) == 0 {
		return units, err
	}
	whole, err := v.Units(ctx, archive.Query{Units: ids})
	return append(units, whole...), err
}

// TraceUnits returns the trace of the given units.
func TraceUnits(units []activity.Unit) Trace {
	f := grow(units)
	f.placeLooseSteps()
	nodes := nodesOf(f.roots)
	var total int64
	for i := range nodes {
		total += nodes[i].Duration
	}
	share(nodes, total)
	return Trace{Tasks: nodes}
}

// placeLooseSteps puts what a unit did outside any call of its own into the call
// that it worked for.
func (f *forest) placeLooseSteps() {
	sources := map[string][]*activity.Activity{}
	for a, call := range f.at {
		if a == nil || call == nil {
			continue
		}
		for _, c := range a.Context {
			if c.Type == activity.Link && c.Timeframe > 0 {
				sources[c.Value] = append(sources[c.Value], a)
			}
		}
	}
	hosts := map[*activity.Unit]*step{}
	f.roots = slices.DeleteFunc(f.roots, func(root *step) bool {
		if root.task == nil && root.client.request == nil {
			return false
		}
		host, known := hosts[root.unit]
		if !known {
			host = cmp.Or(f.linkedCall(root.unit, sources), f.callDuring(root))
			hosts[root.unit] = host
		}
		if host == nil || host.within(root) {
			return false
		}
		host.adopt(root)
		slices.SortStableFunc(host.steps, func(a, b *step) int { return cmp.Compare(a.first().Timestamp, b.first().Timestamp) })
		return true
	})
}

// linkedCall returns the call of the latest source of a Link to a unit, or nil.
func (f *forest) linkedCall(u *activity.Unit, sources map[string][]*activity.Activity) *step {
	var latest *activity.Activity
	for i := range u.Activities {
		target := &u.Activities[i]
		for _, c := range target.Context {
			if c.Type != activity.Link || c.Timeframe > 0 {
				continue
			}
			for _, source := range sources[c.Value] {
				if (frontier{c.Key(): {{timestamp: target.Timestamp}}}).ties(source) && (latest == nil || source.Timestamp > latest.Timestamp) {
					latest = source
				}
			}
		}
	}
	if latest == nil {
		return nil
	}
	return f.at[latest]
}

// callDuring returns the last call to begin, in another unit, of those that were
// being served when a step began, or nil.
func (f *forest) callDuring(s *step) (host *step) {
	at := s.first()
	for _, call := range f.calls {
		served := call.server
		if served.response != nil && served.request.UnitID != at.UnitID && !call.within(s) &&
			served.request.Timestamp <= at.Timestamp && at.Timestamp <= served.response.Timestamp &&
			(host == nil || served.request.Timestamp >= host.server.request.Timestamp) {
			host = call
		}
	}
	return host
}

func nodesOf(steps []*step) []Node {
	nodes := make([]Node, len(steps))
	for i, s := range steps {
		if s.task != nil {
			nodes[i] = taskNode(s.task, s.elapsed)
		} else {
			nodes[i] = callNode(s)
		}
	}
	return nodes
}

func share(nodes []Node, whole int64) {
	for i := range nodes {
		if whole > 0 {
			nodes[i].Percentage = int(100 * float64(nodes[i].Duration) / float64(whole))
		}
	}
}

func callNode(call *step) Node {
	named, client, server := call.named(), call.client, call.server
	n := Node{Type: "Call", Component: named.ServiceType, Interface: named.Interface, Operation: named.Operation, Properties: map[string]string{}, Tasks: nodesOf(call.steps)}
	for _, a := range []*activity.Activity{client.request, server.request, client.response, server.response} {
		if a == nil {
			continue
		}
		maps.Copy(n.Properties, a.Properties)
		if n.Principal, n.Fault = cmp.Or(a.Principal, n.Principal), cmp.Or(a.Fault, n.Fault); a.IsRequest() {
			n.Request = cmp.Or(a.Content, n.Request)
		} else {
			n.Response = cmp.Or(a.Content, n.Response)
		}
	}
	n.addOrigin("client", client.request)
	n.addOrigin("server", server.request)
	n.RequestLatency, _ = side{client.request, server.request}.duration()
	n.ResponseLatency, _ = side{server.response, client.response}.duration()
	var timed bool
	if n.Duration, timed = client.duration(); !timed {
		n.Duration, _ = server.duration()
	}
	share(n.Tasks, n.Duration)
	if strings.TrimSpace(n.Fault) != "" {
		n.Status = Fail
	} else if slices.ContainsFunc(n.Tasks, func(task Node) bool { return task.Status != Success }) {
		n.Status = Warning
	}
	return n
}

func (n *Node) addOrigin(role string, request *activity.Activity) {
	if request != nil && request.Origin.Host != "" {
		n.Properties[role+"-host"] = request.Origin.Host
	}
	if request != nil && request.Origin.Node != "" {
		n.Properties[role+"-node"] = request.Origin.Node
	}
}

// taskFields are the fields that describe a task, in the order of its description.
var taskFields = []string{
	"customType", "destination", "instanceId", "messageType", "processType", "version",
	"variableName", "variableType", "variableValue", "message",
}

func taskNode(a *activity.Activity, elapsed int64) Node {
	n := Node{Type: "Task", Description: a.Type, Duration: elapsed, Properties: map[string]string{}}
	maps.Copy(n.Properties, a.Properties)
	describe := func(name string, v space.Value) {
		if text := activity.Text(v); text != "" {
			n.Description, n.Properties[name] = n.Description+" "+name+"="+text, text
		}
	}
	fields := a.Fields()
	for _, name := range taskFields {
		describe(name, fields.Get(name))
	}
	for name, v := range a.Other.All() {
		describe(name, v)
	}
	if a.Type == activity.LogMessage {
		n.Description = cmp.Or(a.Level, "Information") + ": " + a.Message
	}
	if a.Level == "Error" || a.Status == "Fail" {
		n.Status = Fail
	} else if a.Level == "Warning" {
		n.Status = Warning
	}
	return n
}
