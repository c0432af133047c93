package siddhiql

import (
	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
)

// relationOf returns the events of a source's stream, as Frame.Row.
func (c *compiler) relationOf(src *source, s *plan.Stream) *relation {
	return &relation{name: src.name.Text, alias: src.alias.Text, attributes: &s.Attributes, open: c.undeclared[s]}
}

// single compiles a stream with its filters and window, as a port of the query.
func (c *compiler) single(src *source, port int) (plan.Single, *relation) {
	stream := c.stream(src.name)
	r := c.relationOf(src, stream)
	s := c.scopeOf([]*relation{r})
	c.addInput(stream, port, s.filter(src.before...))
	single := plan.Single{After: s.filter(src.after...)}
	if src.window != nil {
		single.Window, c.windowed = s.window(src.window), true
	}
	return single, r
}

func (s *scope) window(n *node) *plan.Window {
	w := &plan.Window{Length: -1}
	switch n.Text {
	case "time":
		arity(n, 1, 1)
		w.Span = s.bound(n, 0, 1)
	case "length":
		arity(n, 1, 1)
		w.Length = s.bound(n, 0, 0)
	case "timeLength":
		arity(n, 2, 2)
		w.Span, w.Length = s.bound(n, 0, 1), s.bound(n, 1, 1)
	case "externalTime":
		arity(n, 2, 2)
		w.Clock, w.Span = s.instant(n, 0), s.bound(n, 1, 1)
	case "timeBatch":
		w.Kind, w.Streaming, n = plan.Batch, streams(n), withoutFlag(n)
		arity(n, 1, 2)
		if w.Span = s.bound(n, 0, 1); len(n.args) > 1 {
			s.bound(n, 1, 0)
			w.Start = s.instant(n, 1)
		}
	case "lengthBatch":
		w.Streaming, n = streams(n), withoutFlag(n)
		arity(n, 1, 1)
		if w.Length = s.bound(n, 0, 0); w.Length > 0 {
			w.Kind = plan.Batch
		}
	case "externalTimeBatch":
		arity(n, 2, 3)
		if w.Kind, w.Clock, w.Span = plan.Batch, s.instant(n, 0), s.bound(n, 1, 1); len(n.args) > 2 {
			w.Start = s.instant(n, 2)
		}
	case "session":
		arity(n, 1, 2)
		if w.Kind, w.Span = plan.Session, s.bound(n, 0, 1); len(n.args) > 1 {
			w.Key = []plan.Expr{s.value(n.args[1]).eval}
		}
	default:
		n.Failf("the window %s is not supported; the windows are time, length, timeLength, externalTime, timeBatch, lengthBatch, externalTimeBatch and session", n.Text)
	}
	return w
}

// streams reports whether a batch window's last argument is true.
func streams(n *node) bool { return len(n.args) > 1 && n.args[len(n.args)-1].value.Bool() }

func withoutFlag(n *node) *node {
	call := *n
	if last := len(n.args) - 1; last > 0 && n.args[last].typ == plan.Bool {
		call.args = n.args[:last]
	}
	return &call
}

// bound returns a window's argument that is a fixed length or span.
func (s *scope) bound(call *node, i int, least int64) int64 {
	v := s.value(call.args[i])
	if v.constant == nil || !v.typ.Integral() || v.constant.Int() < least || v.constant.Int() > plan.MaxSpan {
		call.args[i].Failf("argument %d of %s must be a fixed whole number or length of time, at least %d", i+1, call.Text, least)
	}
	return v.constant.Int()
}

func (s *scope) instant(call *node, i int) plan.Expr {
	v := s.value(call.args[i])
	if !v.typ.Integral() && v.typ != plan.Untyped {
		call.args[i].Failf("argument %d of %s must be a long, not %s", i+1, call.Text, v.typ)
	}
	return v.as(plan.Long).eval
}

func (c *compiler) join(q *query) (*plan.Join, []*relation) {
	join, relations := &plan.Join{}, make([]*relation, 2)
	var tables [2]*plan.Table
	for i, src := range q.sources {
		side := &join.Sides[i]
		if c.tables[src.name.Text] != nil {
			if tables[i] = c.table(src.name); src.window != nil || src.unidirectional {
				src.name.Failf("a table has no window, and cannot be unidirectional")
			}
			relations[i] = &relation{name: src.name.Text, alias: src.alias.Text, attributes: &tables[i].Attributes}
		} else {
			var own *relation
			if side.Single, own = c.single(src, i); own.open {
				src.name.Failf("define the stream %s before joining it", src.name.Text)
			} else if side.Window == nil {
				side.Window = &plan.Window{} // which holds nothing
			}
			relations[i] = new(*own)
			side.Triggers, side.Outer = !q.sources[1-i].unidirectional, q.outer[i]
		}
		side.Offset, side.Width = i*join.Sides[0].Width, len(*relations[i].attributes)
		relations[i].offset = side.Offset
	}
	if !join.Sides[0].Triggers && !join.Sides[1].Triggers {
		q.at.Failf("nothing triggers this join: it needs a stream, and only one side can be unidirectional")
	} else if relations[0].label() == relations[1].label() {
		q.sources[1].name.Failf("both sides are called %s; name them with `as`", relations[0].label())
	}
	c.windowed = true
	s := c.scopeOf(relations)
	for i := range join.Sides {
		side, other := &join.Sides[i], 1-i
		if t := tables[other]; t != nil {
			side.Partners = *s.tableLookup(t, relations[other], q.on)
			side.Partners.Where = side.Partners.Where.And(c.scopeOf(relations[other : other+1]).filter(q.sources[other].before...))
		} else if side.Triggers {
			side.Partners, join.Sides[other].Columns = s.lookup(relations[other], q.on)
		}
	}
	return join, relations
}
