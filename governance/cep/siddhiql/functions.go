package siddhiql

import (
	"math"
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/space"
)

var aggregates = map[string]plan.Aggregate{
	"count": {Func: plan.Count}, "distinctCount": {Func: plan.DistinctCount},
	"sum": {Func: plan.Sum}, "avg": {Func: plan.Avg}, "stdDev": {Func: plan.StdDev},
	"min": {Func: plan.Min}, "minForever": {Func: plan.Min, Forever: true},
	"max": {Func: plan.Max}, "maxForever": {Func: plan.Max, Forever: true},
	"and": {Func: plan.All}, "or": {Func: plan.Any},
}

var instanceTests = map[string]plan.Type{
	"instanceOfInteger": plan.Int, "instanceOfLong": plan.Long, "instanceOfFloat": plan.Float,
	"instanceOfDouble": plan.Double, "instanceOfBoolean": plan.Bool, "instanceOfString": plan.String,
}

// arity checks the number of a call's arguments.
func arity(n *node, least, most int) {
	switch got := len(n.args); {
	case got >= least && got <= most:
	case least == most:
		n.Failf("%s takes %d arguments, not %d", n.Text, least, got)
	case got < least:
		n.Failf("%s takes at least %d arguments, not %d", n.Text, least, got)
	default:
		n.Failf("%s is not supported with more than %d arguments", n.Text, most)
	}
}

func (s *scope) call(n *node) value {
	if a, ok := aggregates[n.Text]; ok {
		return s.aggregate(n, a)
	} else if t, ok := instanceTests[n.Text]; ok {
		arity(n, 1, 1)
		v := s.value(n.args[0])
		return truth(func(f *plan.Frame) bool { return (v.typ == t || v.typ >= plan.Object) && t.Holds(v.eval(f)) }, v)
	}
	switch n.Text {
	case "ifThenElse":
		arity(n, 3, 3)
		test, arms := s.condition(n.args[0]), s.alike(n, n.args[1:])
		return derive(arms[0].typ, func(f *plan.Frame) space.Value {
			if test.test(f) {
				return arms[0].eval(f)
			}
			return arms[1].eval(f)
		}, test, arms[0], arms[1])
	case "default":
		arity(n, 2, 2)
		return s.best(n, 0)
	case "coalesce":
		return s.best(n, 0)
	case "maximum":
		return s.best(n, 1)
	case "minimum":
		return s.best(n, -1)
	case "convert", "cast":
		return s.conversion(n)
	case "eventTimestamp":
		arity(n, 0, 0)
		return value{typ: plan.Long, varies: true, eval: func(f *plan.Frame) space.Value { return space.Int(f.Time) }}
	case "currentTimeMillis":
		arity(n, 0, 0)
		return value{typ: plan.Long, varies: true, eval: func(f *plan.Frame) space.Value { return space.Int(f.Now) }}
	case "UUID":
		n.Failf("UUID is not supported, because a rule must give the same rows when it is replayed; each entry gets an id")
	}
	n.Failf("the function %s is not supported", n.Text)
	return value{}
}

// alike compiles arguments that must be of one type.
func (s *scope) alike(call *node, args []*node) []value {
	values, t := make([]value, len(args)), plan.Untyped
	for i, arg := range args {
		if values[i] = s.value(arg); t == plan.Untyped {
			t = values[i].typ
		}
	}
	for i, v := range values {
		if v.typ != t && v.typ != plan.Untyped {
			args[i].Failf("%s needs values of one type, not %s and %s", call.Text, t, v.typ)
		}
		values[i] = v.as(t)
	}
	return values
}

// best returns, of the arguments that are not null, the greatest if sign is 1,
// the least if it is -1, and the first if it is 0.
func (s *scope) best(n *node, sign int) value {
	arity(n, 1, math.MaxInt)
	values := s.alike(n, n.args)
	t := values[0].typ
	if sign != 0 && !t.Numeric() && t != plan.Untyped {
		n.Failf("%s needs numbers, not %s", n.Text, t)
	}
	return derive(t, func(f *plan.Frame) (best space.Value) {
		for i := range values {
			v := values[i].eval(f)
			if order, _ := v.Compare(best); best.IsNull() || order*sign > 0 {
				best = v
			}
		}
		return best
	}, values...)
}

func (s *scope) conversion(n *node) value {
	arity(n, 2, 2)
	v := s.value(n.args[0])
	to, known := typeNames[strings.ToLower(n.args[1].value.Text())]
	if !known {
		n.args[1].Failf("expected a type in quotes: 'string', 'int', 'long', 'float', 'double' or 'bool'")
	}
	parses := n.Text == "convert"
	if !parses && v.typ < plan.Object && to != plan.Object && v.typ != to && (!v.typ.Numeric() || !to.Numeric()) {
		n.Failf("cannot cast %s to %s; use convert", v.typ, to)
	}
	return v.mapped(to, func(x space.Value) space.Value {
		switch {
		case to.Holds(x):
			return x
		case x.IsNumber() && to.Numeric():
			return to.Number(x)
		case parses:
			return convert(x, v.typ, to)
		default:
			return space.Value{}
		}
	})
}

// convert reads a value as a type of another kind.
func convert(x space.Value, from, to plan.Type) space.Value {
	switch {
	case to == plan.String:
		return space.String(from.Format(x))
	case to == plan.Bool:
		return space.Bool(x.Float() == 1 || strings.EqualFold(x.Text(), "true"))
	case x.Kind() != space.KindBool:
		return to.Parse(x.Text())
	case x.Bool():
		return to.Number(space.Int(1))
	default:
		return to.Number(space.Int(0))
	}
}

func (s *scope) aggregate(n *node, a plan.Aggregate) value {
	if s.selection == nil {
		n.Failf("the aggregate %s can be used only in select and having, and not inside another", n.Text)
	}
	result := plan.Long
	if a.Func == plan.Count {
		arity(n, 0, 1)
	} else {
		arity(n, 1, 1)
	}
	if len(n.args) > 0 {
		arg := s.scopeOf(s.inputs.tiers...).value(n.args[0])
		switch a.Func {
		case plan.Count:
			arg = value{}
		case plan.DistinctCount:
		case plan.All, plan.Any:
			if arg, result = arg.orElse(plan.Bool), plan.Bool; arg.typ != plan.Bool {
				n.Failf("%s needs a bool, not %s", n.Text, arg.typ)
			}
		default:
			if arg = arg.orElse(plan.Double); !arg.typ.Numeric() {
				n.Failf("%s needs a number, not %s", n.Text, arg.typ)
			} else if slices.Contains([]plan.AggregateFunc{plan.Min, plan.Max}, a.Func) {
				result, a.Forever = arg.typ, a.Forever || !s.windowed
			} else if a.Func != plan.Sum || !arg.typ.Integral() {
				result = plan.Double
			}
		}
		a.Argument, a.Type = arg.eval, arg.typ
	}
	i := len(s.selection.Aggregates)
	s.selection.Aggregates = append(s.selection.Aggregates, a)
	return value{typ: result, varies: true, eval: func(f *plan.Frame) space.Value { return f.Aggregates[i] }}
}
