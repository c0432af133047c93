package vepl

import (
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
)

// maxSize limits the places of an expanded pattern, and its automaton's edges.
const maxSize = 20_000

// A builder expands a pattern into a graph of places, in which named events are
// inlined, counts are unrolled, and AND is each order of its operands.
type builder struct {
	*compiler
	root      token
	places    []place
	variables int
	windows   []int64
	ports     []*declaration // the atomic and query events that it names
	within    []int          // the windows around what is being expanded
	calls     []*declaration // the complex events that are
	meaning   strings.Builder
	noted     map[*declaration]bool
	work      int // places visited, which is limited too
}

// A place is left by an event, or else freely to any of next. With neither it
// is the end.
type place struct {
	edge *plan.Edge // whose To is a place
	next []int
	// opens lists the windows that the next event starts.
	opens []int
}

// variables are those of one use of a complex event, by name.
type variables map[string]int

func (b *builder) add(p place) int {
	if len(b.places) == maxSize {
		b.tooLarge()
	}
	b.places = append(b.places, p)
	return len(b.places) - 1
}

func (b *builder) tooLarge() {
	b.root.Failf("the pattern %s is too large: its counts and the orders of its ANDs expand past the limit of %d", b.root.Text, maxSize)
}

func (b *builder) variable(vars variables, name string) int {
	if _, known := vars[name]; !known {
		vars[name] = b.variables
		b.variables++
	}
	return vars[name]
}

// note records a declaration as one that the pattern's state depends on.
func (b *builder) note(d *declaration) {
	if !b.noted[d] {
		b.noted[d] = true
		b.meaning.WriteString(d.text)
	}
}

// expand returns the place from which a match of p leads to the place then.
func (b *builder) expand(p *pattern, vars variables, then int) int {
	switch p.operator {
	case follows:
		for _, operand := range slices.Backward(p.operands) {
			then = b.expand(operand, vars, then)
		}
		return then
	case either:
		var choice place
		for _, operand := range p.operands {
			choice.next = append(choice.next, b.expand(operand, vars, then))
		}
		return b.add(choice)
	case both:
		return b.anyOrder(p.operands, vars, then)
	case negation:
		return b.negate(p.operands[0], vars, then)
	case times:
		for range p.n {
			then = b.expand(p.operands[0], vars, then)
		}
		return then
	case oneOrMore, zeroOrMore:
		loop := b.add(place{})
		body := b.expand(p.operands[0], vars, loop)
		if b.places[loop].next = []int{then, body}; p.operator == oneOrMore {
			return body
		}
		return loop
	case window:
		return b.window(p, vars, then)
	default:
		return b.call(p, vars, func(inner *pattern, vars variables) int { return b.expand(inner, vars, then) }, then)
	}
}

func (b *builder) anyOrder(operands []*pattern, vars variables, then int) int {
	if len(operands) == 0 {
		return then
	}
	var choice place
	for i, first := range operands {
		rest := b.anyOrder(slices.Delete(slices.Clone(operands), i, i+1), vars, then)
		choice.next = append(choice.next, b.expand(first, vars, rest))
	}
	return b.add(choice)
}

func (b *builder) window(p *pattern, vars variables, then int) int {
	if operand := p.operands[0]; operand.operator == reference && b.event(operand.token).kind != complexEvent {
		p.Failf("a window needs more than one event")
	}
	id, outer := len(b.windows), b.within
	b.windows, b.within = append(b.windows, p.n), append(slices.Clip(outer), id)
	body := b.expand(p.operands[0], vars, then)
	b.within = outer
	return b.add(place{next: []int{body}, opens: []int{id}})
}

// call expands an event's name. The definition of a complex one goes to inline.
func (b *builder) call(p *pattern, vars variables, inline func(*pattern, variables) int, then int) int {
	d := b.event(p.token)
	if b.note(d); !slices.Contains([]int{0, d.own, len(d.parameters)}, len(p.arguments)) {
		p.Failf("%s has %d parameters, not %d", p.Text, len(d.parameters), len(p.arguments))
	}
	var binds []plan.Bind
	inner := variables{}
	for i, argument := range p.arguments {
		if argument.Text != "_" {
			v := b.variable(vars, argument.Text)
			binds, inner[d.parameters[i].name.Text] = append(binds, plan.Bind{Attribute: i, Variable: v}), v
		}
	}
	if d.kind != complexEvent {
		return b.add(place{edge: &plan.Edge{Ports: []int{b.port(d)}, Binds: binds, Within: b.within, To: then}})
	} else if slices.Contains(b.calls, d) {
		p.Failf("%s is defined in terms of itself", p.Text)
	}
	b.calls = append(b.calls, d)
	defer func() { b.calls = b.calls[:len(b.calls)-1] }()
	return b.add(place{next: []int{inline(d.pattern, inner)}})
}

func (b *builder) port(d *declaration) int {
	if !slices.Contains(b.ports, d) {
		b.ports = append(b.ports, d)
	}
	return slices.Index(b.ports, d)
}

// negate expands NOT p: one event of another type or, for a -> b, either NOT a
// or a -> NOT b.
func (b *builder) negate(p *pattern, vars variables, then int) int {
	switch {
	case p.operator == negation:
		return b.expand(p.operands[0], vars, then)
	case p.operator == reference && b.event(p.token).kind == complexEvent:
		return b.call(p, vars, func(inner *pattern, vars variables) int { return b.negate(inner, vars, then) }, then)
	case p.operator == follows:
		last := len(p.operands) - 1
		rest := b.negate(p.operands[last], vars, then)
		for _, operand := range slices.Backward(p.operands[:last]) {
			rest = b.add(place{next: []int{b.expand(operand, vars, rest), b.negate(operand, vars, then)}})
		}
		return rest
	default:
		return b.add(place{edge: &plan.Edge{Ports: b.excluded(p), Negated: true, Within: b.within, To: then}})
	}
}

func (b *builder) excluded(p *pattern) (ports []int) {
	switch p.operator {
	case reference:
		b.call(p, variables{}, func(inner *pattern, _ variables) int {
			ports = b.excluded(inner)
			return 0
		}, 0)
		if d := b.event(p.token); d.kind != complexEvent {
			ports = []int{b.port(d)}
		}
	case either:
		for _, operand := range p.operands {
			ports = append(ports, b.excluded(operand)...)
		}
	default:
		p.Failf("NOT applies to events, and to OR or -> of events, but not to this %s", p.token)
	}
	return ports
}

// mayEndOpen returns the {*} that a pattern can end with, if there is one.
func mayEndOpen(p *pattern) *pattern {
	switch p.operator {
	case zeroOrMore:
		return p
	case follows:
		return mayEndOpen(p.operands[len(p.operands)-1])
	}
	for _, operand := range p.operands {
		if open := mayEndOpen(operand); open != nil {
			return open
		}
	}
	return nil
}
