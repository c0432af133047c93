package analysis

import (
	"cmp"
	"context"
	"iter"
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

// All iterates over the nodes, each before those in it, with their depths.
func (t Trace) All() iter.Seq2[int, *Node] {
	return func(yield func(int, *Node) bool) { walk(t.Tasks, 0, yield) }
}

func walk(nodes []Node, depth int, yield func(int, *Node) bool) bool {
	for i := range nodes {
		if !yield(depth, &nodes[i]) || !walk(nodes[i].Tasks, depth+1, yield) {
			return false
		}
	}
	return true
}

// Label names the node in one line.
func (n *Node) Label() string {
	return cmp.Or(n.Description, Endpoint{n.Component, n.Operation}.String())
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
