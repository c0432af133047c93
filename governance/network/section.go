// Package network compiles event processor networks to subscriptions and
// workers.
//
// Each node has a queue of its own, fed by the types that it subscribes to and
// by the nodes before it. A node settles an entry and passes its results on in
// one command, so each node sees each entry once.
//
// A node's version is a digest of what it does and of the versions of the nodes
// after it, and is part of its queue's name. An entry therefore finishes in the
// version that it entered. Deploying keeps the versions that it replaces, cut
// off from new entries, and the network's service drops each once it is empty.
//
// A rule that has state is the exception. Two versions of it would each see a
// part of its stream, and so miss patterns and report false absences. It has one
// version, and changes in place.
package network

import (
	"cmp"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/tuplegrid/tuplegrid/governance/rules"
	"github.com/tuplegrid/tuplegrid/space"
	"github.com/tuplegrid/tuplegrid/worker"
	"github.com/tuplegrid/tuplegrid/worker/descriptor"
	"github.com/tuplegrid/tuplegrid/worker/grid"
)

const (
	maxNodes = 256
	// statefulVersion is that of every rule that has state.
	statefulVersion = "state"
)

// Section returns the networks section of a descriptor.
func Section() descriptor.Section { return descriptor.Section{Key: "networks", Compile: compile} }

func compile(d *descriptor.Doc, section *descriptor.Node) {
	for name, n := range section.Pairs() {
		g := &graph{doc: d, name: name.Name()}
		for nodeName, definition := range n.Pairs() {
			g.nodes = append(g.nodes, &node{name: nodeName.Name(), at: nodeName, definition: definition})
		}
		if len(g.nodes) == 0 || len(g.nodes) > maxNodes {
			name.Errorf("network %s needs 1 to %d nodes, not %d", g.name, maxNodes, len(g.nodes))
			return
		}
		g.link()
		order := g.sorted()
		for _, v := range order {
			g.read(v)
		}
		var stages []stage
		for _, v := range slices.Backward(order) {
			stages = append(stages, g.build(v))
		}
		slices.Reverse(stages)
		service, err := layout{stages}.service(g.name)
		name.Check(err)
		d.Plan.Services = append(d.Plan.Services, service)
	}
	KeepReplaced(d)
}

// KeepReplaced makes a plan keep the versions that it replaces until they are
// empty. Section does so itself. In descriptor.Loader.Finish it also covers a
// descriptor from which the whole section has been removed.
func KeepReplaced(d *descriptor.Doc) { d.Plan.Amend = append(d.Plan.Amend, keepReplaced) }

// A graph is a network that is being compiled.
type graph struct {
	doc   *descriptor.Doc
	name  string
	nodes []*node
}

type node struct {
	name           string
	at, definition *descriptor.Node
	// subjects and before are where its entries come from.
	subjects      []space.Template
	before, after []*node

	// One of spec and rule is set.
	spec *worker.Spec
	rule *rules.Rule
	// result is the type whose declaration its results follow, if there is one.
	result string
	// unfiltered lists the types of which every entry reaches its results.
	unfiltered []string
	queue      string
}

func (g *graph) link() {
	for _, v := range g.nodes {
		from := v.definition.Get("from")
		if len(from.Items()) == 0 && (from != nil || v.definition.Get("rules") == nil) {
			v.at.Errorf("node %s needs the key \"from\", with a type or another node", v.name)
		}
		for _, source := range from.Items() {
			i := slices.IndexFunc(g.nodes, func(other *node) bool { return !source.IsMapping() && other.name == source.Text() })
			if i < 0 {
				v.subjects = append(v.subjects, g.subject(source))
			} else if !slices.Contains(v.before, g.nodes[i]) {
				v.before, g.nodes[i].after = append(v.before, g.nodes[i]), append(g.nodes[i].after, v)
			}
		}
	}
}

// subject reads a source that is not a node. Types need no declaration, so one
// that looks like a node's name, misspelt, gets a note.
func (g *graph) subject(n *descriptor.Node) space.Template {
	t := g.doc.Template(n)
	if first, _ := utf8.DecodeRuneInString(t.Type); !n.IsMapping() && unicode.IsLower(first) && g.doc.Type(t.Type) == nil {
		g.doc.Plan.Notes = append(g.doc.Plan.Notes, fmt.Sprintf("network %s has no node %s, so that is taken for a type; if it is one, write {type: %[2]s}", g.name, t.Type))
	}
	return t
}

// sorted returns the nodes with each after those that it is from, or nil.
func (g *graph) sorted() (order []*node) {
	placed := map[*node]bool{}
	for len(order) < len(g.nodes) {
		i := slices.IndexFunc(g.nodes, func(v *node) bool {
			return !placed[v] && !slices.ContainsFunc(v.before, func(u *node) bool { return !placed[u] })
		})
		if i < 0 {
			v := g.nodes[slices.IndexFunc(g.nodes, func(v *node) bool { return !placed[v] })]
			v.at.Errorf("node %s is on, or after, a circle of links; to go round, write a type and take from that", v.name)
			return nil
		}
		order, placed[g.nodes[i]] = append(order, g.nodes[i]), true
	}
	return order
}

var sharedKeys = []string{"from", "when", "consume", "version"}

// read reads a node's processor. The nodes before it have been read.
func (g *graph) read(v *node) {
	d, n := g.doc, v.definition
	var inputs []string
	for _, subject := range v.subjects {
		if inputs = append(inputs, subject.Type); len(subject.Where) == 0 {
			v.unfiltered = append(v.unfiltered, subject.Type)
		}
	}
	for _, u := range v.before {
		inputs, v.unfiltered = append(inputs, u.result), append(v.unfiltered, u.unfiltered...)
	}
	input := ""
	if inputs = slices.Compact(inputs); len(inputs) == 1 {
		input = inputs[0]
	}
	when := d.Expr(n.Get("when"), input)
	if file := n.Get("rules"); file != nil {
		n.Allow(append([]string{"rules"}, sharedKeys...)...)
		v.rule, v.unfiltered = new(rules.Read(d, file)), nil
		v.rule.When = when
		return
	}
	relay := &worker.Relay{When: when, Processed: g.output(n.Get("processed"), v.unfiltered)}
	if when != "" {
		v.unfiltered = nil
	}
	for _, subject := range n.Get("write").Items() {
		relay.Write = append(relay.Write, g.output(subject, v.unfiltered))
	}
	if len(relay.Write) > 0 {
		v.result = relay.Write[0]
	}
	v.spec = new(d.Spec(n, space.Template{Type: input}, v.result, append([]string{"write", "processed", "rules"}, sharedKeys...)...))
	if v.spec.Relay = relay; v.spec.Action.Kind() == "" {
		v.result = cmp.Or(v.result, input)
	}
	v.unfiltered = slices.Compact(slices.Sorted(slices.Values(v.unfiltered)))
}

// output reads a type that a node writes.
func (g *graph) output(n *descriptor.Node, unfiltered []string) string {
	name := n.TypeName()
	if space.IsPlatformType(name) {
		n.Errorf("a node cannot write %s, which belongs to the platform", name)
	} else if n != nil && slices.Contains(unfiltered, name) {
		n.Errorf("network %s would take the %s that it writes, forever: add a condition, or write another type", g.name, name)
	}
	return name
}

// build adds a node to the plan. The nodes after it have been built.
func (g *graph) build(v *node) stage {
	d, n := g.doc, v.definition
	s := stage{Node: v.name}
	for _, next := range v.after {
		s.Next = append(s.Next, next.queue)
	}
	slices.Sort(s.Next)
	if v.rule != nil {
		v.rule.Send = s.Next
	} else {
		v.spec.Relay.Send = s.Next
	}
	s.Version = cmp.Or(n.Get("version").Name(), v.version())
	s.Name = g.name + "." + v.name + "@" + s.Version
	v.queue = d.Plan.Owner(grid.Service{Name: s.Name})
	first := len(d.Plan.Queues)
	if slices.ContainsFunc(d.Plan.Queues, func(q space.SubscribeOp) bool { return q.Name == v.queue }) {
		v.at.Errorf("two nodes have the name %s.%s", g.name, v.name)
	}
	if v.rule != nil {
		d.Fail(rules.Add(&d.Plan, s.Name, *v.rule))
	} else {
		v.spec.Name, v.spec.Take = g.name+"."+v.name, space.Template{Queue: v.queue}
		d.AddWorker(v.at, *v.spec)
		d.Plan.Queues = append(d.Plan.Queues, space.SubscribeOp{Name: v.queue})
	}
	for i := first; i < len(d.Plan.Queues); i++ {
		q := &d.Plan.Queues[i]
		if s.Queues = append(s.Queues, q.Name); q.Name != v.queue {
			continue
		}
		if q.Consume = q.Consume || n.Get("consume").Bool(); n.Get("from") != nil {
			q.Templates = v.subjects
		}
	}
	return s
}

// version identifies what a node does to an entry, but not how or where it runs,
// so that a change of that applies to its backlog too.
func (v *node) version() string {
	if v.rule != nil && hasState(v.rule) {
		return statefulVersion
	}
	what := struct {
		Rule   *rules.Rule
		Action worker.Action
		Relay  *worker.Relay
		Files  string
	}{Rule: v.rule}
	if v.spec != nil {
		what.Action, what.Relay, what.Files = v.spec.Action, v.spec.Relay, v.spec.Files
	}
	fields, err := space.Marshal(what)
	v.at.Check(err)
	return space.Digest(fields.Encoded())[:8]
}

func hasState(rule *rules.Rule) bool {
	program, err := rule.Compile() // rules.Add reports the error
	return err == nil && (!program.Stateless() || rule.EventTime.Field != "")
}
