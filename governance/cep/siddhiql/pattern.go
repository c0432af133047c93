package siddhiql

import (
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
)

// A patternBuilder lays a pattern's elements out as steps.
type patternBuilder struct {
	*compiler
	plan.Pattern
	legs    []leg          // by slot
	streams []*plan.Stream // by port
	everyAt []token        // by run
}

func (c *compiler) pattern(q *query) (*plan.Pattern, []*relation) {
	b := &patternBuilder{compiler: c, Pattern: plan.Pattern{Within: q.within, Strict: q.strict}}
	b.layOut(q.pattern)
	needsEvent := func(s plan.Step) bool { return s.Min > 0 }
	if !slices.ContainsFunc(b.Steps, needsEvent) {
		q.pattern.at.Failf("every step of this pattern is optional")
	}
	for i, run := range b.Every {
		if !slices.ContainsFunc(b.Steps[run.From:], needsEvent) {
			b.everyAt[i].Failf("what follows every is all optional, so it would match without end")
		}
	}
	for slot := range b.legs {
		b.conditions(slot)
	}
	// An absence can begin with no event of the pattern's own.
	first := b.Steps[slices.IndexFunc(b.Steps, needsEvent)]
	c.current.Lasting = slices.ContainsFunc(first.Legs, func(l *plan.Leg) bool { return l.Absent })
	return &b.Pattern, b.captured(0, -1)
}

func (b *patternBuilder) layOut(e *element) {
	from := len(b.Steps)
	for _, inner := range e.run {
		b.layOut(inner)
	}
	if len(e.legs) > 0 {
		b.addStep(e)
	}
	if run := (plan.Run{From: from, Through: len(b.Steps) - 1}); e.every && !slices.Contains(b.Every, run) {
		b.Every, b.everyAt = append(b.Every, run), append(b.everyAt, e.at)
	}
}

func (b *patternBuilder) addStep(e *element) {
	step := plan.Step{Or: e.or, Min: e.min, Max: e.max}
	for i, l := range e.legs {
		switch partner := e.legs[len(e.legs)-1-i]; {
		case len(b.legs) == plan.MaxLegs:
			l.name.Failf("a pattern can name at most %d events", plan.MaxLegs)
		case l.absent && l.span == 0 && (e.or || partner.absent):
			l.name.Failf("this absence needs an end: add `for` and a time, or `and` and an event")
		case l.alias.Text != "" && slices.ContainsFunc(b.legs, func(other leg) bool { return other.alias.Text == l.alias.Text }):
			l.alias.Failf("two events are named %s", l.alias.Text)
		}
		stream := b.stream(l.name)
		port := slices.Index(b.streams, stream)
		if port < 0 {
			port, b.streams = len(b.streams), append(b.streams, stream)
			b.addInput(stream, port, nil)
		}
		compiled := &plan.Leg{Slot: len(b.legs), Port: port, Absent: l.absent, For: l.span}
		step.Legs, b.Legs, b.legs = append(step.Legs, compiled), append(b.Legs, compiled), append(b.legs, l)
	}
	b.Steps = append(b.Steps, step)
}

// captured returns the events that legs have bound, but for one slot's. A
// reference with no index means the given one.
func (b *patternBuilder) captured(unindexed, except int) (relations []*relation) {
	for slot, l := range b.legs {
		if slot == except || l.absent {
			continue
		}
		r := b.relationOf(l.source, b.streams[b.Legs[slot].Port])
		r.row = func(n *node) func(*plan.Frame) plan.Row {
			index := unindexed
			if n.indexed {
				index = n.index
			}
			return func(f *plan.Frame) plan.Row { return nth(f.Captures[slot], index) }
		}
		relations = append(relations, r)
	}
	return relations
}

func nth(rows []plan.Row, i int) plan.Row {
	if i < 0 {
		i += len(rows)
	}
	if i < 0 || i >= len(rows) {
		return nil
	}
	return rows[i]
}

// conditions splits a leg's filters into what the event alone decides, what
// needs the captures, and the equalities by which attempts are indexed.
func (b *patternBuilder) conditions(slot int) {
	l, compiled := b.legs[slot], b.Legs[slot]
	own := b.relationOf(l.source, b.streams[compiled.Port])
	own.own, own.row = true, func(n *node) func(*plan.Frame) plan.Row {
		return func(f *plan.Frame) plan.Row {
			if n.index == len(f.Captures[slot]) {
				return f.Row // the index that it would get
			}
			return nth(f.Captures[slot], n.index)
		}
	}
	s := b.scopeOf([]*relation{own}, b.captured(-1, slot))
	for _, n := range conjuncts(l.before...) {
		v := s.condition(n)
		if v.usesOnly(own) {
			compiled.Accepts = compiled.Accepts.And(v.test)
			continue
		}
		compiled.Where = compiled.Where.And(v.test)
		if eq, ok := s.equality(n, own); ok {
			compiled.Probe, compiled.Key = append(compiled.Probe, eq.near.eval), append(compiled.Key, eq.far.eval)
		}
	}
}
