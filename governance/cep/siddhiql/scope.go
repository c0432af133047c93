package siddhiql

import (
	"slices"
	"strings"

	"github.com/tuplegrid/tuplegrid/governance/cep/internal/plan"
	"github.com/tuplegrid/tuplegrid/space"
)

// A relation is a row that expressions can name: an event, the captures of a
// pattern's leg, a table's row or the selected columns.
type relation struct {
	name, alias string
	attributes  *[]plan.Attribute
	// open relations get an attribute for each name that is asked of them.
	open bool
	// row returns the row that a reference means, or nil if there is none.
	row func(n *node) func(*plan.Frame) plan.Row
	// If row is nil, the attributes are in Frame.Row from offset on.
	offset int
	// own is set for the leg whose filter is being compiled.
	own bool
}

// A scope resolves names.
type scope struct {
	*compiler
	// tiers are searched in order for a name without a qualifier. Those after
	// the first bare ones answer only to qualified names.
	tiers [][]*relation
	bare  int
	// selection, unless nil, collects aggregates, whose arguments are in inputs.
	selection *plan.Selection
	inputs    *scope
}

func (c *compiler) scopeOf(tiers ...[]*relation) *scope {
	return &scope{compiler: c, tiers: tiers, bare: len(tiers)}
}

func storedIn(t *plan.Table, alias string) *relation {
	return &relation{name: t.Name, alias: alias, attributes: &t.Attributes, row: func(*node) func(*plan.Frame) plan.Row {
		return func(f *plan.Frame) plan.Row { return f.Stored }
	}}
}

// named returns the relation that has an alias or, failing that, a name.
func (s *scope) named(at token, name string) *relation {
	all := slices.Concat(s.tiers...)
	if i := slices.IndexFunc(all, func(r *relation) bool { return r.alias == name }); i >= 0 {
		return all[i]
	}
	for _, tier := range s.tiers {
		found := slices.DeleteFunc(slices.Clone(tier), func(r *relation) bool { return r.name != name })
		if len(found) > 1 {
			at.Failf("%s is read more than once here; give each a name", name)
		} else if len(found) == 1 {
			return found[0]
		}
	}
	return nil
}

// find returns the relation and the column that an attribute node means. The
// relation is nil if there is none.
func (s *scope) find(n *node) (*relation, int) {
	tiers := s.tiers[:s.bare]
	if n.qualifier != "" {
		r := s.named(n.token, n.qualifier)
		if r == nil {
			n.Failf("there is no stream, table or event named %s here", n.qualifier)
		}
		tiers = [][]*relation{{r}}
	}
	for _, tier := range tiers {
		var found *relation
		for _, r := range tier {
			if r.open && columnOf(*r.attributes, n.Text) < 0 {
				*r.attributes = addAttribute(*r.attributes, n.token, plan.Untyped)
			}
			if columnOf(*r.attributes, n.Text) < 0 {
				continue
			} else if found != nil {
				n.Failf("%s is ambiguous: write %s.%[1]s or %[3]s.%[1]s", n.Text, found.label(), r.label())
			}
			found = r
		}
		if found != nil {
			return found, columnOf(*found.attributes, n.Text)
		}
	}
	return nil, -1
}

func (r *relation) label() string {
	if r.alias != "" {
		return r.alias
	}
	return r.name
}

func (s *scope) attribute(n *node) value {
	r, column := s.find(n)
	if r == nil {
		s.failUnknown(n)
	}
	return s.read(r, column, n)
}

func (s *scope) failUnknown(n *node) {
	relations := slices.Concat(s.tiers[:s.bare]...)
	if n.qualifier != "" {
		relations = []*relation{s.named(n.token, n.qualifier)}
	} else if s.inputs != nil && s.inputs != s {
		n.Failf("having sees only what is selected, and %s is not", n.Text)
	}
	var names []string
	for _, r := range relations {
		for _, a := range *r.attributes {
			names = append(names, a.Name)
		}
	}
	n.Failf("there is no attribute %s; the attributes are: %.300s", n.Text, strings.Join(names, ", "))
}

func (s *scope) read(r *relation, column int, n *node) value {
	v := value{typ: (*r.attributes)[column].Type, uses: []*relation{r}}
	switch {
	case r.own && n.indexed:
		v.uses = append(v.uses, nil) // and what it has captured
	case r.row == nil && n.indexed:
		n.Failf("only the events of a pattern have an index")
	case r.row == nil || r.own:
		v.eval, v.column = plan.Column(r.offset+column), &column
		return v
	default:
		v.column = &column
	}
	row := r.row(n)
	v.eval = func(f *plan.Frame) space.Value {
		if values := row(f); values != nil {
			return values[column]
		}
		return space.Value{}
	}
	return v
}

// eventIsNull compiles `e is null`, if n names an event and not an attribute.
func (s *scope) eventIsNull(n *node) (value, bool) {
	if n.kind != attributeNode || n.qualifier != "" {
		return value{}, false
	}
	r := s.named(n.token, n.Text)
	if r == nil {
		return value{}, false
	} else if attribute, _ := s.find(n); attribute != nil && !n.indexed {
		return value{}, false
	}
	if r.row == nil { // a side of an outer join
		from, to := r.offset, r.offset+len(*r.attributes)
		return truth(func(f *plan.Frame) bool {
			return !slices.ContainsFunc(f.Row[from:to], func(v space.Value) bool { return !v.IsNull() })
		}, value{uses: []*relation{r}}), true
	}
	row := r.row(n)
	return truth(func(f *plan.Frame) bool { return row(f) == nil }, value{uses: []*relation{r, nil}}), true
}

// An equality is a condition whose two sides are equal just when their keys are.
type equality struct{ near, far value }

// equality returns the sides of n if it is such a condition, one side of which
// uses just a relation, and the other does not use it.
func (s *scope) equality(n *node, r *relation) (equality, bool) {
	if n.kind != comparisonNode || n.Text != "==" {
		return equality{}, false
	}
	a, b := s.value(n.args[0]), s.value(n.args[1])
	if !a.usesOnly(r) || len(a.uses) == 0 {
		a, b = b, a
	}
	alike := a.typ == b.typ && a.typ < plan.Object || a.typ.Integral() && b.typ.Integral()
	return equality{a, b}, alike && len(a.uses) > 0 && a.usesOnly(r) && !slices.Contains(b.uses, r) && !a.varies && !b.varies
}

// lookup compiles conditions on the rows of a relation, and returns the columns
// by which those can be indexed.
func (s *scope) lookup(r *relation, conditions ...*node) (l plan.Lookup, columns []int) {
	for _, n := range conjuncts(conditions...) {
		l.Where = l.Where.And(s.condition(n).test)
		if eq, ok := s.equality(n, r); ok && eq.near.column != nil {
			columns, l.Probe = append(columns, *eq.near.column), append(l.Probe, eq.far.eval)
		}
	}
	return l, columns
}

func (s *scope) tableLookup(t *plan.Table, r *relation, conditions ...*node) *plan.Lookup {
	l, columns := s.lookup(r, conditions...)
	if l.Table = t; len(columns) > 0 {
		if l.Index = slices.IndexFunc(t.Indexes, func(index []int) bool { return slices.Equal(index, columns) }); l.Index < 0 {
			l.Index, t.Indexes = len(t.Indexes), append(t.Indexes, columns)
		}
	}
	return &l
}
