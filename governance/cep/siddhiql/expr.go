package siddhiql

import (
	"slices"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/space"
)

// A value is a compiled expression.
type value struct {
	eval plan.Expr
	typ  plan.Type
	// test is set for a condition, which is never null.
	test plan.Cond
	// constant is set for a literal, and column for a bare attribute.
	constant *space.Value
	column   *int
	// uses lists the relations that it reads. It varies if its result can
	// change while they do not.
	uses   []*relation
	varies bool
}

func (v value) usesOnly(r *relation) bool {
	return !slices.ContainsFunc(v.uses, func(used *relation) bool { return used != r })
}

// derive returns a value that is computed from others.
func derive(t plan.Type, eval plan.Expr, from ...value) value {
	v := value{eval: eval, typ: t}
	for _, operand := range from {
		v.varies = v.varies || operand.varies
		for _, r := range operand.uses {
			if !slices.Contains(v.uses, r) {
				v.uses = append(v.uses, r)
			}
		}
	}
	return v
}

func truth(test plan.Cond, from ...value) value {
	v := derive(plan.Bool, func(f *plan.Frame) space.Value { return space.Bool(test(f)) }, from...)
	v.test = test
	return v
}

func literal(v space.Value, t plan.Type) value {
	return value{eval: plan.Constant(v), typ: t, constant: &v}
}

// mapped returns a function of v, which is null where v is.
func (v value) mapped(t plan.Type, convert func(space.Value) space.Value) value {
	eval := v.eval
	return derive(t, func(f *plan.Frame) space.Value {
		if x := eval(f); !x.IsNull() {
			return convert(x)
		}
		return space.Value{}
	}, v)
}

// as returns a number as a wider type, or what is untyped as any type.
func (v value) as(t plan.Type) value {
	switch {
	case v.typ == t || v.typ == plan.Int && t == plan.Long || v.typ == plan.Float && t == plan.Double:
		v.typ = t
		return v
	case v.constant != nil:
		return literal(t.Number(*v.constant), t)
	case v.typ == plan.Untyped:
		return v.mapped(t, func(x space.Value) space.Value {
			x, _ = t.Admit(x)
			return x
		})
	default:
		return v.mapped(t, t.Number)
	}
}

// orElse gives a type to what has none.
func (v value) orElse(t plan.Type) value {
	if v.typ != plan.Untyped {
		return v
	} else if t.Numeric() {
		t = plan.Double
	}
	return v.as(t)
}

func (s *scope) value(n *node) value {
	switch n.kind {
	case literalNode:
		return literal(n.value, n.typ)
	case attributeNode:
		return s.attribute(n)
	case callNode:
		return s.call(n)
	case arithmeticNode:
		return s.arithmetic(n)
	case comparisonNode:
		return s.comparison(n)
	case andNode:
		a, b := s.condition(n.args[0]), s.condition(n.args[1])
		return truth(a.test.And(b.test), a, b)
	case orNode:
		a, b := s.condition(n.args[0]), s.condition(n.args[1])
		left, right := a.test, b.test
		return truth(func(f *plan.Frame) bool { return left(f) || right(f) }, a, b)
	case notNode:
		a := s.condition(n.args[0])
		return truth(func(f *plan.Frame) bool { return !a.test(f) }, a)
	case isNullNode:
		if v, ok := s.eventIsNull(n.args[0]); ok {
			return v
		}
		a := s.value(n.args[0])
		return truth(func(f *plan.Frame) bool { return a.eval(f).IsNull() }, a)
	default:
		return s.in(n)
	}
}

func (s *scope) condition(n *node) value {
	v := s.value(n).orElse(plan.Bool)
	if v.typ != plan.Bool {
		n.Failf("expected a condition, but this is of type %s", v.typ)
	} else if v.test == nil {
		eval := v.eval
		v.test = func(f *plan.Frame) bool { return eval(f).Bool() }
	}
	return v
}

// filter compiles conditions that must all hold.
func (s *scope) filter(nodes ...*node) (all plan.Cond) {
	for _, n := range conjuncts(nodes...) {
		all = all.And(s.condition(n).test)
	}
	return all
}

func (s *scope) arithmetic(n *node) value {
	a, b := s.value(n.args[0]).orElse(plan.Double), s.value(n.args[1]).orElse(plan.Double)
	if !a.typ.Numeric() || !b.typ.Numeric() {
		n.Failf("%s needs numbers, not %s and %s", n.Text, a.typ, b.typ)
	}
	t := max(a.typ, b.typ)
	operate, left, right := t.Arithmetic(n.Text[0]), a.as(t).eval, b.as(t).eval
	return derive(t, func(f *plan.Frame) space.Value { return operate(left(f), right(f)) }, a, b)
}

func (s *scope) comparison(n *node) value {
	a, b := s.value(n.args[0]), s.value(n.args[1])
	a, b = a.orElse(b.typ), b.orElse(a.typ)
	unequal := n.Text == "!="
	equates := unequal || n.Text == "=="
	switch {
	case a.typ.Numeric() && b.typ.Numeric():
		t := max(a.typ, b.typ)
		a, b = a.as(t), b.as(t)
	case a.typ != b.typ:
		n.Failf("cannot compare %s with %s", a.typ, b.typ)
	case !equates && a.typ != plan.Untyped:
		n.Failf("%s needs numbers, not %s", n.Text, a.typ)
	}
	holds, left, right := plan.Orders(n.Text), a.eval, b.eval
	switch {
	case a.typ.Integral() && b.constant != nil:
		k := b.constant.Int()
		return truth(func(f *plan.Frame) bool {
			x := left(f)
			if x.IsNull() {
				return unequal
			}
			return holds[orderOf(x.Int(), k)]
		}, a, b)
	case equates && !a.typ.Numeric():
		return truth(func(f *plan.Frame) bool {
			x := left(f)
			return (!x.IsNull() && x.Equal(right(f))) != unequal
		}, a, b)
	default:
		return truth(func(f *plan.Frame) bool {
			order, ok := left(f).Compare(right(f))
			return ok && holds[order+1] || !ok && unequal
		}, a, b)
	}
}

// orderOf returns 0, 1 or 2 as a is less than, equal to or greater than b. It
// compiles without branches, which data would make hard to predict.
func orderOf(a, b int64) int {
	var atLeast, above int
	if a >= b {
		atLeast = 1
	}
	if a > b {
		above = 1
	}
	return atLeast + above
}

func (s *scope) in(n *node) value {
	if s.inTable {
		n.Failf("`in` is not supported inside another condition on a table")
	}
	s.inTable = true
	defer func() { s.inTable = false }()
	t := s.table(n.token)
	stored := storedIn(t, "")
	inner := *s
	inner.tiers = slices.Insert(slices.Clone(s.tiers), s.bare, []*relation{stored})
	inner.bare++
	inner.selection = nil
	l := inner.tableLookup(t, stored, n.args[0])
	v := truth(func(f *plan.Frame) bool { return f.Contains(l) }, inner.condition(n.args[0]))
	v.uses, v.varies = slices.DeleteFunc(v.uses, func(r *relation) bool { return r == stored }), true
	return v
}
