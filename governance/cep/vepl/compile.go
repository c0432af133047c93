// Package vepl compiles VEPL, the language of VIATRA-CEP, for the cep engine.
// docs/vepl.md describes the language and how it differs here.
package vepl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/cep"
	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/governance/cep/internal/syntax"
	"github.com/tuplegrid/tuplegrid/space"
)

// A Context says what an event does to the partial matches of a pattern in
// which it has no part.
type Context string

// The contexts.
const (
	// Chronicle ignores the event.
	Chronicle Context = "chronicle"
	// Immediate drops the partial matches.
	Immediate Context = "immediate"
	// StrictImmediate has one partial match at most. It drops that, and tries
	// the event as a first one.
	StrictImmediate Context = "strict-immediate"
)

var contexts = map[Context]plan.Context{Chronicle: plan.Chronicle, Immediate: plan.Immediate, StrictImmediate: plan.StrictImmediate}

// ParseContext reads a context's name, as this package or VIATRA-CEP spells it.
func ParseContext(name string) (Context, error) {
	context := Context(strings.ReplaceAll(strings.ToLower(name), "_", "-"))
	if context == "strict" {
		return StrictImmediate, nil
	} else if _, known := contexts[context]; !known {
		return "", space.ErrInvalid.Errorf("the context must be chronicle, immediate or strict-immediate, not %.40q", name)
	}
	return context, nil
}

// Compile returns the program of a source text. The file's name is for errors,
// which are of type *cep.SyntaxError.
//
// A context applies to every pattern. If it is empty, each has that of its own
// context clause, or else Chronicle.
func Compile(file, text string, context Context) (_ *cep.Program, err error) {
	if context != "" {
		if context, err = ParseContext(string(context)); err != nil {
			return nil, err
		}
	}
	defer syntax.Catch(&err)
	declarations, last := parse(file, text)
	c := &compiler{context: context, byName: map[string]*declaration{}, feeds: map[*declaration]plan.Input{}}
	for _, d := range declarations {
		name := strings.ToLower(d.name.Text)
		if earlier := c.byName[name]; earlier != nil {
			d.name.Failf("the name %s is already used at line %d; names must differ by more than case", d.name.Text, earlier.name.Pos.Line)
		}
		c.byName[name] = d
	}
	for _, d := range declarations {
		if d.kind == atomicEvent || d.kind == queryEvent {
			c.declareEvent(d)
		}
	}
	for _, d := range declarations {
		switch d.kind {
		case complexEvent:
			c.compilePattern(d) // so that one without a rule is checked too
		case rule:
			c.compileRule(d)
		}
	}
	if !slices.ContainsFunc(declarations, func(d *declaration) bool { return d.kind == rule }) {
		last.Failf("the file has no rule")
	}
	return cep.NewProgram(&c.plan), nil
}

type compiler struct {
	plan    plan.Plan
	context Context
	byName  map[string]*declaration // in lower case
	events  []*declaration          // the atomic and query events
	feeds   map[*declaration]plan.Input
	size    int // of all patterns
}

func (c *compiler) lookup(name token, what string, kinds ...kind) *declaration {
	d := c.byName[strings.ToLower(name.Text)]
	if d == nil || d.name.Text != name.Text || !slices.Contains(kinds, d.kind) {
		name.Failf("there is no %s named %s", what, name.Text)
	}
	return d
}

func (c *compiler) event(name token) *declaration {
	return c.lookup(name, "event", atomicEvent, queryEvent, complexEvent)
}

func attributesOf(d *declaration) (attributes []plan.Attribute) {
	for _, p := range d.parameters {
		t := typeOf(p.typeName)
		fallback, ok := t.Admit(p.fallback)
		if !ok {
			p.name.Failf("the default of %s is not a %s", p.name.Text, p.typeName)
		} else if columnOf(attributes, p.name.Text) >= 0 {
			p.name.Failf("%s has two parameters named %s", d.name.Text, p.name.Text)
		}
		attributes = append(attributes, plan.Attribute{Name: p.name.Text, Type: t, Default: fallback})
	}
	return attributes
}

func columnOf(attributes []plan.Attribute, name string) int {
	return slices.IndexFunc(attributes, func(a plan.Attribute) bool { return a.Name == name })
}

// parametersOf resolves names to the parameters of an event.
func parametersOf(d *declaration, attributes []plan.Attribute) resolver {
	return func(name token) int {
		column := columnOf(attributes, name.Text)
		if column < 0 {
			name.Failf("%s has no parameter %s, and other Java is not supported", d.name.Text, name.Text)
		}
		return column
	}
}

func (c *compiler) declareEvent(d *declaration) {
	for _, name := range d.traits {
		mixed := c.lookup(name, "trait", trait)
		if d.parameters, d.text = append(d.parameters, mixed.parameters...), d.text+mixed.text; len(d.parameters) > maxParameters {
			name.Failf("there are more parameters than the limit of %d", maxParameters)
		}
	}
	s := c.plan.AddStream(&plan.Stream{Name: d.name.Text, Attributes: attributesOf(d), External: d.kind == atomicEvent})
	c.events, c.feeds[d] = append(c.events, d), plan.Input{Stream: s, Filter: parametersOf(d, s.Attributes).condition(d.check)}
	if d.kind == queryEvent {
		c.watch(d, s)
	}
}

// watch adds the query that raises a query event. Its arguments are parameters,
// each taken from the field of its name, and conditions on any fields.
func (c *compiler) watch(d *declaration, into *plan.Stream) {
	entries := c.plan.AddStream(&plan.Stream{Name: d.entryType.Text, Attributes: slices.Clone(into.Attributes), External: true, Tracking: true})
	if into.Name == entries.Name {
		into.Inner = true // or the entries would pass for the events
	}
	fields := resolver(func(name token) int {
		if columnOf(entries.Attributes, name.Text) < 0 {
			entries.Attributes = append(entries.Attributes, plan.Attribute{Name: name.Text, Type: plan.Untyped})
		}
		return columnOf(entries.Attributes, name.Text)
	})
	watch := &plan.Watch{Lost: d.lost, Values: columns(len(d.parameters))}
	for i, p := range d.parameters {
		if p.typeName == entries.Name {
			watch.Values[i] = nil
		}
	}
	for _, argument := range d.arguments {
		if argument.kind != nameNode {
			watch.Matches = watch.Matches.And(fields.condition(argument))
		} else if argument.Text != "_" && columnOf(into.Attributes, argument.Text) < 0 {
			argument.Failf("%s has no parameter %s; to test a field, compare it", d.name.Text, argument.Text)
		}
	}
	c.plan.Queries = append(c.plan.Queries, &plan.Query{
		ID: space.Digest(d.text), Name: "query event " + d.name.Text, Inputs: []plan.Input{{Stream: entries}},
		Source: watch, Select: plan.Selection{Columns: columns(len(d.parameters)), Current: true}, Into: into,
	})
}

func columns(n int) []plan.Expr {
	exprs := make([]plan.Expr, n)
	for i := range exprs {
		exprs[i] = plan.Column(i)
	}
	return exprs
}

// compilePattern returns a query whose rows are an event's parameters.
func (c *compiler) compilePattern(d *declaration) *plan.Query {
	b := &builder{compiler: c, root: d.name, places: []place{end: {}}, noted: map[*declaration]bool{}}
	whole, vars := &pattern{token: d.name}, variables{}
	for _, p := range d.parameters {
		b.variable(vars, p.name.Text)
		whole.arguments = append(whole.arguments, p.name)
	}
	if d.kind == complexEvent {
		if open := mayEndOpen(d.pattern); open != nil {
			open.Failf("{*} cannot come last")
		}
	}
	m := &plan.Automaton{States: b.automaton(b.expand(whole, vars, end)), Context: contexts[cmp.Or(c.context, d.context, Chronicle)]}
	m.Variables, m.Windows = b.variables, b.windows
	if c.size += len(b.places) + len(c.events); c.size > 50*maxSize {
		d.name.Failf("the file's patterns are too large together; split it")
	}
	q := &plan.Query{Source: m, Select: plan.Selection{Columns: columns(len(d.parameters)), Current: true}}
	q.ID = space.Digest(fmt.Sprint(b.meaning.String(), m.Context))
	hearsAll := m.Context != plan.Chronicle || slices.ContainsFunc(b.places, func(p place) bool { return p.edge != nil && p.edge.Negated })
	others := len(b.ports)
	for _, event := range c.events {
		in := c.feeds[event]
		if in.Port = slices.Index(b.ports, event); in.Port < 0 && hearsAll {
			in.Port = others
			others++
		}
		if in.Port >= 0 {
			q.Inputs = append(q.Inputs, in)
		}
	}
	return q
}

// compileRule adds a query for each of a rule's events. Each has a stream of the
// rule's name, because their parameters differ.
func (c *compiler) compileRule(r *declaration) {
	for i, name := range r.events {
		if slices.ContainsFunc(r.events[:i], func(t token) bool { return t.Text == name.Text }) {
			name.Failf("%s is listed twice", name.Text)
		}
		d := c.event(name)
		q := c.compilePattern(d)
		q.ID, q.Name = q.ID+r.name.Text, fmt.Sprintf("rule %s on %s", r.name.Text, name.Text)
		q.Into = c.plan.AddStream(&plan.Stream{Name: r.name.Text, Attributes: attributesOf(d)})
		for _, line := range r.prints {
			eval := parametersOf(d, q.Into.Attributes).value(line)
			q.Log = append(q.Log, func(f *plan.Frame) space.Value { return space.String(plan.Object.Format(eval(f))) })
		}
		c.plan.Queries = append(c.plan.Queries, q)
	}
}
